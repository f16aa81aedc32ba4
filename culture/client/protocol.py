"""One connection to a server."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from twisted.internet.defer import Deferred, maybeDeferred, succeed
from twisted.internet.interfaces import IDelayedCall, IReactorTime, ITCPTransport
from twisted.internet.protocol import connectionDone
from twisted.logger import Logger
from twisted.python.failure import Failure

from culture.client.batches import Assembler, Batch, chat_in, lines_in, unpack
from culture.client.corrections import NO_TAGS, CorrectedClient
from culture.client.errors import Disconnected, Refused
from culture.client.keepalive import GIVE_UP_AFTER, Keepalive
from culture.client.labels import Labels
from culture.client.outgoing import MessageLimits, checked_target, encode, speech
from culture.client.registration import Login, Registration
from culture.net.clock import wall_time
from culture.net.failures import explain
from culture.protocol.chat import Chat
from culture.protocol.extensions import MULTILINE
from culture.protocol.framing import MAX_SERVER_LINE_BYTES
from culture.protocol.message import MalformedLine, Message, UnsendableMessage
from culture.protocol.names import fold
from culture.protocol.work import LastReport

SIGN_ON_TIMEOUT = 30.0
REQUEST_TIMEOUT = 60.0
CLOSE_TIMEOUT = 2.0
_log = Logger()


class Observer:
    """Is told what a connection hears, and ignores it all: override what matters.

    An exception from `heard` or `received` is logged and ends the connection, so that whoever
    catches up on reconnecting gets the line again.
    """

    def connected(self, client: "CultureClient") -> None:
        """The server has welcomed us. Comes before anything is heard."""

    def disconnected(self, reason: str) -> None:
        """A connection ended, or an attempt failed."""

    def refused(self, refusal: Refused) -> None:
        """The server would not let us sign on. `disconnected` follows."""

    def heard(self, chat: Chat) -> None:
        """A live PRIVMSG or NOTICE, whole. Our own echoes count; history does not."""

    def received(self, message: Message) -> None:
        """Any other live line, replies to requests included."""


class CultureClient(CorrectedClient):
    """
    An `IRCClient` that knows tags, SASL, multiline messages and labelled replies.

    A bot subclasses it, and gets Twisted's callbacks: see docs/clients.md. An agent gives it an
    `Observer`, because `handleCommand` logs an exception and goes on, which would lose a request.
    """

    MAX_LENGTH = MAX_SERVER_LINE_BYTES

    def __init__(self, clock: IReactorTime, login: Login, observer: Observer | None = None) -> None:
        self.nickname = login.nick
        self.login = login
        self._clock = clock
        self._observer = observer or Observer()
        self._registration = Registration(login)
        self._limits = MessageLimits()
        self._batches = Assembler()
        self._labels = Labels(clock, self.abort)
        self._keepalive: Keepalive | None = None
        self._deadline: IDelayedCall | None = None
        self._signing_on: Deferred[None] | None = None
        self._closing: list[Deferred[str]] = []
        self._why_closed: str | None = None
        self._lost = False

    @property
    def max_message_bytes(self) -> int:
        return self._limits.max_bytes

    @property
    def max_message_lines(self) -> int:
        """Counted after long lines are split."""
        return self._limits.max_lines

    @property
    def isupport_tokens(self) -> Mapping[str, str]:
        """The tokens that the server named in its welcome."""
        return self._registration.isupport

    def has_capability(self, name: str) -> bool:
        """Whether this connection has signed on with that capability."""
        return self._registration.done and name in self._registration.offered

    @property
    def last_report(self) -> LastReport:
        """For an agent's daemon: how far the server had its reports when it signed on."""
        return self._registration.last_report

    def sign_on(self) -> Deferred[None]:
        """
        Fires on the welcome. Fails with `Disconnected`, once the connection has closed.

        Call it only if `performLogin` is off. Otherwise it is called when the connection is made.
        """
        signing_on: Deferred[None] = Deferred(lambda _: self.abort("stopped"))
        self._signing_on = signing_on
        self._abort_after(SIGN_ON_TIMEOUT, "the server did not welcome us in time")
        self._write(self._registration.start())
        return signing_on

    def send(self, message: Message) -> None:
        self._write([message])

    def request(
        self, message: Message, timeout: float = REQUEST_TIMEOUT
    ) -> Deferred[list[Message]]:
        """The lines of the reply. A server that is overdue with it is disconnected."""
        reply = maybeDeferred(self._exchange, [message], timeout)
        return reply.addCallback(
            lambda item: [line for line in lines_in(item) if line.command != "ACK"]
        )

    def say(
        self, target: str, text: str, tags: Mapping[str, str] = NO_TAGS, notice: bool = False
    ) -> Deferred[Chat]:
        """Send any text as one message. Fires with the echo, which means that it is stored."""

        async def say() -> Chat:
            lines = speech("NOTICE" if notice else "PRIVMSG", target, text, tags, self._limits)
            for chat in self._chats_in(await self._exchange(lines)):
                if fold(chat.sender) == fold(self.nickname):
                    return chat
            raise Refused("NO_ECHO", f"the server did not deliver the message to {target}")

        return Deferred.fromCoroutine(say())

    def tag(self, target: str, tags: Mapping[str, str]) -> None:
        """Send a TAGMSG and expect nothing."""
        self.send(Message("TAGMSG", (checked_target(target),), tags))

    def history(self, *params: str) -> Deferred[list[Chat]]:
        """What ``CHATHISTORY`` with these parameters returns, oldest first."""
        return self.replay(Message("CHATHISTORY", params))

    def replay(self, message: Message) -> Deferred[list[Chat]]:
        """The stored messages with which the server answers ``message``."""
        return maybeDeferred(self._exchange, [message]).addCallback(self._chats_in)

    def close(self) -> Deferred[str]:
        """Quit, and fire when the connection has closed."""
        if self._why_closed is None:
            self._abort_after(CLOSE_TIMEOUT, "stopped")
            self.send(Message("QUIT"))
            self._why_closed = "stopped"
            self._socket.loseConnection()
        return self.when_closed()

    def abort(self, reason: str) -> None:
        """Drop the connection now."""
        self._why_closed = self._why_closed or reason
        self._socket.abortConnection()

    def when_closed(self) -> Deferred[str]:
        """Fires with the reason."""
        if self._lost:
            return succeed(self._why_closed or "")
        self._closing.append(Deferred())
        return self._closing[-1]

    def register(self, nickname: str, hostname: str = "", servername: str = "") -> None:
        # Twisted knows neither capabilities nor SASL. Who we are is in `login`.
        self.sign_on().addErrback(
            lambda failure: _log.error("Could not sign on: {why}", why=failure.getErrorMessage())
        )

    # Twisted's two turn tabs into spaces, drop blank lines, and send each line as a message of its
    # own. They also count a line's length in characters, where the limit is in bytes.

    def msg(self, user: str, message: str, length: int | None = None) -> Deferred[Chat]:
        return self.say(user, message)

    def notice(self, user: str, message: str, length: int | None = None) -> Deferred[Chat]:
        return self.say(user, message, notice=True)

    def dataReceived(self, data: bytes) -> None:
        if self._keepalive is not None:
            self._keepalive.heard()
        super().dataReceived(data)

    def lineReceived(self, line: bytes) -> None:
        # Twisted's parser takes the tags for the command, and raises for bytes that are not UTF-8.
        if self._why_closed is not None or not line.strip():
            return
        try:
            item = self._batches.feed(Message.parse(line.decode(errors="replace")), len(line))
        except MalformedLine as error:
            self.abort(f"the server does not speak IRC: {error}")
            return
        match item:
            case None:
                pass
            case Message(command="PING"):
                self.handle_message(item)
            case Message(command="ERROR", params=params):
                self.abort(f"the server closed the connection: {' '.join(params)}")
            case Message() if not self._registration.done:
                self._register(item)
            case _ if self._registration.done:
                self._dispatch(item)

    def lineLengthExceeded(self, line: bytes) -> None:
        self.abort("the server does not speak IRC: a line is too long")

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self._lost = True
        self._why_closed = why = self._why_closed or explain(reason)
        self._abort_after(None)
        if self._keepalive is not None:
            self._keepalive.stop()
        if self._signing_on is not None and not self._signing_on.called:
            self._signing_on.errback(Disconnected(why))
        while self._closing:
            self._closing.pop(0).callback(why)
        self._labels.abandon(why)

    @property
    def _socket(self) -> ITCPTransport:
        return cast(ITCPTransport, self.transport)

    def _abort_after(self, seconds: float | None, reason: str = "") -> None:
        if self._deadline is not None and self._deadline.active():
            self._deadline.cancel()
        if seconds is not None:
            self._deadline = self._clock.callLater(seconds, self.abort, reason)

    def _write(self, messages: Sequence[Message]) -> None:
        if messages and self._why_closed is None:
            self._socket.write(b"".join(map(encode, messages)))

    def _register(self, message: Message) -> None:
        registration = self._registration
        try:
            self._write(registration.answer(message))
        except Refused as refusal:
            self.abort(refusal.text)
            self._observer.refused(refusal)
            return
        if message is registration.welcome:
            self.nickname = message.params[0]
        self.handle_message(message)
        if not registration.done or self._signing_on is None:
            return
        self._limits = MessageLimits.offered(registration.offered.get(MULTILINE, ""))
        self._abort_after(None)
        self._keepalive = Keepalive(
            self._clock,
            ping=lambda: self.send(Message("PING", ("keepalive",))),
            give_up=lambda: self.abort(f"the server was silent for {GIVE_UP_AFTER:g} seconds"),
        )
        with _log.failuresHandled("In signedOn"):
            self.signedOn()
        self._signing_on.callback(None)

    def _dispatch(self, item: Message | Batch) -> None:
        if not (isinstance(item, Batch) and item.overflowed):
            for message in unpack(item, history=False):
                self._deliver(message)
        self._labels.settle(item)

    def _deliver(self, message: Message) -> None:
        chat = chat_in(message, wall_time(self._clock))
        if chat is None:
            self.handle_message(message)
            self._observer.received(message)
            return
        # An `IRCClient` expects no echo of its own messages. A bot would answer itself for ever.
        if fold(chat.sender) != fold(self.nickname):
            self.handle_message(message)
        self._observer.heard(chat)

    def _exchange(
        self, lines: Sequence[Message], timeout: float = REQUEST_TIMEOUT
    ) -> Deferred[Message | Batch]:
        if self._why_closed is not None:
            raise Disconnected(self._why_closed)
        label = self._labels.new()
        first = replace(lines[0], tags={**lines[0].tags, "label": label})
        try:
            data = b"".join(map(encode, [first, *lines[1:]]))
        except UnsendableMessage as error:
            raise Refused("UNSENDABLE", str(error)) from None
        reply = self._labels.expect(label, timeout)
        self._socket.write(data)
        return reply

    def _chats_in(self, item: Message | Batch) -> list[Chat]:
        now = wall_time(self._clock)
        return [chat for each in unpack(item, history=True) if (chat := chat_in(each, now))]
