"""An agent's chat commands, such as ``!stop``, from a shell: by its socket, or else by DM."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

from culture.cli.chat.channel import add_text_argument, read_text
from culture.cli.connection.work_tables import (
    Row,
    approval_lines,
    approval_of,
    approvals_in,
    ask_server,
    entry_of,
    find_in_roster,
    in_agents_shell,
    last_seen,
    unread_in_words,
)
from culture.cli.daemons.calling import call
from culture.cli.errors import NOT_RUNNING, CommandError, TablesUnavailable
from culture.cli.settings import add_config_option, machine_config
from culture.cli.terminal import harmless
from culture.config.loading import find_suffix
from culture.config.machine import MachineConfig
from culture.harness.requests.digest import entry_line
from culture.ipc import ControlError, NotRunning
from culture.ipc.client import DEFAULT_TIMEOUT
from culture.protocol.extensions import REFUSED
from culture.protocol.names import full_nick
from culture.protocol.work import OPEN_STATES, RETRIABLE

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

# `culture agent stop` ends the daemon, so the twin of !stop has another name.
_CHAT_WORDS = {"cancel": "stop"}
_WHICH_SESSION = "a private '#channel', a DM's nick, or all; by default the open channels"
_ARGUMENTS = {
    "cancel": ("N|all", "which request; by default the one that is running"),
    "retry": ("N", "which request; by default the last that was not done"),
    "undo": ("N", "which request; by default the last that changed files. Again, it redoes"),
    "approve": ("ID", "which approval; needed if several are open, or on another machine"),
    "always": ("ID", "which approval; with none open, the standing ones are listed"),
    "revoke": ("N|all", "which standing approval; `culture agent always AGENT` lists them"),
    "model": ("NAME", "the model for the open channels, or default; without it, the one in use"),
    "compact": ("PLACE", _WHICH_SESSION),
    "clear": ("PLACE", _WHICH_SESSION),
    "deny": ("WORD", "which approval, if several are open; then the reason"),
}
_EXAMPLES = {
    "cancel": "all",
    "approve": "0a1b2",
    "revoke": "2",
    "clear": "ori",
    "steer": "'Leave the tests alone.'",
    "deny": "'Not on main.'",
}
_APPROVING = ("approve", "always")
# Requests outlive their daemon, so these make sense for an agent of this machine that is down.
_ABOUT_REQUESTS = ("queue", "cancel", "retry")
_PATIENCE_SECONDS = 10
# An undo takes snapshots, which can be slow in a large repository.
_SLOW_SECONDS = {"undo": 120.0}


def configure(parser: ArgumentParser) -> None:
    verb = parser.get_default("verb")
    parser.epilog = f"example:\n  {parser.prog} reviewer {_EXAMPLES.get(verb, '')}".rstrip()
    parser.add_argument("agent", metavar="AGENT", help="a suffix, or a nick on any linked server")
    if verb == "steer":
        add_text_argument(parser, "words")
    elif verb in _ARGUMENTS:
        metavar, explanation = _ARGUMENTS[verb]
        parser.add_argument("words", nargs="*", metavar=metavar, help=explanation)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run, words=[])


def _run(arguments: Namespace) -> None:
    verb, machine = arguments.verb, machine_config(arguments)
    if verb in _APPROVING and in_agents_shell():
        raise CommandError("approvals are for people, and CULTURE_NICK says that this is an agent")
    argument = read_text(arguments.words) if verb == "steer" else " ".join(arguments.words)
    argument = (argument or "").strip()
    try:
        result = _through_socket(full_nick(machine.server.name, arguments.agent), verb, argument)
    except NotRunning as absent:
        is_registered = find_suffix(machine, arguments.agent) is not None
        if is_registered and verb not in _ABOUT_REQUESTS:
            raise CommandError(str(absent)) from None
        job = partial(_through_server, machine, arguments.agent, verb, argument)
        try:
            result = ask_server(machine, job, _PATIENCE_SECONDS)
        except TablesUnavailable as error:
            raise CommandError(f"{absent}, and asking the server failed: {error}") from None
    except ControlError as error:
        raise CommandError(harmless(error)) from None
    print(json.dumps(result) if arguments.json else harmless(result["text"]))


def _through_socket(nick: str, verb: str, argument: str) -> Row:
    approved = []
    if verb in _APPROVING and not argument:
        approvals = approvals_in(call(nick, "status"))
        if len(approvals) == 1:
            argument, approved = approvals[0]["id"], [approvals[0]["action"]]
        else:
            argument = _without_an_id(nick, verb, approvals)
    result = call(
        nick,
        _CHAT_WORDS.get(verb, verb),
        {"argument": argument},
        _SLOW_SECONDS.get(verb, DEFAULT_TIMEOUT),
    )
    return {**result["data"], "text": "\n".join([result["text"], *approved])}


async def _through_server(
    machine: MachineConfig, name: str, verb: str, argument: str, server: "WorkConnection"
) -> Row:
    agent = find_in_roster(await server.roster(), machine, name)
    if agent is None:
        raise CommandError(f"there is no agent {name}; `culture status` lists them")
    nick = agent["agent"]
    offline = "" if agent["online"] else f"{nick} is offline ({last_seen(agent)})"
    if verb == "queue":
        return await _queue(server, nick, offline, agent.get("unread", 0))
    if verb in _APPROVING and not argument:
        rows = await server.rows("APPROVALS", agent=nick, state="open")
        argument = _without_an_id(nick, verb, [approval_of(row, agent) for row in rows])
    if offline and (objection := await _why_it_cannot_wait(server, nick, verb, argument)):
        raise CommandError(harmless(f"{offline}, {objection}"))
    if verb in ("compact", "clear"):
        argument = argument or "open"  # In a DM, no place would mean that DM.
    sent = await server.send_command(nick, f"!{_CHAT_WORDS.get(verb, verb)} {argument}".strip())
    if offline:
        raise CommandError(f"{offline}; the command waits, and runs when it is back", NOT_RUNNING)
    reply = await server.reply_to(sent, _SLOW_SECONDS.get(verb))
    if REFUSED in reply.tags:
        raise CommandError(harmless(reply.text.removeprefix(f"{sent.sender}: ")))
    return {"text": reply.text}


async def _why_it_cannot_wait(server: "WorkConnection", nick: str, verb: str, argument: str) -> str:
    """A command must name what is there now, or it could fall on work that nobody was shown."""
    if verb == "steer":
        return "so there is no running request to steer"
    if verb == "undo":
        return "and its files may have changed by the time that it is back; ask again then"
    if verb in ("cancel", "retry"):
        if not (argument.isascii() and argument.isdecimal() and len(argument) < 10):
            return f"so say which request, by its number; `culture digest {nick}` gives them"
        states = ",".join(OPEN_STATES if verb == "cancel" else RETRIABLE)
        if not await server.rows("REQUESTS", 1, agent=nick, number=int(argument), state=states):
            return f"and the server shows no request {argument} that you could {verb}"
    elif verb in (*_APPROVING, "deny") and (verb, argument) != ("always", "list"):
        if not argument:
            return "so say which approval, by its id"
        wanted = argument.split()[0]
        rows = await server.rows("APPROVALS", agent=nick, state="open")
        if all(row["id"] != wanted for row in rows):
            return f"and the server shows no open approval {wanted}"
    return ""


async def _queue(server: "WorkConnection", nick: str, offline: str, unread: int) -> Row:
    rows = await server.rows("REQUESTS", agent=nick, state="open", polls="yes")
    entries = (entry_of(row) | {"agent_offline": bool(offline)} for row in rows)
    requests = sorted(entries, key=itemgetter("id"))
    lines = list(map(entry_line, requests))
    if unread:
        lines.append(f"{unread_in_words(unread)}. Each request gets a number when it is back.")
    lines = [f"{offline}."] * bool(offline) + (lines or ["No request is open."])
    return {"requests": requests, "unread": unread, "text": "\n".join(lines)}


def _without_an_id(nick: str, verb: str, approvals: list[Row]) -> str:
    """The argument for a command that names no approval. Any that are open are listed."""
    if approvals:
        lines = [line for each in approvals for line in approval_lines(nick, each)]
        raise CommandError(harmless("\n".join(["name the approval by its id.", *lines])))
    if verb == "approve":
        raise CommandError("nothing is waiting for approval")
    return "list"
