"""What a client sends, as lines that the server will take."""

from collections.abc import Mapping
from dataclasses import dataclass
from secrets import token_urlsafe

from culture.client.errors import Refused
from culture.protocol.extensions import CONCAT, KEY, MULTILINE
from culture.protocol.framing import MAX_CLIENT_TAG_BYTES, STANDARD_LINE_BYTES
from culture.protocol.message import Message, UnsendableMessage
from culture.protocol.names import is_channel, is_nick
from culture.protocol.splitting import SAFE_LINE_BYTES, as_text, split_text

# A batch is written in one go, so no two of ours are ever open together.
_REFERENCE = "m"


@dataclass(frozen=True)
class MessageLimits:
    max_bytes: int = SAFE_LINE_BYTES
    max_lines: int = 1

    @classmethod
    def offered(cls, value: str) -> "MessageLimits":
        """Read the value of the multiline capability."""
        pairs = (item.partition("=") for item in value.split(","))
        numbers = {key: int(number) for key, _, number in pairs if number.isdecimal()}
        if "max-bytes" not in numbers:
            return cls()
        return cls(numbers["max-bytes"], numbers.get("max-lines", numbers["max-bytes"]))


def encode(message: Message) -> bytes:
    """The line with its terminator. Raises `UnsendableMessage`."""
    try:
        line = message.encode()
    except UnicodeEncodeError:
        raise UnsendableMessage(f"{message.command} holds text that is not Unicode") from None
    tags, _, rest = line.partition(b" ") if message.tags else (b"", b"", line)
    if len(rest) > STANDARD_LINE_BYTES or len(tags) + len(" ") > MAX_CLIENT_TAG_BYTES:
        raise UnsendableMessage(f"{message.command} is too long for an IRC line")
    return line + b"\r\n"


def whole() -> dict[str, str]:
    """The tags of a message that is complete in itself, and no line of a paste."""
    return {KEY: token_urlsafe(12)}


def checked_channel(name: str) -> str:
    if as_text(name) != name or not is_channel(name):
        raise Refused("INVALID_TARGET", f"{name[:80]!r} is not one channel, such as #general")
    return name


def checked_target(name: str) -> str:
    if name.startswith("#"):
        return checked_channel(name)
    if not is_nick(name):
        raise Refused("INVALID_TARGET", f"{name[:80]!r} is not one #channel or one nick")
    return name


def speech(
    command: str, target: str, text: str, tags: Mapping[str, str], limits: MessageLimits
) -> list[Message]:
    """One line, or a multiline batch. Raises `Refused` for what the server would refuse."""
    checked_target(target)
    text = as_text(text)
    if not text.strip("\n"):
        raise Refused("412", "there is no text to send")
    if (size := len(text.encode())) > limits.max_bytes:
        raise Refused(
            "MULTILINE_MAX_BYTES", f"the text is {size} bytes; the limit is {limits.max_bytes}"
        )
    pieces = list(split_text(text))
    if len(pieces) > limits.max_lines:
        raise Refused(
            "MULTILINE_MAX_LINES",
            f"the text is {len(pieces)} lines; the limit is {limits.max_lines}",
        )
    if len(pieces) == 1:
        return [Message(command, (target, text), tags)]
    member = {"batch": _REFERENCE}
    continuation = member | {CONCAT: ""}
    return [
        Message("BATCH", (f"+{_REFERENCE}", MULTILINE, target), tags),
        *(
            Message(command, (target, piece.text), continuation if piece.continues else member)
            for piece in pieces
        ),
        Message("BATCH", (f"-{_REFERENCE}",)),
    ]
