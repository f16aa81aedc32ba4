import random
import socket
import struct

from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectionAborted, ConnectionDone, ConnectionLost
from twisted.internet.protocol import Factory, Protocol
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from culture.server.listeners.eager import EagerPort


class Recorder(Protocol):
    def __init__(self):
        self.made, self.lost, self.received = Deferred(), Deferred(), b""

    def connectionMade(self):
        reactor.callLater(0, self.made.callback, None)

    def dataReceived(self, data):
        self.received += data

    def connectionLost(self, reason):
        self.lost.callback(reason.type)


class BrokenProducer:
    def pauseProducing(self):
        pass

    def stopProducing(self):
        pass

    def resumeProducing(self):
        raise ValueError("broken")


class EagerPortTests(TestCase):
    timeout = 30

    async def connect(self, *last_call):
        self.server = Recorder()
        factory = Factory.forProtocol(lambda: self.server)
        port = EagerPort(reactor, "127.0.0.1", 0, factory, 5, *last_call)
        port.startListening()
        self.addCleanup(port.stopListening)
        self.client = socket.create_connection(("127.0.0.1", port.getHost().port), timeout=20)
        self.addCleanup(self.client.close)
        await self.server.made
        return self.server.transport

    def read(self, size=-1):
        stream = self.client.makefile("rb")
        self.addCleanup(stream.close)
        return deferToThread(stream.read, size)

    def reset(self):
        self.client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.client.close()

    async def test_what_fits_is_sent_without_asking_the_poller(self):
        transport, asked = await self.connect(), []
        asking = self.patch(reactor, "addWriter", asked.append)
        transport.write(b"one ")
        transport.write(b"two")
        self.assertEqual((await self.read(7), asked), (b"one two", []))
        asking.restore()
        transport.loseConnection()
        await self.server.lost

    async def test_what_the_last_call_writes_is_sent_with_the_rest(self):
        late = [b"two"]
        transport = await self.connect(lambda: late and transport.write(late.pop()))
        send, sent = transport.writeSomeData, []
        transport.writeSomeData = lambda data: sent.append(bytes(data)) or send(data)
        transport.write(b"one ")
        self.assertEqual((await self.read(7), sent), (b"one two", [b"one two"]))
        transport.loseConnection()
        await self.server.lost

    async def test_more_than_the_socket_takes_arrives_whole(self):
        transport, data = await self.connect(), random.Random(1).randbytes(16 * 2**20)
        transport.write(data)
        self.assertTrue(await self.read(len(data)) == data)
        transport.loseConnection()
        await self.server.lost

    async def test_last_words_arrive_before_the_close(self):
        transport = await self.connect()
        transport.write(b"goodbye")
        transport.loseConnection()
        self.assertEqual(await self.read(), b"goodbye")
        self.assertIs(await self.server.lost, ConnectionDone)

    async def test_a_reset_that_a_write_meets_is_no_clean_close(self):
        transport = await self.connect()
        self.reset()
        transport.write(b"unread")
        transport.write_now()
        self.assertIs(await self.server.lost, ConnectionLost)

    async def test_what_was_sent_before_a_reset_is_still_read(self):
        transport = await self.connect()
        self.client.sendall(b"last line")
        self.reset()
        transport.write(b"unread")
        transport.write_now()
        await self.server.lost
        self.assertEqual(self.server.received, b"last line")

    async def test_a_producer_that_raises_ends_its_connection(self):
        transport = await self.connect()
        transport.bufferSize = 1
        transport.registerProducer(BrokenProducer(), streaming=True)
        transport.write(b"enough to pause it")
        self.assertIs(await self.server.lost, ConnectionAborted)
        self.assertEqual(len(self.flushLoggedErrors(ValueError)), 1)
