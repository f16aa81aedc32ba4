"""An event as a row of the events table, and back."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from culture.protocol.extensions import KEY
from culture.server.core.events import PLAYBACK, Chat, CustomEvent, Event, TextMessage
from culture.server.store import codec

SELECT = (
    "SELECT position, origin, sequence, time, msgid, kind, source, author, target, recipient, "
    "tags, data, text FROM events"
)
# These share the column of the event's data, but are no part of it: data crosses links.
_PERIOD = "period"
READERS = "readers"
_ONLY_OPEN = json.dumps({_PERIOD: ""})


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def key_in(tags: Mapping[str, str]) -> str | None:
    """The sender's own id for a message, by which a resend is known. A guest's does not count."""
    return tags.get(KEY) or None if "account" in tags else None


def key_of(event: Event) -> str | None:
    return key_in(event.tags) if isinstance(event, (TextMessage, CustomEvent)) else None


def to_row(event: Event, arrived: int) -> tuple[object, ...]:
    kind, text, data = codec.encode(event)
    return (
        event.position,
        arrived,
        event.origin,
        event.sequence,
        milliseconds(event.time),
        event.msgid,
        kind,
        event.source,
        event.author,
        event.target,
        event.recipient,
        event.place if isinstance(event, PLAYBACK) else None,
        key_of(event),
        json.dumps(event.tags) if event.tags else None,
        _data_column(event, data),
        text,
    )


def readers_column(event: Chat) -> str | None:
    """What stays of a redacted event's data: its readers also decide who sees its request."""
    return None if event.readers is None else json.dumps({READERS: sorted(event.readers)})


def _data_column(event: Event, data: dict[str, Any]) -> str | None:
    if isinstance(event, Chat):
        if event.readers is not None:
            data |= {_PERIOD: event.period, READERS: sorted(event.readers)}
        elif event.period == "" and not data:
            return _ONLY_OPEN
        elif event.period is not None:
            data[_PERIOD] = event.period
    return json.dumps(data) if data else None


def from_row(row: Sequence[Any]) -> Event:
    position, origin, sequence, time, msgid, kind, source, author, target, *rest = row
    recipient, tags, data, text = rest
    data = json.loads(data or "{}")
    audience = {}
    if _PERIOD in data:
        audience["period"] = data[_PERIOD]
    if READERS in data:
        audience["readers"] = frozenset(data[READERS])
    return codec.decode(
        kind,
        text,
        data,
        source=source,
        author=author,
        tags=json.loads(tags or "{}"),
        target=target,
        recipient=recipient,
        origin=origin,
        sequence=sequence,
        time=time / 1000,
        msgid=msgid,
        position=position,
        **audience,
    )
