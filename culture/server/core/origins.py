"""Which web pages may use the HTTP listener."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from culture.config.server import ServerConfig

LOOPBACK = "loopback"


class Origins:
    def __init__(self, config: ServerConfig) -> None:
        pages = (*config.allowed_origins, config.public_url)
        self._allowed = {origin.lower().rstrip("/") for origin in pages if origin}
        names = ("localhost", config.host, config.http_host, config.hostname)
        self._names = {name.lower() for name in names if name}
        self._names.update(_host_name(origin) for origin in self._allowed)
        self._certified: frozenset[str] = frozenset()

    def certify(self, names: Iterable[str]) -> None:
        """The names in the server's certificate are its own too. One may be ``*.example``."""
        self._certified = frozenset(names)

    def is_own(self, host: str) -> bool:
        """Whether a Host header names this server. Any site can point its name at our address."""
        name = _host_name(f"//{host}")
        try:
            ip_address(name)
        except ValueError:
            spellings = (name, f"*.{name.partition('.')[2]}")
            return bool(name) and (name in self._names or not self._certified.isdisjoint(spellings))
        return True

    def allow(self, origin: str | None, host: str) -> bool:
        """A browser always sends an origin; other programs need not."""
        if origin is None or origin.lower() in self._allowed:
            return True
        return origin.lower().partition("://")[2] == host.lower() and self.is_own(host)


def peer_address(host: str) -> IPv4Address | IPv6Address:
    address = ip_address(host.partition("%")[0])
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def machine_of(host: str) -> str:
    """What limits count by. One machine has all of loopback, or an IPv6 /64, to choose from."""
    address = peer_address(host)
    if address.is_loopback:
        return LOOPBACK
    return str(ip_network((address, 64), strict=False) if address.version == 6 else address)


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
