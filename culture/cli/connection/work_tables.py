"""Asking the server about the agents' work, as the user. Twisted is imported only to do so."""

import os
from collections.abc import Awaitable, Callable
from time import time
from typing import TYPE_CHECKING, Any, TypeVar

from culture.cli.account.login import read_login
from culture.cli.errors import CommandError, TablesUnavailable
from culture.config.home import Home
from culture.config.loading import find_suffix
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.harness.wording import clip, duration, unmasked
from culture.ipc import SESSION_VARIABLE
from culture.protocol.names import fold, full_nick
from culture.protocol.work import Kind

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

T = TypeVar("T")
Row = dict[str, Any]

# How much of an action is shown in a list of many things.
ACTION_CHARACTERS = 300


def in_agents_shell() -> bool:
    return bool(os.environ.get("CULTURE_NICK") or os.environ.get(SESSION_VARIABLE))


def ask_server(
    machine: MachineConfig, job: Callable[["WorkConnection"], Awaitable[T]], patience: float
) -> T:
    """Run ``job``. Raises `TablesUnavailable`, also after ``patience`` seconds of silence."""
    if in_agents_shell():
        raise TablesUnavailable("an agent's shell may not use your login")
    try:
        login = read_login(Home.locate().login, machine.server)
    except (CommandError, OSError) as error:
        raise TablesUnavailable(str(error)) from None
    from culture.cli.connection.work_connection import connect_and_run

    try:
        return connect_and_run(machine, login, job, patience)
    except ConfigError as error:
        raise TablesUnavailable(str(error)) from None


def find_in_roster(roster: dict[str, Row], machine: MachineConfig, name: str) -> Row | None:
    """The roster's row for a suffix on this server, a nick on any, or a suffix that one has."""
    agent = roster.get(fold(full_nick(machine.server.name, name))) or roster.get(fold(name))
    # An agent of this machine keeps its name, even before it has an account.
    if agent or find_suffix(machine, name):
        return agent
    found = [row for nick, row in roster.items() if nick == fold(f"{row['server']}-{name}")]
    if len(found) > 1:
        nicks = " or ".join(sorted(row["agent"] for row in found))
        raise CommandError(f"{name} could be {nicks}; give the whole nick")
    return found[0] if found else None


def unread_in_words(count: int) -> str:
    return f"{count} unread message{'s wait' if count != 1 else ' waits'} for it"


def last_seen(agent: Row) -> str:
    if not agent["last_seen"]:
        return "never seen"
    return f"last seen {duration(max(0, time() - agent['last_seen']))} ago"


def entry_of(row: Row) -> Row:
    """A row of ``REQUESTS``, with the keys that a daemon gives a request."""
    return {
        "id": row["number"],
        "kind": row["kind"] if row["readable"] else None,
        "author": row["asker"],
        "on_behalf_of": None,
        "target": row["target"],
        "state": row["state"],
        "reason": row["detail"] or row["reason"].replace("_", " "),
        "text": clip(row["text"], 80) if row["text"] else None,
    }


def approval_of(row: Row, agent: Row) -> Row:
    """Rows of ``APPROVALS`` and ``AGENTS``, with the keys that `approvals_in` gives."""
    return {"id": row["id"], "request": row["number"], "action": row["action"]} | {
        "cut": row["characters"] > len(row["action"] or ""),
        "yours": "approve" in row["may"],
        "poll_of": row["target"] if row.get("kind") == Kind.POLL else None,
        "behind": (agent["status"] or {}).get("queued", 0),
    }


def approvals_in(status: Row) -> list[Row]:
    """A daemon's approvals, each with the channel if it is for a poll, and what it holds up."""
    current = status.get("current") or {}
    polls = {current["id"]: current["target"]} if current.get("kind") == Kind.POLL else {}
    return [
        each | {"poll_of": polls.get(each["request"]), "behind": status.get("queued", 0)}
        for each in status["approvals"]
    ]


def approval_lines(nick: str, approval: Row, most: int | None = None) -> list[str]:
    """The command that approves it is given only beside the whole of the action."""
    action = unmasked(approval["action"] or "")
    request = f", for request {approval['request']}" if approval["request"] else ""
    if approval["poll_of"]:
        request = f", for a poll of {approval['poll_of']}"
    if behind := approval["behind"]:
        request += f" ({behind} request{'s wait' if behind != 1 else ' waits'} behind it)"
    lines = [f"{nick} waits for approval {approval['id']}{request}:"]
    lines += [f"  | {line}" for line in action[:most].splitlines()]
    if not action or not approval.get("yours", True):
        return [*lines, "  One of its owners must answer."]
    if approval.get("cut"):
        return [*lines, f"  That is only its start. To read it all, send {nick} !status in a DM."]
    if most and len(action) > most:
        return [*lines, f"  That is only its start. To read it all: culture agent approve {nick}"]
    return [*lines, f"  culture agent approve {nick} {approval['id']}   (or deny, or always)"]
