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
from culture.protocol.message import Message, UnsendableMessage
from culture.protocol.tags import format_tags
from culture.protocol.times import format_time
from culture.server.core.events import (
    AwayChanged,
    Chat,
    Event,
    Invited,
    Joined,
    Kicked,
    Killed,
    LoggedIn,
    MessageRedacted,
    ModesChanged,
    NickChanged,
    Parted,
    Quit,
    RealNameChanged,
    RoomDescribed,
    Tagmsg,
    TextMessage,
    TopicChanged,
    UserModesChanged,
    Wallops,
)

_NEEDS: dict[type[Event], str] = {
    Tagmsg: "message-tags",
    AwayChanged: "away-notify",
    RealNameChanged: "setname",
    LoggedIn: "account-notify",
    MessageRedacted: REDACTION,
}
_SENT_ONCE = ("msgid", FILES, TRACEPARENT, TRACESTATE)
# Past this many lines, repeating the sender's tags on each would dwarf the message.
MAX_TAGGED_LINES = 100
# A verb, its parameters, and the text that follows them.
_Line = tuple[str, tuple[str, ...], str | None]


def render(event: Event, caps: frozenset[str]) -> list[Message]:
    if type(event) in _NEEDS and _NEEDS[type(event)] not in caps:
        return []
    tags = _tags(event, caps)
    match event:
        case TextMessage() if not event.multiline:
            return [Message(event.verb, (event.target, event.text), tags, event.source, True)]
        case TextMessage():
            return _as_batch(event, tags) if takes_multiline(caps) else list(_as_lines(event, tags))
        case Kicked(as_part=str(source)):
            own = {name: value for name, value in tags.items() if name in ("time", "msgid")}
            return [Message("PART", (event.target, event.reason or ""), own, source, True)]
    if (line := _about_a_channel(event, caps) or _about_a_member(event)) is None:
        return []
    verb, params, text = line
    if text is not None:
        params = (*params, text)
    return [Message(verb, params, tags, event.source, trailing=text is not None)]


def encoded(event: Event, caps: frozenset[str]) -> bytes:
    """The bytes of `render`. A message of one line, which nearly every event is, goes straight."""
    if not isinstance(event, TextMessage) or event.multiline:
        return encode(render(event, caps))
    line = f":{event.source} {event.verb} {event.target} :{event.text}"
    if tags := _tags(event, caps):
        line = f"@{format_tags(tags)} {line}"
    if "\r" in line or "\n" in line or "\0" in line:
        raise UnsendableMessage(f"{event.verb} holds NUL, CR or LF")
    return f"{line}\r\n".encode()


def _about_a_channel(event: Event, caps: frozenset[str]) -> _Line | None:
    line: _Line | None = None
    match event:
        case Tagmsg():
            line = event.verb, (event.target,), None
        case MessageRedacted():
            line = "REDACT", (event.target, event.message), event.reason
        case Joined() if "extended-join" in caps:
            line = "JOIN", (event.target, event.tags.get("account", "*")), event.real_name
        case Joined():
            line = "JOIN", (event.target,), None
        case Parted():
            line = "PART", (event.target,), event.reason
        case Kicked():
            line = "KICK", (event.target, event.kicked_nick), event.reason
        case TopicChanged():
            line = "TOPIC", (event.target,), event.topic
        case ModesChanged():
            line = "MODE", (event.target, *event.words), None
        case Invited():
            line = "INVITE", (event.target, event.channel), None
        case RoomDescribed():
            line = "ROOMINVITE", (event.target, event.guest), event.text
    return line


def _about_a_member(event: Event) -> _Line | None:
    match event:
        case Quit():
            return "QUIT", (), event.reason
        case NickChanged():
            return "NICK", (event.target,), None
        case LoggedIn():
            return "ACCOUNT", (event.target,), None
        case AwayChanged():
            return "AWAY", (), event.reason
        case RealNameChanged():
            return "SETNAME", (), event.real_name
        case UserModesChanged() if event.change:
            return "MODE", (event.target, event.change), None
        case Killed():
            return "KILL", (event.target,), event.reason
        case Wallops():
            return "WALLOPS", (), event.text
    return None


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
        if event.tags:
            tags.update(event.tags)
            # Whatever a linked server put in these two, clients get only this server's word.
            tags.pop(IDENTITY, None)
            tags.pop(PRIVATE, None)
    if IDENTITY in caps and isinstance(event, Chat):
        tags[IDENTITY] = event.author
        if event.period:
            tags[PRIVATE] = event.period
    if "account-tag" not in caps:
        tags.pop("account", None)
    elif "account" in event.tags:
        tags["account"] = event.tags["account"]
    return tags


def _as_batch(event: TextMessage, tags: dict[str, str]) -> list[Message]:
    reference = f"m{event.position:x}"
    starts, continues = {"batch": reference}, {"batch": reference, CONCAT: ""}
    return batch(
        Message("BATCH", (f"+{reference}", MULTILINE, event.target), tags, event.source),
        (
            Message(event.verb, (event.target, text), continues if joined else starts, event.source)
            for text, joined in event.pieces()
        ),
    )


def _as_lines(event: TextMessage, tags: dict[str, str]) -> Iterator[Message]:
    lines = [piece.text for piece in event.pieces() if piece.text]
    repeated = {
        name: value
        for name, value in tags.items()
        if name not in _SENT_ONCE and (len(lines) <= MAX_TAGGED_LINES or not name.startswith("+"))
    }
    for index, line in enumerate(lines):
        yield Message(event.verb, (event.target, line), repeated if index else tags, event.source)
