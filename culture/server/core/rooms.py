"""A room: a channel's owner, purpose, instructions and tags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from culture.protocol.extensions import STRANGER
from culture.protocol.rooms import (
    MAX_INSTRUCTIONS_BYTES,
    MAX_TAGS_BYTES,
    MAX_VALUE_BYTES,
    tags_in,
)
from culture.protocol.splitting import split_text
from culture.protocol.tags import format_tags, parse_tags
from culture.server.core.features import whole_number

DEFAULTS = {"purpose": "", "tags": "", "persistent": "true", "agent_limit": "", "instructions": ""}
# An agent acts on these, so it is told who wrote them.
_SIGNED = ("purpose", "tags", "instructions")


class State(StrEnum):
    OPEN = "open"
    ARCHIVED = "archived"
    VACATED = "vacated"  # The name that an archived room had.


@dataclass
class Room:
    values: dict[str, str] = field(default_factory=dict)
    writers: dict[str, str] = field(default_factory=dict)
    version: int = 0  # The highest of any change to this name that the server has seen.

    @property
    def name(self) -> str:
        return self.values["name"]

    @property
    def state(self) -> str:
        return self.values.get("state", State.VACATED)

    @property
    def tags(self) -> list[str]:
        return tags_in(self.values["tags"])

    def shown(self) -> dict[str, str]:
        """What ROOMMETA tells."""
        shown = {key: self.values[key] for key in ("room_id", "creator", "owner", *DEFAULTS)}
        shown["archived"] = str(self.state == State.ARCHIVED).lower()
        return shown | {f"{key}_by": self.writers[key] for key in _SIGNED if self.values[key]}

    def instructions_with(self, line: str, writer: str) -> str:
        """Raises `ValueError`. Agents take the whole for the word of its last writer."""
        earlier = self.values["instructions"]
        if earlier and self.writers["instructions"] != writer:
            raise ValueError("Someone else wrote the instructions; set all of them anew")
        return checked("instructions", f"{earlier}\n{line}".lstrip("\n"))

    def invitation(self, requestor: str) -> str:
        told = {key: self.values[key].replace("\n", " ") for key in _SIGNED}
        # Only the last value may hold the separator.
        told["purpose"] = told["purpose"].replace(";", ",")
        return ";".join(f"{key}={value}" for key, value in {"requestor": requestor, **told}.items())


def writer_of(nick: str, tags: Mapping[str, str]) -> str:
    return f"{nick} {format_tags(tags)}".rstrip()


def unvouched(writer: str) -> str:
    """The writer, tagged as a stranger unless it had an account."""
    nick, _, block = writer.partition(" ")
    tags = parse_tags(block)
    return writer if "account" in tags else f"{nick} {format_tags({**tags, STRANGER: ''})}"


def read_settings(text: str) -> Mapping[str, str]:
    """``key=value;...``, where instructions come last and run to the end. Raises `ValueError`."""
    values = {}
    while text.strip():
        item, _, rest = text.partition(";")
        key, equals, value = item.partition("=")
        if item.strip() and not equals:
            raise ValueError(f"Expected key=value, not {item.strip()}")
        key = key.strip().lower()
        if key == "instructions":
            value, rest = text.partition("=")[2], ""
        if equals:
            values[key] = checked(key, value.strip())
        text = rest
    return values


def checked(key: str, value: str) -> str:
    """The value as it is kept. Raises `ValueError`."""
    match key:
        case "purpose":
            return _within(MAX_VALUE_BYTES, "A purpose", value)
        case "instructions":
            lines = "\n".join(piece.text for piece in split_text(value, MAX_VALUE_BYTES))
            return _within(MAX_INSTRUCTIONS_BYTES, "A room's instructions", lines)
        case "tags":
            return _within(MAX_TAGS_BYTES, "A list of tags", ",".join(tags_in(value)))
        case "persistent":
            if value.lower() not in ("true", "false"):
                raise ValueError("persistent is true or false")
            return value.lower()
        case "agent_limit":
            if value and whole_number(value) is None:
                raise ValueError("agent_limit is a whole number, or empty for no limit")
            return value
    raise ValueError(f"{key} cannot be set here; these can: {', '.join(DEFAULTS)}")


def _within(most: int, what: str, value: str) -> str:
    if len(value.encode()) > most:
        raise ValueError(f"{what} may have {most} bytes at most")
    return value
