"""Lines gathered into batches, and batches read as what someone said."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from culture.protocol.chat import Chat
from culture.protocol.extensions import CONCAT, MULTILINE
from culture.protocol.message import MalformedLine, Message
from culture.protocol.splitting import Piece, join_pieces
from culture.protocol.times import parse_time

MAX_OPEN_BATCHES = 16
MAX_BATCH_DEPTH = 4
MAX_HELD_BYTES = 64 * 1024 * 1024
# A parsed line costs more than its bytes. Counting that bounds a flood of short lines too.
_LINE_OVERHEAD = 400
_HISTORY = ("chathistory", "draft/chathistory")


@dataclass
class Batch:
    opening: Message
    items: list["Message | Batch"] = field(default_factory=list)
    overflowed: bool = False  # Some of its lines were dropped.

    @property
    def kind(self) -> str:
        return self.opening.params[1]


@dataclass
class _Open:
    batch: Batch
    root: str
    depth: int


class Assembler:
    """Holds the lines of each batch until its outermost batch closes."""

    def __init__(self, max_bytes: int = MAX_HELD_BYTES) -> None:
        self._max_bytes = max_bytes
        self._open: dict[str, _Open] = {}
        self._held: dict[str, int] = {}

    def feed(self, message: Message, size: int) -> Message | Batch | None:
        """Take a line of ``size`` bytes. Return it, the batch that it ends, or None for now."""
        parent = self._open.get(message.tags.get("batch", ""))
        if message.command == "BATCH" and message.params:
            sign, reference = message.params[0][:1], message.params[0][1:]
            if sign == "-":
                return self._close(reference)
            self._start(reference, message, parent, size)
        elif parent is None:
            return message
        else:
            self._hold(parent, message, size)
        return None

    def _start(self, reference: str, opening: Message, parent: _Open | None, size: int) -> None:
        if not reference or reference in self._open or len(opening.params) < 2:
            raise MalformedLine("a batch needs a new reference and a type")
        if len(self._open) >= MAX_OPEN_BATCHES or (parent and parent.depth >= MAX_BATCH_DEPTH):
            raise MalformedLine("too many batches are open")
        batch = Batch(opening)
        if parent is None:
            self._open[reference] = _Open(batch, reference, 1)
            self._held[reference] = 0
        else:
            self._open[reference] = _Open(batch, parent.root, parent.depth + 1)
            self._hold(parent, batch, size)

    def _hold(self, parent: _Open, item: Message | Batch, size: int) -> None:
        root = self._open[parent.root].batch
        if root.overflowed or sum(self._held.values()) + size > self._max_bytes:
            root.overflowed = True
        else:
            self._held[parent.root] += size + _LINE_OVERHEAD
            parent.batch.items.append(item)

    def _close(self, reference: str) -> Batch | None:
        closed = self._open.pop(reference, None)
        if closed is None or closed.depth > 1:
            return None
        del self._held[reference]
        self._open = {name: each for name, each in self._open.items() if each.root != reference}
        return closed.batch


def lines_in(item: Message | Batch) -> Iterator[Message]:
    """Every line but those that open and close batches."""
    if isinstance(item, Message):
        yield item
    else:
        for inner in item.items:
            yield from lines_in(inner)


def unpack(item: Message | Batch, *, history: bool) -> Iterator[Message]:
    """
    The lines, with each multiline message joined into one. ``history`` includes replays.

    A joined message has the tags of its batch, and line breaks in its text.
    """
    if isinstance(item, Message):
        yield item
    elif item.kind == MULTILINE:
        if lines := [line for line in lines_in(item) if _is_speech(line)]:
            text = join_pieces(Piece(line.params[1], CONCAT in line.tags) for line in lines)
            yield replace(lines[0], params=(lines[0].params[0], text), tags=item.opening.tags)
    elif history or item.kind not in _HISTORY:
        for inner in item.items:
            yield from unpack(inner, history=history)


def chat_in(message: Message, now: float) -> Chat | None:
    """What ``message`` says, if it is a PRIVMSG or a NOTICE."""
    if not _is_speech(message):
        return None
    return Chat(
        sender=message.nick,
        target=message.params[0],
        text=message.params[1],
        msgid=message.tags.get("msgid", ""),
        time=_time_of(message, now),
        notice=message.command == "NOTICE",
        tags={key: value for key, value in message.tags.items() if key not in ("batch", "label")},
    )


def _time_of(message: Message, now: float) -> float:
    try:
        return parse_time(message.tags.get("time", ""))
    except ValueError:
        return now


def _is_speech(message: Message) -> bool:
    return message.command in ("PRIVMSG", "NOTICE") and len(message.params) >= 2
