"""Saying what is wrong with the program, where it or its SDK does not."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import claude_agent_sdk as sdk

from culture.backends.claude.program import login_cure
from culture.backends.common.failures import LOGIN_CURE
from culture.contracts.events import TurnEnd
from culture.contracts.interfaces import BackendError

# An older program would attach the files that a prompt names with "@".
OLDEST_VERSION = (2, 1, 248)
_NO_SUCH_SESSION = re.compile(r"No conversation found with session ID|does not match any session")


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


def has_no_such_session(error: BackendError) -> bool:
    return bool(_NO_SUCH_SESSION.search(str(error)))


def with_login_cure(end: TurnEnd, command: Sequence[str]) -> TurnEnd:
    """The program's own advice works only in its terminal."""
    if end.cure != LOGIN_CURE:
        return end
    error = re.sub(r"Please run /login( · )?", "", end.error).strip(" ·")
    return replace(end, error=error or end.error, cure=login_cure(command))


def require_recent(info: dict[str, Any]) -> None:
    version = str(info.get("claude_code_version", "of unknown version"))
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_VERSION:
        raise BackendError(f"Claude Code {version} is too old; update it, or drop claude_command")
