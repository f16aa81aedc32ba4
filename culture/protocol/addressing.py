"""Which agent a line is meant for, and whether it is a command to that agent's daemon."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A client without multiline sends a paste at once, or a line every 2 to 2.2 seconds.
PASTE_GAP_SECONDS = 2.6

_FENCED_CODE = re.compile(r"```.*?```", re.DOTALL)
_FORMATTING = re.compile(
    r"[\x02\x0f\x11\x16\x1d\x1e\x1f]|\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?|\x04[0-9A-Fa-f]{6}"
)
# What keyboards put in place of a space, a colon or an @. Characters of no width are left in,
# since bots and bridges put one inside a name so that it wakes nobody.
_LOOKALIKES = str.maketrans("\u00a0\u202f\u3000\uff1a\uff0c\uff20", "   :,@")
# How a bridge says who spoke: <carol>, [carol], (carol) or [slack] <carol>.
_RELAYED = r"(?:(?:<[^<>\n]{1,64}>|\[[^\[\]\n]{1,64}\]|\([^()\n]{1,64}\)):? ){0,2}"
# A client completes several nicks as "spark-a, spark-b: ".
_OTHER_NICKS = r"(?:\w++-[\w-]++[:,] +){0,8}?"
_COMMAND = r"!(?P<word>[a-z]+)[.!]*(?:\s+(?P<argument>.*))?"
_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL
_ANY_NAME = r"(?P<name>\w++(?:-++\w++)*+)"
# Words that follow an @ at the start of a line in documentation, style sheets and scripts.
_KEYWORDS = frozenset(
    (
        *("param", "return", "returns", "throws", "see", "author", "since", "deprecated", "type"),
        *("brief", "example", "import", "include", "media", "use", "apply", "echo", "interface"),
    )
)


def _at(name: str) -> str:
    """Not part of a longer nick, an e-mail address, a file name or an npm scope."""
    return rf"(?<![\w@/.])@(?:{name})(?!\w|[-./]\w)"


def _leading(nick: str) -> str:
    return rf"{nick}[:,](?=\s|$)"


_AT_ANYONE = re.compile(_at(_ANY_NAME), _FLAGS)
_RELAY_NOTE = re.compile(rf"\A{_RELAYED}")
_LEADING_ANYONE = re.compile(rf"\s*{_RELAYED}{_leading(_ANY_NAME)}", _FLAGS)
_PUNCTUATED_START = re.compile(r"(?:\[thread:\S++)?[\0- ]*+(?:[<\[(]|[^\s:,]++[:,])")
# A decorator with a comment after it is code, and so is a line that ends in { or ;.
_THEN_PROSE = r"[^\s#](?!.*[{;]$)"
_OPENING = re.compile(rf"(?:@|(?=[\w-]+[:,])){_ANY_NAME}[,:]? +{_THEN_PROSE}", _FLAGS)
_ANY_COMMAND = re.compile(rf"(?P<to>@[\w-]+[,:]?\s*|[\w-]+[:,]\s+)?{_COMMAND}", _FLAGS)


class Name(NamedTuple):
    """A name in a line. After an @ it may be short; before a colon, only a full nick counts."""

    text: str
    may_be_short: bool


class Command(NamedTuple):
    """A ``!word``, and what follows it."""

    word: str
    argument: str = ""


class Addressing:
    """Recognises the ways in which a line names this agent, or another."""

    def __init__(self, server: str, nick: str, suffix: str) -> None:
        full, short = re.escape(nick), re.escape(suffix)
        at, leading = _at(f"{full}|{short}"), _leading(full)
        self._mention = re.compile(rf"{at}|^\s*{_RELAYED}{_OTHER_NICKS}{leading}", _FLAGS)
        self._addressed_command = re.compile(rf"(?:{at}[:,]?|{leading})\s*{_COMMAND}", _FLAGS)
        self._bare_command = re.compile(_COMMAND, _FLAGS)
        self._name_alone = re.compile(rf"{at},?|{leading}", _FLAGS)
        anyone = rf"(?:@[\w-]+[,:]?|{re.escape(server)}-[\w-]+[:,]) +"
        self._to_anyone = re.compile(anyone + _THEN_PROSE, _FLAGS)
        self._command_to_anyone = re.compile(rf"{anyone}{_COMMAND}", _FLAGS)

    def mentions_me(self, text: str) -> bool:
        return bool(self._mention.search(_prose(text)))

    def opens_with_a_name(self, text: str) -> bool:
        return bool(self._to_anyone.match(_plain(text)))

    def commands_another(self, text: str) -> bool:
        return bool(self._command_to_anyone.fullmatch(_plain(text).strip()))

    def promises_more(self, text: str) -> bool:
        """Whether a line reads like the lead-in to a paste."""
        text = _plain(text).strip()
        return text.endswith(":") or "```" in text or bool(self._name_alone.fullmatch(text))

    def command(self, text: str, direct: bool, relayed: bool = False) -> Command | None:
        """With ``relayed``, the line may begin with a bridge's note of who spoke."""
        name, mark, rest = text.partition("!")
        text = (_plain(name) + mark + _FORMATTING.sub("", rest)).strip()
        if relayed:
            text = _RELAY_NOTE.sub("", text, count=1)
        match = self._addressed_command.fullmatch(text)
        if direct and not match:
            match = self._bare_command.fullmatch(text)
        return Command(match["word"].lower(), match["argument"] or "") if match else None


def may_name_someone(text: str) -> bool:
    """A quick test that every line with a mention passes, and most other lines do not."""
    return "@" in text or _PUNCTUATED_START.match(text) is not None


def is_relayed(text: str) -> bool:
    """Whether a line begins as a bridge's does, with a note of who spoke."""
    text = _plain(text)
    return _RELAY_NOTE.sub("", text, count=1) != text


def names_in(text: str) -> Iterator[Name]:
    """Each name that would be a mention, if an agent had it."""
    text = _prose(text)
    if leading := _LEADING_ANYONE.match(text):
        yield Name(leading["name"], may_be_short=False)
    for match in _AT_ANYONE.finditer(text):
        yield Name(match["name"], may_be_short=True)


def opening_name(text: str) -> Name | None:
    """The name that a line begins with, if it reads as words to someone and not as code."""
    match = _OPENING.match(_FORMATTING.sub("", text.partition("\n")[0]).rstrip())
    if match is None or match["name"].lower() in _KEYWORDS:
        return None
    return Name(match["name"], may_be_short=match[0].startswith("@"))


def is_command(text: str, direct: bool) -> bool:
    """Whether a line is a command to the agent that it is sent to, or that it begins by naming."""
    match = _ANY_COMMAND.fullmatch(_plain(text).strip())
    return bool(match and (direct or match["to"]))


def _prose(text: str) -> str:
    return _FENCED_CODE.sub(" ", _plain(text))


def _plain(text: str) -> str:
    text = _FORMATTING.sub("", text)
    return text if text.isascii() else text.translate(_LOOKALIKES)


def spoken(text: str) -> str | None:
    """What a line says to a reader: None for a CTCP query, which is for a program."""
    if not text.startswith("\x01"):
        return text
    verb, _, action = text.strip("\x01").partition(" ")
    return f"* {action}" if verb == "ACTION" else None
