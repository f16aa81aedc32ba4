"""What ACP leaves to each program. The defaults suit one of which nothing is known."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from culture.backends.acp.tool_calls import tool_change
from culture.backends.common.jsonrpc import Json
from culture.backends.common.program import Invocation, ShortCommand
from culture.contracts.events import TurnEnd, Usage
from culture.contracts.settings import RunnerSettings

TOOL_SERVER_NAME = "culture"


class Dialect:
    """How one ACP program is set up, and what it does beyond the protocol."""

    install_cure = "install it, or correct acp_command"
    login_cure = "log in with the program itself"
    # Whether `prepare` delivers the system prompt. If not, it goes with a prompt.
    takes_system_prompt = False
    # Whether the program has /compact without announcing it.
    compacts = False

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        return None

    async def prepare(
        self, reactor: Any, invocation: Invocation, settings: RunnerSettings, helper: ShortCommand
    ) -> Invocation:
        """Adjust how the program is started."""
        return invocation

    async def stall(self, session_id: str) -> TurnEnd | None:
        """How the running turn should end, if the program is silently waiting out a limit."""
        return None

    async def tokens(self, session_id: str) -> Usage | None:
        """The session's total, if the program has a truer one than it gives over ACP."""
        return None

    def change(self, call: Json, arguments: Json) -> str:
        """What a call would change in files. ``arguments`` are those that it was announced with."""
        return tool_change(call)

    def command_directory(self, call: Json, arguments: Json) -> str | None:
        """Where a command would run, if the model chose the place."""
        return None

    def host_tool(self, call: Json) -> str | None:
        """
        Which tool of our server a permission request is about, if the program vouches for that.

        A title is no proof: the model often writes it.
        """
        return None


def write_private(path: Path, lines: Sequence[str]) -> Path:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
