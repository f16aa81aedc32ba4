"""An event as the lines that a client with given capabilities is sent."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from culture.protocol.extensions import (
    CONCAT,
    FILES,
    IDENTITY,
    MULTILINE,
    PRIVATE,
    REDACTION,
    TRACEPARENT,
    TRACESTATE,
)
from culture.protocol.message import Message
from culture.protocol.times import format_time
from culture.server.core.events import CHAT, Event

_NEEDS = {
    "TAGMSG": "message-tags",
    "AWAY": "away-notify",
    "SETNAME": "setname",
    "ACCOUNT": "account-notify",
    "REDACT": REDACTION,
}
_SENT_ONCE = ("msgid", FILES, TRACEPARENT, TRACESTATE)
_VERBS = {"UMODE": "MODE"}
# Past this many lines, repeating the sender's tags on each would dwarf the message.
MAX_TAGGED_LINES = 100


def render(event: Event, caps: frozenset[str]) -> list[Message]:
    if event.kind == "REDACTED" or (event.kind in _NEEDS and _NEEDS[event.kind] not in caps):
        return []
    tags = _tags(event, caps)
    if event.kind == "KICK" and "as_part" in event.data:
        own = {name: value for name, value in tags.items() if name in ("time", "msgid")}
        return [Message("PART", (event.target, event.text or ""), own, event.data["as_part"], True)]
    if event.multiline:
        return _as_batch(event, tags) if takes_multiline(caps) else list(_as_lines(event, tags))
    params = (event.target, *event.data.get("args", ())) if event.target else ()
    text = event.text
    if event.kind == "JOIN" and "extended-join" in caps:
        params, text = (event.target, event.tags.get("account", "*")), event.data["real_name"]
    if text is not None:
        params = (*params, text)
    verb = _VERBS.get(event.kind, event.kind)
    return [Message(verb, params, tags, event.source, trailing=text is not None)]


def takes_multiline(caps: frozenset[str]) -> bool:
    return MULTILINE in caps and "batch" in caps


def encode(messages: Iterable[Message]) -> bytes:
    return b"".join([message.encode() + b"\r\n" for message in messages])


def batch(opening: Message, messages: Iterable[Message]) -> list[Message]:
    """``messages`` inside the batch that ``opening`` starts. They may hold batches themselves."""
    reference = opening.params[0][1:]
    inside = [
        message
        if "batch" in message.tags
        else replace(message, tags={"batch": reference, **message.tags})
        for message in messages
    ]
    return [opening, *inside, Message("BATCH", (f"-{reference}",), source=opening.source)]


def _tags(event: Event, caps: frozenset[str]) -> dict[str, str]:
    tags: dict[str, str] = {}
    if not event.msgid:  # A reminder of how things stand, not something that happened.
        return tags
    if "server-time" in caps:
        tags["time"] = format_time(event.time)
    if "message-tags" in caps:
        tags["msgid"] = event.msgid
        tags.update(event.tags)
        # Whatever a linked server put in these two, clients get only this server's word.
        tags.pop(IDENTITY, None)
        tags.pop(PRIVATE, None)
    if IDENTITY in caps and event.kind in CHAT:
        tags[IDENTITY] = event.author
        if event.period:
            tags[PRIVATE] = event.period
    if "account-tag" not in caps:
        tags.pop("account", None)
    elif "account" in event.tags:
        tags["account"] = event.tags["account"]
    return tags


def _as_batch(event: Event, tags: dict[str, str]) -> list[Message]:
    reference = f"m{event.position:x}"
    starts, continues = {"batch": reference}, {"batch": reference, CONCAT: ""}
    return batch(
        Message("BATCH", (f"+{reference}", MULTILINE, event.target), tags, event.source),
        (
            Message(event.kind, (event.target, text), continues if joined else starts, event.source)
            for text, joined in event.pieces()
        ),
    )


def _as_lines(event: Event, tags: dict[str, str]) -> Iterator[Message]:
    lines = [piece.text for piece in event.pieces() if piece.text]
    repeated = {
        name: value
        for name, value in tags.items()
        if name not in _SENT_ONCE and (len(lines) <= MAX_TAGGED_LINES or not name.startswith("+"))
    }
    for index, line in enumerate(lines):
        yield Message(event.kind, (event.target, line), repeated if index else tags, event.source)
