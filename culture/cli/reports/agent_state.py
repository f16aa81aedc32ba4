"""What an agent is doing: in its daemon's own words, or else by the server's roster."""

from datetime import date

from culture.cli.connection.work_tables import Row, approval_of, approvals_in
from culture.cli.daemons.keeper import keeper_facts
from culture.cli.daemons.selection import files_of_agent
from culture.config.agent import AgentConfig
from culture.config.problems import ConfigError
from culture.ipc import ControlError
from culture.ipc.client import call

__all__ = ["TROUBLE", "Row", "agent_row", "remote_row", "roster_facts", "shown_state"]

TROUBLE = ("broken", "misconfigured", "unresponsive", "disconnected", "crashed")


def _blank_row(nick: str) -> Row:
    row: Row = {"nick": nick, "state": "stopped", "pid": None, "connected": False}
    row |= {"problem": None, "backend": None, "model": None, "channels": [], "tags": []}
    row |= {"icon": None, "directory": None, "config_error": None, "log": None}
    return row | {"reason": None, "cure": None, "approvals": [], "local": False}


def agent_row(nick: str, config: AgentConfig | ConfigError | None) -> Row:
    files = files_of_agent(nick)
    row = _blank_row(nick) | {"local": True, "pid": files.pid(), "log": str(files.log)}
    row |= keeper_facts(files)
    if row["crashed"]:
        row["state"] = "crashed"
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
            row["approvals"] = approvals_in(row)
        except ControlError as error:
            row |= {"state": "unresponsive", "problem": str(error)}
    return row


def roster_facts(agent: Row) -> Row:
    """What the server knows of an agent even when it is dead, from its row of ``AGENTS``."""
    today = date.today().isoformat()
    facts = {key: agent[key] for key in ("server", "last_seen", "open")}
    facts["unread"] = agent.get("unread", 0)
    if spent := {each["day"]: each["spent"] for each in agent["days"]}.get(today):
        facts["today"] = spent
    return facts | {"last_status": (agent["status"] or {}).get("summary")}


def remote_row(agent: Row, approvals: list[Row]) -> Row:
    """An agent that is not of this machine. Its last status holds only while it is online."""
    status = agent["status"] or {}
    row = _blank_row(agent["agent"]) | roster_facts(agent) | {"state": "offline"}
    row |= {key: status.get(key) or None for key in ("backend", "model")}
    if agent["online"]:
        row |= {"state": status.get("activity", "online"), "connected": True}
        row |= {key: status.get(key) or None for key in ("problem", "reason", "cure", "summary")}
        row["queued"] = status.get("queued", 0)
        own = (each for each in approvals if each["agent"] == agent["agent"])
        row["approvals"] = [approval_of(each, agent) for each in own]
    return row


def shown_state(row: Row) -> str:
    cut_off = row["pid"] and not row["connected"] and row["state"] not in ("starting", *TROUBLE)
    return "disconnected" if cut_off else str(row["state"])
