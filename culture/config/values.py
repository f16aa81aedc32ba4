"""
The kinds of value that a config file holds.

A field's type hint says how its text is read. ``Annotated`` adds steps: each is called with the
value so far, and returns it, perhaps tidied, or raises `ValueError` to say what it must be.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from difflib import get_close_matches
from enum import Enum, auto
from ipaddress import ip_network
from typing import Annotated, Any
from urllib.parse import urlsplit

from culture.protocol.names import MAX_CHANNEL_BYTES, is_channel

# The metadata of a field that the loader works out, and that no file may set.
DERIVED = {"derived": True}

_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")


class Mark(Enum):
    PROSE = auto()  # Free text, in which " #12" is more likely a word than a comment.
    WORDS = auto()  # A list that may be typed as one line, with commas or spaces.
    MAY_BE_OFF = auto()  # `off` reads as None.


def is_off(text: str) -> bool:
    return text.strip().lower() in ("off", "false", "no", "never", "none")


def boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError("must be true or false")
    return text.lower() in _TRUE


def integer(text: str) -> int:
    if not re.fullmatch(r"[-+]?\d(_?\d){0,17}(\.0+)?", text):
        raise ValueError("must be a whole number in plain digits, such as 1500")
    whole, _, zeros = text.partition(".")
    if len(zeros) == 3:
        raise ValueError(f"could be {whole} or {whole}000; write it without the point")
    return int(whole)


def number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("must be a number with no unit, such as 1500 or 2.5")
    return value


def time_of_day(text: str) -> time:
    match = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?|24:00", text)
    if match is None:
        raise ValueError("must be a 24-hour time, such as 23:00 or 8:30")
    hour, minute, second = map(int, match.groups("0"))
    return time(hour, minute, second)


def one_of(choices: tuple[Any, ...], text: str) -> Any:
    by_text = {str(choice).lower(): choice for choice in choices}
    if text.lower() in by_text:
        return by_text[text.lower()]
    near = get_close_matches(text.lower(), by_text, n=1)
    guess = f" (did you mean {near[0]}?)" if near else ""
    raise ValueError(f"must be one of {', '.join(by_text)}{guess}")


@dataclass(frozen=True)
class Between:
    least: float
    most: float = 10**12

    def __call__(self, value: float) -> float:
        if value < self.least:
            raise ValueError(f"must be at least {self.least}")
        if value > self.most:
            raise ValueError(f"must be at most {self.most}")
        return value


def matching(pattern: str, description: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"must be {description}")
        return text.strip()

    return check


def channel(text: str) -> str:
    name = "#" + text.strip().removeprefix("#")
    if not is_channel(name):
        raise ValueError(
            f'must be a channel such as "#ops": no spaces or commas, {MAX_CHANNEL_BYTES} bytes '
            "at most"
        )
    return name


def http_url(text: str) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", text):
        raise ValueError("must be a URL that starts with https:// or http://")
    return text


def web_origin(text: str) -> str:
    origin = text.strip().rstrip("/").lower()
    if not re.fullmatch(r"https?://([a-z0-9_.-]{1,253}|\[[0-9a-f:.]+\])(:\d+)?", origin):
        raise ValueError("must be an address with no path, such as https://chat.example")
    # A browser leaves out the usual port when it names a page's origin.
    return http_url(origin).removesuffix(":443" if origin.startswith("https") else ":80")


def network(text: str) -> str:
    try:
        ip_network(text.strip(), strict=False)
    except ValueError:
        raise ValueError("must be an IP address, or a network such as 10.0.0.0/24") from None
    return text.strip()


def grpc_address(text: str) -> str:
    try:
        urlsplit(text)
        return word(text)
    except ValueError:
        raise ValueError("must be an address such as http://localhost:4317") from None


def sampler(text: str) -> str:
    name, _, ratio = text.strip().partition(":")
    if name == "parentbased_traceidratio" and re.fullmatch(r"0?\.\d+|0|1(\.0*)?", ratio):
        return text.strip()
    if name in ("parentbased_always_on", "always_off") and not ratio:
        return name
    raise ValueError(
        "must be parentbased_always_on, always_off or parentbased_traceidratio:<0.0 to 1.0>"
    )


server_name = matching(
    r"[A-Za-z][A-Za-z0-9_-]{0,23}", "a letter, then up to 23 letters, digits, '-' or '_'"
)
suffix = matching(
    r"[A-Za-z0-9_][A-Za-z0-9_-]{0,45}", "letters, digits, '-' and '_', with no spaces"
)
host = matching(
    r"[A-Za-z0-9_.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(%[\w.-]+)?",
    "a host name or an IP address, with no port",
)
backend_name = matching(r"[A-Za-z0-9_-]+", "the name of a backend, such as claude or codex")
word = matching(r"\S+", "one word")

Port = Annotated[int, Between(0, 65535)]
Count = Annotated[int, Between(0)]
PositiveCount = Annotated[int, Between(1)]
Amount = Annotated[float, Between(0)]
Seconds = Annotated[float, Between(0, 10**9)]
PositiveSeconds = Annotated[float, Between(0.001, 10**9)]

ServerName = Annotated[str, server_name]
Suffix = Annotated[str, suffix]
Host = Annotated[str, host]
BackendName = Annotated[str, backend_name, str.lower]
Word = Annotated[str, word]
Words = Annotated[tuple[Word, ...], Mark.WORDS]
Channel = Annotated[str, channel]
Channels = Annotated[tuple[Channel, ...], Mark.WORDS]
HttpUrl = Annotated[str, http_url]
WebOrigin = Annotated[str, web_origin]
Networks = Annotated[tuple[Annotated[str, network], ...], Mark.WORDS]
GrpcAddress = Annotated[str, grpc_address]
Sampler = Annotated[str, sampler]
Prose = Annotated[str, Mark.PROSE]
VariableName = Annotated[str, matching(r"[^=\s]+", "a variable's name, with no '=' or spaces")]
