"""What ACP leaves to each program. The defaults suit one of which nothing is known."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from culture.backends.acp.tool_calls import tool_change, tool_kind
from culture.backends.common.images import ImageLimits
from culture.backends.common.jsonrpc import Json
from culture.backends.common.program import Invocation, ShortCommand
from culture.contracts.events import Plan, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

TOOL_SERVER_NAME = "culture"


class Dialect:
    """How one ACP program is set up, and what it does beyond the protocol."""

    install_cure = "install it, or correct acp_command"
    login_cure = "log in with the program itself"
    image_limits = ImageLimits()
    # Whether `prepare` delivers the system prompt. If not, it goes with a prompt.
    takes_system_prompt = False
    # Whether the program has /compact without announcing it.
    compacts = False
    # Whether its request for permission may overtake the update that has the call's arguments.
    asks_early = False

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        return None

    def credential(self, environment: Mapping[str, str], model: str = "") -> str:
        """What the program logs in with, for ``model`` or else for any, if that is known."""
        return ""

    def authentication_method(self, offered: list[Json], settings: RunnerSettings) -> str | None:
        """
        The id of the method to try when the program wants ``authenticate``.

        One of several is never guessed: it may open a browser, or replace the user's login.
        """
        methods = [method for method in offered if method.get("type") != "terminal"]
        usable = [
            *(each for each in methods if _has_variables(each, settings.environment)),
            *(each for each in methods if "cached" in each["id"]),
            *(each for each in methods if len(methods) == 1 and each.get("type") != "env_var"),
        ]
        return usable[0]["id"] if usable else None

    async def has_session(self, session_id: str) -> bool | None:
        """False if the program says, outside ACP, that it has not. None if it cannot be asked."""
        return None

    def terminal_command(self, command: Sequence[str], settings: RunnerSettings) -> TerminalCommand:
        """How a person opens ``settings.resume``, given the ``command`` that speaks ACP."""
        raise BackendError("of ACP programs, only OpenCode and Gemini CLI can be attached to")

    async def prepare(
        self,
        reactor: IReactor,
        invocation: Invocation,
        settings: RunnerSettings,
        helper: ShortCommand,
    ) -> Invocation:
        """Adjust how the program is started."""
        return invocation

    async def stall(self, session_id: str) -> TurnEnd | None:
        """How the running turn should end, if the program is silently waiting out a limit."""
        return None

    async def provider_status(self, session_id: str) -> int | None:
        """The HTTP status that failed the last prompt, if the program leaves it out of errors."""
        return None

    async def tokens(self, session_id: str) -> Usage | None:
        """The session's total, if the program has a truer one than it gives over ACP."""
        return None

    def tool_name(self, call: Json) -> str:
        """The name of a call's tool. Never words that the model wrote, as a title often is."""
        return tool_kind(call)

    def plan(self, call: Json) -> Plan | None:
        """The plan that a completed call has set, for a program that sends no ``plan`` update."""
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


def _has_variables(method: Json, environment: Mapping[str, str]) -> bool:
    """Whether a method's variables are set. One that names none may be named for its variable."""
    names = [each["name"] for each in method.get("vars") or () if not each.get("optional")]
    return all(map(environment.get, names or [re.sub(r"\W", "_", method["id"]).upper()]))


def write_private(path: Path, lines: Sequence[str]) -> Path:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path
