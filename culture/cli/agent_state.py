"""What an agent is doing, in its daemon's own words."""

from typing import Any

from culture.cli.choosing import files_of
from culture.config.agent import AgentConfig
from culture.config.problems import ConfigError
from culture.ipc import ControlError
from culture.ipc.client import call

Row = dict[str, Any]

TROUBLE = ("broken", "misconfigured", "unresponsive", "disconnected")


def agent_row(nick: str, config: AgentConfig | ConfigError | None) -> Row:
    files = files_of(nick)
    row: Row = {"nick": nick, "state": "stopped", "pid": files.pid(), "connected": False}
    row |= {"problem": None, "backend": None, "model": None, "channels": [], "tags": []}
    row |= {"icon": None, "directory": None, "config_error": None, "log": str(files.log)}
    if isinstance(config, ConfigError):
        row |= {"state": "misconfigured", "config_error": str(config)}
    elif config:
        for key in ("nick", "backend", "model", "channels", "tags", "icon"):
            row[key] = getattr(config, key)
        row["directory"] = str(config.directory)
        if config.archived:
            row["state"] = "archived"
    if row["pid"] is not None:
        try:
            row |= call(nick, "status", timeout=5)
        except ControlError as error:
            row |= {"state": "unresponsive", "problem": str(error)}
    return row


def shown_state(row: Row) -> str:
    cut_off = row["pid"] and not row["connected"] and row["state"] not in ("starting", *TROUBLE)
    return "disconnected" if cut_off else str(row["state"])
