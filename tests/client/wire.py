"""A client on an in-memory wire, with the test playing the server."""

from twisted.internet.address import IPv4Address
from twisted.internet.defer import Deferred, fail, succeed
from twisted.internet.error import ConnectionDone
from twisted.internet.task import Clock
from twisted.internet.testing import StringTransport
from twisted.python.failure import Failure
from twisted.trial.unittest import SynchronousTestCase

from culture.client.connection import connect
from culture.client.protocol import Observer
from culture.client.registration import Login
from culture.protocol.message import Message

CAPS = (
    "message-tags server-time echo-message batch labeled-response account-tag sasl=PLAIN "
    "draft/multiline=max-bytes=2000,max-lines=10 other"
)


class Recorder(Observer):
    def __init__(self):
        self.clients, self.reasons, self.chats, self.lines = [], [], [], []
        self.connected, self.disconnected = self.clients.append, self.reasons.append
        self.heard, self.received = self.chats.append, self.lines.append


class Wire(StringTransport):
    """Closes on the clock's next turn, as a socket does."""

    def __init__(self, clock, protocol):
        super().__init__()
        self.clock, self.protocol = clock, protocol
        protocol.makeConnection(self)

    def loseConnection(self):
        if not self.disconnecting:
            self.disconnecting = True
            self.clock.callLater(0, self.protocol.connectionLost, Failure(ConnectionDone()))

    def hang_up(self):
        self.loseConnection()
        self.clock.advance(0)

    def feed(self, *lines):
        self.protocol.dataReceived("".join(f"{line}\r\n" for line in lines).encode())

    def taken(self):
        lines = self.value().decode().split("\r\n")[:-1]
        self.clear()
        return lines

    def reply(self, *lines):
        """Answer the latest request, and return it."""
        request = Message.parse(self.taken()[-1])
        self.feed(f"@label={request.tags['label']} BATCH +r labeled-response")
        self.feed(*(f"@batch=r {line}" for line in lines), "BATCH -r")
        return request

    def welcome(self):
        self.feed(
            f"CAP * LS :{CAPS}",
            "CAP * ACK :all",
            "@time=1970-01-01T00:01:40.000Z :spark 001 spark-a :Welcome",
            ":spark 005 spark-a CHATHISTORY=1000 :are supported",
            ":spark 422 spark-a :No MOTD",
        )
        self.clear()


class Endpoint:
    def __init__(self, clock):
        self.clock, self.wires, self.attempts, self.error = clock, [], [], None

    def connect(self, factory):
        self.attempts.append(self.clock.seconds())
        if self.error:
            return fail(self.error)
        protocol = factory.buildProtocol(IPv4Address("TCP", "127.0.0.1", 1))
        self.wires.append(Wire(self.clock, protocol))
        return succeed(protocol)


class WireCase(SynchronousTestCase):
    def setUp(self):
        self.clock, self.observer = Clock(), Recorder()
        self.endpoint = Endpoint(self.clock)

    def dial(self, password=None):
        connecting = Deferred.fromCoroutine(
            connect(self.clock, self.endpoint, Login("a", password), self.observer)
        )
        self.wire = self.endpoint.wires[-1]
        return connecting


class SignedOnCase(WireCase):
    def setUp(self):
        super().setUp()
        connecting = self.dial()
        self.wire.welcome()
        self.client = self.successResultOf(connecting)
