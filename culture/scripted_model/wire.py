"""What the providers' formats have in common."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol
from uuid import uuid4

from culture.scripted_model.replies import Fail
from culture.scripted_model.request import Json, ModelRequest

# What every reply claims to have cost. The cached tokens are not among the input tokens.
INPUT_TOKENS = 100
CACHED_TOKENS = 40
OUTPUT_TOKENS = 10


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:24]}"


@dataclass(frozen=True)
class Answer:
    """Text, a call of a tool as the program spells it, or both."""

    text: str
    tool: str | None = None
    arguments: Json = field(default_factory=dict)
    code: str = ""  # In place of arguments, for a tool that takes free text.


@dataclass(frozen=True)
class Body:
    content_type: str
    data: bytes


def as_json(value: Json) -> Body:
    return Body("application/json", json.dumps(value).encode())


def as_events(events: Iterable[Json], end: str = "") -> Body:
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return Body("text/event-stream", ("".join(lines) + end).encode())


class Format(Protocol):
    """One provider's API."""

    def parse(self, path: str, body: Json) -> ModelRequest: ...

    def answer(self, request: ModelRequest, answer: Answer) -> Body: ...

    def error(self, failure: Fail) -> Json: ...

    def usage_limit(self, seconds: int, now: int) -> Fail: ...

    def overflow(self) -> Fail: ...
