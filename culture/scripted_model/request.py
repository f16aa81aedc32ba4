"""A request to a model, the same whichever provider's format it came in."""

import json
from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class Message:
    role: Role
    text: str


@dataclass(frozen=True)
class Picture:
    """An image that the model is shown."""

    type: str
    data: bytes = field(repr=False)

    @classmethod
    def from_url(cls, url: str) -> "Picture":
        """``url`` is a ``data:`` URL in base64."""
        type, _, encoded = url.removeprefix("data:").partition(";base64,")
        return cls(type, b64decode(encoded))


@dataclass(frozen=True)
class ModelRequest:
    api: str
    model: str
    messages: tuple[Message, ...]
    # As the program spells them. One in a namespace is "namespace/name".
    tools: tuple[str, ...]
    body: Json = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Those of the whole conversation, from the user and from tools, in their order.
    images: tuple[Picture, ...] = ()

    @property
    def system(self) -> str:
        return "\n".join(m.text for m in self.messages if m.role == "system")

    @property
    def prompt(self) -> str:
        """The last thing that the user said."""
        return next((m.text for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def results(self) -> tuple[str, ...]:
        """The output of each tool called since `prompt`."""
        results: list[str] = []
        for message in self.messages:
            if message.role == "user":
                results.clear()
            elif message.role == "tool":
                results.append(message.text)
        return tuple(results)

    @property
    def text(self) -> str:
        """All that the model is told, but for the tools' descriptions."""
        return "\n".join(message.text for message in self.messages)

    def offered(self, name: str) -> str | None:
        """The program's spelling of a tool, which may have a server's name before it."""
        if name in self.tools:
            return name
        endings = tuple(separator + name for separator in "_-./")
        return next((tool for tool in self.tools if tool.endswith(endings)), None)


def said(role: Role, text: str) -> list[Message]:
    """A message, unless it is empty. Programs slip notes of their own in as the user's."""
    is_note = text.startswith("<system-reminder>") and text.rstrip().endswith("</system-reminder>")
    is_note = is_note or text == "Tool loaded."  # Claude's, after it has looked up a tool.
    return [Message("system" if is_note else role, text)] if text else []


def parts_of(value: object) -> Iterator[Json]:
    """Every object in a piece of JSON, at any depth, in the order in which they are written."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from parts_of(each)


def text_of(content: object) -> str:
    """The text of a string, or of a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    if isinstance(content, dict):
        return json.dumps(content, ensure_ascii=False)
    return str(content or "")
