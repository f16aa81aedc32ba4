"""Answering one command. Labels and batches are handled here, so that handlers need not."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from culture.protocol.framing import STANDARD_LINE_BYTES
from culture.protocol.message import Message, is_word
from culture.protocol.numerics import ERR_CHANOPRIVSNEEDED, Numeric
from culture.protocol.splitting import cut
from culture.protocol.times import format_time
from culture.server.core.events import Chat, Event
from culture.server.core.members import Channel, Member, Session
from culture.server.core.periods import past_period
from culture.server.core.rendering import batch, encode, render

_WORD_BYTES = 140
_references = count()


class Refusal(Exception):
    """Raised by a handler to answer with an error numeric."""

    def __init__(self, numeric: Numeric, *params: str, text: str | None = None) -> None:
        self.numeric, self.params, self.text = numeric, params, text

    def send(self, reply: "Reply") -> None:
        reply.numeric(self.numeric, *self.params, text=self.text)


class Fail(Refusal):
    """Raised by a handler to answer with a standard reply."""

    def __init__(self, command: str, code: str, *context: str, text: str) -> None:
        super().__init__(Numeric("FAIL"), command, code, *context, text=text)

    def send(self, reply: "Reply") -> None:
        reply.line(self.numeric.code, *self.params, text=self.text)


def require_operator(channel: Channel, member: Member) -> None:
    if not channel.is_run_by(member):
        raise Refusal(ERR_CHANOPRIVSNEEDED, channel.name)


class Reply:
    """Lines for one session. With a label they are collected until `finish`, else sent at once."""

    __slots__ = ("_collected", "_label", "_parts", "server", "session")

    def __init__(self, server: str, session: Session, label: str | None = None) -> None:
        self.server = server
        self.session = session
        self._label = label
        self._collected: list[Message] = []
        self._parts = 0

    @property
    def member(self) -> Member:
        assert self.session.member is not None, "the command table lets in only members"
        return self.session.member

    @property
    def collecting(self) -> bool:
        return self._label is not None

    def to(self, session: Session) -> "Reply":
        """This reply if it is for ``session``, else a plain one that is."""
        return self if session is self.session else Reply(self.server, session)

    def postpone(self) -> "Reply":
        """Move the label to a reply that the caller will finish later."""
        later = Reply(self.server, self.session, self._label)
        self._label = None
        return later

    def send(self, messages: list[Message]) -> None:
        """Send one line, or the lines of one event or batch."""
        if self.collecting:
            self._collected += messages
            self._parts += 1 if messages and messages[0].command == "BATCH" else len(messages)
        elif messages:
            self.session.link.write(encode(messages))

    def show(self, event: Event) -> None:
        self.send(self._render(event))

    def compose(self, command: str, *params: str, text: str | None = None) -> Message:
        """A line from the server. It stays one valid line, whatever a client put in its parts."""
        words = tuple(cut(param, _WORD_BYTES) if is_word(param) else "*" for param in params)
        if text is None:
            return Message(command, words, source=self.server)
        text = cut(text, self.room(command, *words))
        return Message(command, (*words, text), source=self.server, trailing=True)

    def timed(self, message: Message, seconds: float) -> Message:
        if "server-time" not in self.session.caps:
            return message
        return replace(message, tags={"time": format_time(seconds)})

    def room(self, *words: str) -> int:
        """The bytes left for text in a line that starts with ``words``."""
        return max(0, STANDARD_LINE_BYTES - len(f":{self.server} {' '.join(words)} :".encode()))

    def line(self, command: str, *params: str, text: str | None = None) -> None:
        self.send([self.compose(command, *params, text=text)])

    def numeric(self, numeric: Numeric, *params: str, text: str | None = None) -> None:
        text = numeric.text if text is None else text
        self.line(numeric.code, self.session.nick, *params, text=text)

    def listing(
        self, numeric: Numeric, *params: str, items: Iterable[str], separator: str = " "
    ) -> None:
        """``items``, in as many lines as they need."""
        for group in pack(items, self.room(numeric.code, self.session.nick, *params)):
            self.numeric(numeric, *params, text=separator.join(group))

    def batch(self, kind: str, *params: str, messages: list[Message]) -> None:
        if "batch" in self.session.caps:
            messages = batch(self._opening(kind, *params), messages)
        self.send(messages)

    def replay(self, target: str, events: Iterable[Event]) -> None:
        lines = [line for event in events for line in self._render(event)]
        self.batch("chathistory", target, messages=lines)

    @contextmanager
    def refusals(self) -> Iterator[None]:
        """Answer a refusal and carry on, as with one bad item of a list."""
        try:
            yield
        except Refusal as refusal:
            refusal.send(self)

    def finish(self) -> None:
        """Send what was collected, as one answer. Anything later goes out with no label."""
        if self._label is None:
            return
        messages = self._collected or [self.compose("ACK")]
        if self._parts > 1 and "batch" in self.session.caps:
            messages = batch(self._opening("labeled-response"), messages)
        messages[0] = replace(messages[0], tags={"label": self._label, **messages[0].tags})
        self._label, self._collected = None, []
        self.send(messages)

    def _render(self, event: Event) -> list[Message]:
        if isinstance(event, Chat) and event.period is None and event.in_channel:
            channel = self.member.channels.get(event.place)
            period = channel.settings.likely_period(event) if channel else past_period(event)
            event = replace(event, period=period)
        return render(event, self.session.caps)

    def _opening(self, kind: str, *params: str) -> Message:
        return self.compose("BATCH", f"+r{next(_references):x}", kind, *params)


def pack(items: Iterable[str], room: int) -> Iterator[list[str]]:
    """Groups of ``items`` that each fit in ``room`` bytes with separators."""
    group: list[str] = []
    used = 0
    for item in items:
        size = len(item.encode()) + 1
        if group and used + size > room:
            yield group
            group, used = [], 0
        group.append(item)
        used += size
    if group:
        yield group
