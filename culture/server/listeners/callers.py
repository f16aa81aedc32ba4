"""The `Caller` at the other end of a connection, or of an HTTP request."""

import re
from typing import Any

from twisted.internet.interfaces import ISSLTransport

from culture.server.core.callers import Caller, Proxies
from culture.server.core.origins import peer_address

_HOST_NAME = re.compile(rb"[A-Za-z0-9_.-]{1,253}")


def caller_of(request: Any, proxies: Proxies) -> Caller:
    """It needs only the request's headers, so it can be asked before the body has come."""
    headers = {
        name.decode("latin-1").lower(): b",".join(values).decode("latin-1")
        for name, values in request.requestHeaders.getAllRawHeaders()
    }
    transport = request.channel.transport
    return proxies.caller(transport.getPeer().host, ISSLTransport.providedBy(transport), headers)


def direct_caller(transport: Any) -> Caller:
    """For a protocol that has no way to name a proxy."""
    address = peer_address(transport.getPeer().host)
    return Caller(str(address), address.is_loopback, ISSLTransport.providedBy(transport))


def dialled_name(transport: Any) -> str | None:
    """What a TLS client calls this server. One that dials an address sends no name."""
    if not direct_caller(transport).secure:
        return None
    name: bytes = transport.getHandle().get_servername() or b""
    if _HOST_NAME.fullmatch(name):
        return name.decode()
    return str(peer_address(transport.getHost().host))
