"""How this machine's agents and commands reach the server."""

from ipaddress import ip_address
from typing import Any

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.endpoints import HostnameEndpoint, wrapClientTLS
from twisted.internet.error import ConnectingCancelledError
from twisted.internet.interfaces import IProtocol, IProtocolFactory, IStreamClientEndpoint
from twisted.internet.protocol import Factory, Protocol
from twisted.python.failure import Failure
from zope.interface import implementer

from culture.config.connection import Connect
from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.net.failures import explain
from culture.net.interfaces import IReactor

CONNECT_TIMEOUT = 15
_LOOPBACK_FOR = {"": "127.0.0.1", "*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Unreachable(Exception):
    """No connection was made. The text says where to, and why not."""


def connect_quietly(endpoint: IStreamClientEndpoint, protocol: Protocol) -> Deferred[IProtocol]:
    """``connectProtocol`` logs two lines for each try, which bury the reason why it fails."""
    factory = Factory.forProtocol(lambda: protocol)
    factory.noisy = False
    return endpoint.connect(factory)


def server_address(config: MachineConfig) -> tuple[str, int]:
    server = config.server
    host, port = server.host, server.port
    # On the server's own machine, and at its default, ``port`` is the plain listener's.
    if config.connect.tls and (server.tls.certificate or port == ServerConfig.port):
        host, port = server.tls.host or host, server.tls.port
    return _LOOPBACK_FOR.get(host, host), port


def server_endpoint(
    reactor: IReactor, config: MachineConfig, *, sends_password: bool = True
) -> IStreamClientEndpoint:
    """Raises `ConfigError` if a certificate that the config names cannot be read."""
    return host_endpoint(reactor, *server_address(config), config.connect, sends_password)


def host_endpoint(
    reactor: IReactor, host: str, port: int, connect: Connect, sends_password: bool
) -> IStreamClientEndpoint:
    """Any listener of the server, with the trust and the care that ``connect`` asks for."""
    endpoint: IStreamClientEndpoint = HostnameEndpoint(reactor, host, port, CONNECT_TIMEOUT)
    if connect.tls:
        from culture.net.trust import client_options

        endpoint = wrapClientTLS(client_options(host, connect), endpoint)
    exposed = sends_password and not (connect.tls or connect.allow_plaintext_password)
    return _ServerEndpoint(endpoint, f"{host} port {port}", loopback_only=exposed)


def is_loopback(host: str) -> bool:
    """Whether ``host`` is a loopback address. A name is not: it may resolve to anything."""
    try:
        address = ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@implementer(IStreamClientEndpoint)
class _ServerEndpoint:
    def __init__(self, endpoint: IStreamClientEndpoint, name: str, loopback_only: bool) -> None:
        self._endpoint = endpoint
        self._name = name
        self._loopback_only = loopback_only

    def connect(self, protocolFactory: IProtocolFactory) -> Deferred[IProtocol]:
        connecting = self._endpoint.connect(protocolFactory)
        return connecting.addCallbacks(self._check_peer, self._explain)

    def _check_peer(self, protocol: Any) -> Any:
        if self._loopback_only and not is_loopback(protocol.transport.getPeer().host):
            protocol.transport.abortConnection()
            raise Unreachable(
                f"will not send a password in clear to {self._name}: set connect.tls, "
                "or connect.allow_plaintext_password if the network is private"
            )
        return protocol

    def _explain(self, failure: Failure) -> Failure:
        if failure.check(CancelledError, ConnectingCancelledError):
            return failure
        raise Unreachable(f"cannot connect to {self._name}: {explain(failure)}")
