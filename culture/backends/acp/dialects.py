"""Which program a command starts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.gemini import Gemini
from culture.backends.acp.opencode import OpenCode
from culture.backends.common.commands import command_option

_LAUNCHERS = frozenset({"bun", "bunx", "env", "nice", "node", "npx", "pnpm"})


def acp_command(options: Mapping[str, object]) -> list[str]:
    return command_option(options, "acp_command", ["opencode", "acp"])


def dialect_of(command: Sequence[str]) -> Dialect:
    names = [Path(word).name for word in command]
    for name in names if names[0] in _LAUNCHERS else names[:1]:
        if re.fullmatch(r"opencode(-ai)?(@.+|\.exe)?", name) and "acp" in command:
            return OpenCode()
        if re.fullmatch(r"gemini(-cli)?(@.+|\.js)?", name):
            return Gemini()
    return Dialect()
