"""Calling an agent of this home on its control socket."""

from collections.abc import Mapping
from typing import Any

from culture.cli.connection.work_tables import in_agents_shell
from culture.cli.daemons.selection import files_of_agent
from culture.ipc import NotRunning, client


def call(
    nick: str,
    command: str,
    arguments: Mapping[str, object] | None = None,
    timeout: float = client.DEFAULT_TIMEOUT,
) -> Any:
    """The command's result. Raises `NotRunning`, or `ControlError` with the reason."""
    # A socket is named by the nick alone, so another home's agent may be listening on it.
    # An agent's shell need not know its home.
    if not in_agents_shell() and files_of_agent(nick).pid() is None:
        raise NotRunning(f"{nick} is not running")
    return client.call(nick, command, arguments, timeout)
