"""Knowing a command that only reads the session's received files. Codex has no tool for that."""

import re
import shlex

from culture.backends.codex.items import plain_command
from culture.backends.common.received_files import is_own_file
from culture.contracts.settings import RunnerSettings

# Words in which the shell expands nothing and runs nothing.
_PLAIN_WORDS = re.compile(r"""(?:[\w ,./:+@%-]|'[^'\n]*'|"[^"$`\\!\n]*")*""")
# What may stand before the files. Other options could write, run a program, or name another file.
_READERS = {
    "cat": r"(-n\0)?",
    "nl": r"(-ba\0)?",
    "wc": r"(-[clmw]+\0)*",
    "head": r"(-[nc]\0\d+\0|-[nc]?\d+\0)?",
    "tail": r"(-[nc]\0\+?\d+\0|-[nc]?\d+\0)?",
    "sed": r"-n\0\d+(,(\d+|\$))?p\0",
    "grep": r"(-[EFcinovw]+\0|-[ABCm]\0?\d+\0)*[^-\0][^\0]*\0",
    "rg": r"(-[FSNcinovw]+\0|-[ABCm]\0?\d+\0)*[^-\0][^\0]*\0",
}


def only_reads_own_files(settings: RunnerSettings, command: str) -> bool:
    """``command`` is as Codex would run it, with its shell."""
    script = plain_command(command)
    if not _PLAIN_WORDS.fullmatch(script):
        return False
    program, *arguments = shlex.split(script) or [""]
    if program not in _READERS:
        return False
    count = len(arguments)
    while count and is_own_file(settings, arguments[count - 1]):
        count -= 1
    options = "".join(f"{word}\0" for word in arguments[:count])
    return count < len(arguments) and bool(re.fullmatch(_READERS[program], options))
