"""Where the HTTP listeners are found: the start of each link that the server hands out."""

from collections.abc import Sequence
from ipaddress import ip_address

from culture.config.server import ServerConfig
from culture.server.core.members import Session

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class WebAddresses:
    """Each address is a scheme, a host and a port, with no slash at its end."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        host = config.http_host or config.host
        self._local_host = _LOOPBACK_FOR.get(host, host)
        self._port = config.http_port
        self._tls_port: int | None = None
        self._tls_name = ""

    def serve(self, port: int) -> None:
        """The plain listener has this port, which may have been the system's choice."""
        self._port = port

    def serve_tls(self, port: int, host: str, names: Sequence[str]) -> None:
        """The TLS listener is on ``host``, and its certificate is for ``names``."""
        usable = [name for name in names if "*" not in name]
        if host not in _LOOPBACK_FOR and (host in usable or is_local(host)):
            usable = [host]
        fallback = _LOOPBACK_FOR.get(host, host)
        self._tls_port = port
        self._tls_name = next((name for name in usable if not is_local(name)), fallback)

    @property
    def local(self) -> str:
        """The plain listener, as this machine reaches it."""
        return _url("http", self._local_host, self._port)

    @property
    def public(self) -> str:
        """The one that most devices can reach, for links that anyone may read."""
        return self._config.public_url or self._secure(self._tls_name) or self.local

    def for_client(self, session: Session) -> str | None:
        """Where this client may send its password. None if there is no such place."""
        if session.loopback and not session.secure and is_local(self._local_host):
            return self.local
        public_url = self._config.public_url or ""
        secure = self._secure(session.dialled or self._tls_name)
        if public_url.startswith("https:") and not (session.loopback and secure):
            return public_url
        return secure or (self.local if session.loopback and not session.secure else None)

    def _secure(self, host: str) -> str | None:
        return None if self._tls_port is None else _url("https", host, self._tls_port)


def _url(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def is_local(host: str) -> bool:
    """Whether only this machine reaches ``host``."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
