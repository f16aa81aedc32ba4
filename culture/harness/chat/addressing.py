"""Whether a line is meant for this agent, and whether it is a command to its daemon."""

import re
from typing import NamedTuple

_FENCED_CODE = re.compile(r"```.*?```", re.DOTALL)
_FORMATTING = re.compile(r"[\x02\x0f\x11\x16\x1d\x1e\x1f]|\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?")
_COMMAND = r"!(?P<word>[a-z]+)[.!]*(?:\s+(?P<argument>.*))?"
_FLAGS = re.IGNORECASE | re.ASCII | re.DOTALL


class Command(NamedTuple):
    """A ``!word``, and what follows it."""

    word: str
    argument: str = ""


class Addressing:
    """Recognises the ways in which a line names this agent, or another."""

    def __init__(self, server: str, nick: str, suffix: str) -> None:
        full, short = re.escape(nick), re.escape(suffix)
        # Not part of a longer nick, an e-mail address, a file name or an npm scope.
        at = rf"(?<![\w@/.])@(?:{full}|{short})(?!\w|[-./]\w)"
        leading = rf"{full}[:,](?=\s|$)"
        self._mention = re.compile(rf"{at}|^\s*{leading}", _FLAGS)
        self._addressed_command = re.compile(rf"(?:{at}[:,]?|{leading})\s*{_COMMAND}", _FLAGS)
        self._bare_command = re.compile(_COMMAND, _FLAGS)
        self._name_alone = re.compile(rf"{at},?|{leading}", _FLAGS)
        anyone = rf"(?:@[\w-]+[,:]?|{re.escape(server)}-[\w-]+[:,]) +"
        # A decorator with a comment after it is code, and so is a line that ends in { or ;.
        self._to_anyone = re.compile(rf"{anyone}[^\s#](?!.*[{{;]$)", _FLAGS)
        self._command_to_anyone = re.compile(rf"{anyone}{_COMMAND}", _FLAGS)

    def mentions_me(self, text: str) -> bool:
        return bool(self._mention.search(_FENCED_CODE.sub(" ", _FORMATTING.sub("", text))))

    def opens_with_a_name(self, text: str) -> bool:
        return bool(self._to_anyone.match(text))

    def commands_another(self, text: str) -> bool:
        return bool(self._command_to_anyone.fullmatch(text.strip()))

    def promises_more(self, text: str) -> bool:
        """Whether a line reads like the lead-in to a paste."""
        text = text.strip()
        return text.endswith(":") or "```" in text or bool(self._name_alone.fullmatch(text))

    def command(self, text: str, direct: bool) -> Command | None:
        text = text.strip()
        match = self._addressed_command.fullmatch(text)
        if direct and not match:
            match = self._bare_command.fullmatch(text)
        return Command(match["word"].lower(), match["argument"] or "") if match else None


def spoken(text: str) -> str | None:
    """What a line says to a reader: None for a CTCP query, which is for a program."""
    if not text.startswith("\x01"):
        return text
    verb, _, action = text.strip("\x01").partition(" ")
    return f"* {action}" if verb == "ACTION" else None
