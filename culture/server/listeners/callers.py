"""The `Caller` of a request to the HTTP listener."""

from typing import Any

from twisted.internet.interfaces import ISSLTransport

from culture.server.core.callers import Caller, Proxies


def caller_of(request: Any, proxies: Proxies) -> Caller:
    """It needs only the request's headers, so it can be asked before the body has come."""
    headers = {
        name.decode("latin-1").lower(): b",".join(values).decode("latin-1")
        for name, values in request.requestHeaders.getAllRawHeaders()
    }
    transport = request.channel.transport
    return proxies.caller(transport.getPeer().host, ISSLTransport.providedBy(transport), headers)
