"""An event as a row of the events table, and back."""

import json
from collections.abc import Sequence
from typing import Any

from culture.protocol.extensions import KEY
from culture.server.core.events import PLAYBACK, SPEECH, Event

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


def key_of(event: Event) -> str | None:
    """The sender's own id for a message, by which a resend is known."""
    keyed = event.kind in (*SPEECH, "EVENT") and "account" in event.tags
    return event.tags.get(KEY) or None if keyed else None


def to_row(event: Event, arrived: int) -> tuple[object, ...]:
    return (
        event.position,
        arrived,
        event.origin,
        event.sequence,
        milliseconds(event.time),
        event.msgid,
        event.kind,
        event.source,
        event.author,
        event.target,
        event.recipient,
        event.place if event.kind in PLAYBACK else None,
        key_of(event),
        json.dumps(event.tags) if event.tags else None,
        _data_column(event),
        event.text,
    )


def readers_column(event: Event) -> str | None:
    """What stays of a redacted event's data: its readers also decide who sees its request."""
    return None if event.readers is None else json.dumps({READERS: sorted(event.readers)})


def _data_column(event: Event) -> str | None:
    if event.readers is not None:
        return json.dumps({**event.data, _PERIOD: event.period, READERS: sorted(event.readers)})
    if event.period is None:
        return json.dumps(event.data) if event.data else None
    if event.period or event.data:
        return json.dumps({**event.data, _PERIOD: event.period})
    return _ONLY_OPEN


def from_row(row: Sequence[Any]) -> Event:
    position, origin, sequence, time, msgid, kind, source, author, target, *rest = row
    recipient, tags, data, text = rest
    data = json.loads(data or "{}")
    period, readers = data.pop(_PERIOD, None), data.pop(READERS, None)
    return Event(
        kind,
        source,
        author,
        target,
        text,
        json.loads(tags or "{}"),
        data,
        recipient,
        origin=origin,
        sequence=sequence,
        time=time / 1000,
        msgid=msgid,
        position=position,
        period=period,
        readers=None if readers is None else frozenset(readers),
    )
