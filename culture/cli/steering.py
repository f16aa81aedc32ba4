"""The command-line twins of an agent's chat commands."""

import json
import os
from argparse import ArgumentParser, Namespace

from culture.cli.channel import add_text_argument, read_text
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, machine_config
from culture.ipc import ControlError
from culture.ipc.client import call
from culture.protocol.names import full_nick

# `culture agent stop` ends the daemon, so the twin of !stop has another name.
_CHAT_WORDS = {"cancel": "stop"}
_WHICH_SESSION = "a private '#channel', a DM's nick, or all; by default the open channels"
_ARGUMENTS = {
    "cancel": ("N|all", "which request; by default the one that is running"),
    "retry": ("N", "which request; by default the last that was not done"),
    "approve": ("ID", "which approval, if several are open"),
    "always": ("ID", "which approval; with none open, the standing ones are listed"),
    "revoke": ("N|all", "which standing approval; `culture agent always AGENT` lists them"),
    "compact": ("PLACE", _WHICH_SESSION),
    "clear": ("PLACE", _WHICH_SESSION),
    "deny": ("WORD", "which approval, if several are open; then the reason"),
}
_EXAMPLES = {
    "cancel": "all",
    "revoke": "2",
    "clear": "ori",
    "steer": "'Leave the tests alone.'",
    "deny": "'Not on main.'",
}
_APPROVING = ("approve", "always")


def configure(parser: ArgumentParser) -> None:
    verb = parser.get_default("verb")
    parser.epilog = f"example:\n  {parser.prog} reviewer {_EXAMPLES.get(verb, '')}".rstrip()
    parser.add_argument("agent", metavar="AGENT", help="a suffix or a nick")
    if verb == "steer":
        add_text_argument(parser, "words")
    elif verb in _ARGUMENTS:
        metavar, explanation = _ARGUMENTS[verb]
        parser.add_argument("words", nargs="*", metavar=metavar, help=explanation)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run, words=[])


def _run(arguments: Namespace) -> None:
    verb = arguments.verb
    if verb in _APPROVING and os.environ.get("CULTURE_NICK"):
        raise CommandError("approvals are for people, and CULTURE_NICK says that this is an agent")
    nick = full_nick(machine_config(arguments).server.name, arguments.agent)
    argument = read_text(arguments.words) if verb == "steer" else " ".join(arguments.words)
    try:
        result = call(nick, _CHAT_WORDS.get(verb, verb), {"argument": argument})
    except ControlError as error:
        raise CommandError(str(error)) from None
    print(
        json.dumps(result["data"] | {"text": result["text"]}) if arguments.json else result["text"]
    )
