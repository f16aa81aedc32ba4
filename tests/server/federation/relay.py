"""A TCP relay that fails as networks do."""

from twisted.internet import reactor
from twisted.protocols.portforward import ProxyClient, ProxyClientFactory, ProxyFactory, ProxyServer

from culture.testing.waiting import wait_until


class _Swallowing:
    swallowing = False

    def dataReceived(self, data):
        if not (self.swallowing or self.peer.swallowing):
            super().dataReceived(data)


class _Outward(_Swallowing, ProxyClient):
    noisy = False


class _OutwardFactory(ProxyClientFactory):
    protocol = _Outward
    noisy = False


class _Inward(_Swallowing, ProxyServer):
    clientProtocolFactory = _OutwardFactory
    noisy = False

    def connectionMade(self):
        if self.factory.broken:
            self.transport.abortConnection()
        else:
            self.factory.open.add(self)
            super().connectionMade()

    def connectionLost(self, reason):
        self.factory.open.discard(self)
        super().connectionLost(reason)


class Relay(ProxyFactory):
    protocol = _Inward
    noisy = False

    def __init__(self, port):
        super().__init__("127.0.0.1", port)
        self.broken = False
        self.open = set()
        self._listener = reactor.listenTCP(0, self, interface="127.0.0.1")
        self.own_port = self._listener.getHost().port

    def cut(self):
        """Reset its connections, and each new one until `mend`."""
        self.broken = True
        for each in self.open:
            each.transport.abortConnection()

    def swallow(self):
        """Like `cut`, but its connections lose everything in silence."""
        self.broken = True
        for each in self.open:
            each.swallowing = True

    def mend(self):
        self.broken = False

    async def stop(self):
        self.cut()
        await self._listener.stopListening()
        await wait_until(reactor, lambda: not self.open, "the relay to close")
