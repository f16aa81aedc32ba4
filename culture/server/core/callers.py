"""Who really sent an HTTP request, and whether anyone on the way could read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_network

from culture.server.core.origins import peer_address

IN_CLEAR = (
    "No password or token is taken in clear from another machine: "
    "use https, or name the proxy in server.trusted_proxies"
)
_PROXY_HEADERS = (
    "forwarded",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-real-ip",
)


@dataclass(frozen=True, slots=True)
class Caller:
    host: str  # An IP address. Behind a trusted proxy, the one that the proxy gives.
    loopback: bool  # On this machine. Whoever comes through a proxy may be anywhere.
    secure: bool  # Over TLS, to the server or to a proxy whose word is taken.

    @property
    def may_send_secrets(self) -> bool:
        return self.loopback or self.secure


class Proxies:
    def __init__(self, trusted: Sequence[str] = ()) -> None:
        self._trusted = [ip_network(each, strict=False) for each in trusted]

    def trusts(self, address: IPv4Address | IPv6Address) -> bool:
        return any(address in network for network in self._trusted)

    def caller(self, peer: str, over_tls: bool, headers: Mapping[str, str]) -> Caller:
        """``headers`` has names in lower case, and commas between the values of one name."""
        address = peer_address(peer)
        schemes = {each.lower() for each in _values(headers, "x-forwarded-proto")}
        encrypted = schemes <= {"https", "wss"}
        if self.trusts(address):
            # Even with no header: some proxies add none.
            return Caller(str(self._behind(address, headers)), False, encrypted)
        if not (address.is_loopback and any(name in headers for name in _PROXY_HEADERS)):
            return Caller(str(address), address.is_loopback, over_tls)
        # A proxy on this machine. One that lies about the scheme exposes only its own secrets.
        return Caller(str(address), False, encrypted and (over_tls or bool(schemes)))

    def _behind(
        self, address: IPv4Address | IPv6Address, headers: Mapping[str, str]
    ) -> IPv4Address | IPv6Address:
        """Each proxy adds its own peer at the end. What stands before those is the client's."""
        hops = _values(headers, "x-forwarded-for")
        while hops and self.trusts(address):
            try:
                address = peer_address(hops.pop())
            except ValueError:
                break
        return address


def _values(headers: Mapping[str, str], name: str) -> list[str]:
    return [value for each in headers.get(name, "").split(",") if (value := each.strip())]
