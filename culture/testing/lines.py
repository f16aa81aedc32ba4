"""A client that sends and collects raw lines."""

from base64 import b64encode
from collections.abc import Iterable

from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from culture.protocol.framing import LineFramer
from culture.protocol.message import Message

PASSWORD = "correct horse"


class LineClient(Protocol):
    """It answers the server's PING until ``silent`` is set."""

    def __init__(self) -> None:
        self.received: list[Message] = []
        self.silent = False
        self.closed = False
        self._framer = LineFramer(2**20)

    def log_on(self, nick: str, *, account: bool = False, caps: Iterable[str] = ()) -> None:
        wanted = " ".join([*caps, *(["sasl"] if account else [])])
        lines = [f"NICK {nick}", f"USER {nick} 0 * :{nick}"]
        if account:
            login = b64encode(f"\0{nick}\0{PASSWORD}".encode()).decode()
            lines += ["AUTHENTICATE PLAIN", f"AUTHENTICATE {login}"]
        self.send(*([f"CAP REQ :{wanted}", *lines, "CAP END"] if wanted else lines))

    def send(self, *lines: str) -> None:
        self.write("".join(f"{line}\r\n" for line in lines).encode())

    def write(self, data: bytes) -> None:
        assert self.transport is not None
        self.transport.write(data)

    def take(self, *commands: str) -> list[Message]:
        """Empty the inbox, and return what it held: with ``commands``, only those."""
        taken, self.received = self.received, []
        return [message for message in taken if not commands or message.command in commands]

    def dataReceived(self, data: bytes) -> None:
        for line in self._framer.feed(data):
            message = Message.parse(line.decode())
            if message.command != "PING":
                self.received.append(message)
            elif not self.silent:
                LineClient.write(self, f"PONG :{message.params[0]}\r\n".encode())

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.closed = True
