"""Saying what is wrong with the program, where it or its SDK does not."""

import re
from collections.abc import Sequence
from typing import Any

import claude_agent_sdk as sdk

from culture.backends.claude.program import login_cure
from culture.contracts.interfaces import BackendError

# An older program would attach the files that a prompt names with "@".
OLDEST_VERSION = (2, 1, 248)


def explain(error: Exception, stderr: Sequence[str]) -> str:
    """The SDK's own errors say only to look at stderr."""
    code = error.exit_code if type(error) is sdk.ProcessError else None
    if code is None:
        fate = str(error)
    elif code < 0:
        fate = f"claude was killed by signal {-code}"
    else:
        fate = f"claude exited with status {code}"
    return f"{fate}: " + "\n".join(stderr) if stderr else fate


def with_login_cure(error: str, command: Sequence[str]) -> str:
    """The program's own advice works only in its terminal."""
    return error.replace("Please run /login", login_cure(command))


def require_recent(info: dict[str, Any]) -> None:
    version = str(info.get("claude_code_version", "of unknown version"))
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_VERSION:
        raise BackendError(f"Claude Code {version} is too old; update it, or drop claude_command")
