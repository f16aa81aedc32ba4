"""One line from a client, carried out and answered."""

from collections.abc import Coroutine
from typing import Any

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.protocol import numerics as n
from culture.protocol.framing import fits
from culture.protocol.message import MalformedLine, Message
from culture.server.core.features import CommandTable, Handler
from culture.server.core.members import Session
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store.log import EventLog, unavailable
from culture.sqlite import StorageFault

_MAX_LABEL_BYTES = 64
_HTTP_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "CONNECT", "PRI"))
_UNREADABLE = Message("*")
_log = Logger()


class Dispatcher:
    def __init__(self, server: str, table: CommandTable, log: EventLog, line_bytes: int) -> None:
        self.server = server
        self._table = table
        self._events = log
        self._line_bytes = line_bytes

    def run(self, line: bytes, session: Session, handle: Handler) -> Deferred[None] | None:
        """
        Parse a line, and give it to ``handle``, which is `carry_out` or leads to it.

        A Deferred means that the session's next line must wait for it.
        """
        session.heard_at = self._events.position
        message, fault = self._read(line)
        if session.member is None and message.command in _HTTP_METHODS:
            # What follows could be a web page's attempt to speak through the user's browser.
            session.link.close("This port speaks IRC, not HTTP")
            return None
        label = _label(message, session) if message.tags else None
        reply = Reply(self.server, session, label)
        if fault is not None:
            self._refuse(fault, message, reply)
        elif (rest := handle(message, reply)) is not None:
            return Deferred.fromCoroutine(self._complete(rest, message, reply))
        if label is not None:
            self._finish(reply)
        return None

    def carry_out(self, message: Message, reply: Reply) -> Coroutine[Any, Any, None] | None:
        """Call the command table's handler, and answer its errors. Returns what is left to do."""
        try:
            declared, handler = self._table.find(message, reply.session)
            if not declared.pipelined:
                self._events.flush()
            return handler(message, reply)
        except Exception as error:
            self._report(error, message, reply)
            return None

    def answer(self, message: Message, reply: Reply) -> None:
        """Send a line that no handler of the table made, after the echoes of earlier lines."""
        self._events.flush()
        reply.send([message])

    def end(self, session: Session, reason: str, clean: bool) -> None:
        """With ``clean``, the client closed the connection having read all that it was sent."""
        if clean:
            session.heard_at = self._events.position
        for feature in self._table:
            with _log.failuresHandled("While ending a session"):
                feature.ended(session, reason)

    def _read(self, line: bytes) -> tuple[Message, Refusal | None]:
        """A refused line is still parsed if it can be, for its command and its label."""
        text = line.decode(errors="replace")
        try:
            message = Message.parse(text)
        except MalformedLine as error:
            return _UNREADABLE, Fail("*", "INVALID_LINE", text=f"Not sent: {error}")
        if not fits(line, self._line_bytes):
            return message, Refusal(n.ERR_INPUTTOOLONG)
        if "\ufffd" in text and text.encode() != line:
            return message, Fail(message.command, "INVALID_UTF8", text="Not sent: use UTF-8")
        return message, None

    def _refuse(self, fault: Exception, message: Message, reply: Reply) -> None:
        try:
            for feature in self._table:
                feature.garbled(reply.session)
        except Exception as error:
            fault = error
        self._report(fault, message, reply)

    async def _complete(
        self, rest: Coroutine[Any, Any, None], message: Message, reply: Reply
    ) -> None:
        try:
            await rest
        except Exception as error:
            self._report(error, message, reply)
        self._finish(reply)

    def _report(self, error: Exception, message: Message, reply: Reply) -> None:
        if isinstance(error, StorageFault):
            error = unavailable(message.command, error)
        if not isinstance(error, Refusal):
            _log.failure("While handling {command}", command=message.command)
            error = Fail(message.command, "UNKNOWN_ERROR", text="A fault; see the server's log")
        self._events.flush()  # Echoes of earlier lines come first.
        error.send(reply)

    def _finish(self, reply: Reply) -> None:
        if reply.collecting:
            self._events.flush()
            reply.finish()


def _label(message: Message, session: Session) -> str | None:
    label = message.tags.get("label")
    usable = label and "labeled-response" in session.caps
    return label if usable and len(str(label).encode()) <= _MAX_LABEL_BYTES else None
