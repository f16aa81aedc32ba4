"""One IRC line, parsed or about to be sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from culture.protocol.tags import format_tags, parse_tags


class MalformedLine(Exception):
    """The peer's fault: what it sent is not an IRC message."""


class UnsendableMessage(ValueError):
    """Our fault: this message would be read as something else."""


@dataclass(slots=True)
class Message:
    """Never changed once it is made. It is not frozen, as that makes it six times as dear."""

    command: str
    params: tuple[str, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    # The last parameter is text, and gets its colon even when it is one word.
    trailing: bool = field(default=False, compare=False)

    @property
    def nick(self) -> str:
        """The nick in the source, or the server's name."""
        return nick_in(self.source)

    @classmethod
    def parse(cls, line: str) -> "Message":
        """Read a line that has no terminator."""
        if _breaks(line):
            raise MalformedLine("a line may not hold NUL, CR or LF")
        tags: dict[str, str] = {}
        source = ""
        if line.startswith("@"):
            block, _, line = line[1:].partition(" ")
            tags = parse_tags(block)
        line = line.lstrip(" ")
        if line.startswith(":"):
            source, _, line = line[1:].partition(" ")
        middle, colon, trailing = line.partition(" :")
        words = list(filter(None, middle.split(" ")))
        if not words:
            raise MalformedLine("the line has no command")
        if colon:
            words.append(trailing)
        return cls(words[0].upper(), tuple(words[1:]), tags, source)

    def encode(self) -> bytes:
        """The line, without its terminator. No parameter can leak into another, or a new line."""
        line = f":{self.source} {self.command}" if self.source else self.command
        if self.tags:
            line = f"@{format_tags(self.tags)} {line}"
        for param in self.params[:-1]:
            if not is_word(param):
                raise UnsendableMessage(f"only the last parameter of {self.command} may be text")
            line += f" {param}"
        if self.params:
            last = self.params[-1]
            # Simple clients find a message's text by its colon.
            text = self.trailing or self.command in ("PRIVMSG", "NOTICE") or not is_word(last)
            line += f" :{last}" if text else f" {last}"
        if _breaks(line):
            raise UnsendableMessage(f"{self.command} holds NUL, CR or LF")
        return line.encode()


def nick_in(source: str) -> str:
    """The first part of ``nick[!user][@host]``."""
    return source.partition("!")[0].partition("@")[0]


def _breaks(line: str) -> bool:
    return "\n" in line or "\r" in line or "\0" in line


def is_word(text: str) -> bool:
    """Whether ``text`` can be a parameter other than the last."""
    return bool(text) and " " not in text and text[0] != ":"
