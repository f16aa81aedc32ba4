"""``culture agent attach``."""

import fcntl
import os
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace

from culture.cli.daemons.calling import call
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, machine_config
from culture.cli.terminal import harmless
from culture.ipc import ControlError
from culture.protocol.names import full_nick

# The agent's own environment may come from a service, which has no terminal.
_TERMINAL_VARIABLES = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERMINFO", "TMUX", "LANG", "LC_ALL")


def configure(parser: ArgumentParser) -> None:
    parser.epilog = f"examples:\n  {parser.prog} reviewer\n  {parser.prog} reviewer ori"
    parser.add_argument("agent", metavar="AGENT", help="an agent of this machine")
    parser.add_argument(
        "place",
        nargs="?",
        default="",
        metavar="PLACE",
        help="a private '#channel' or a DM's nick; by default the open channels",
    )
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> int:
    nick = full_nick(machine_config(arguments).server.name, arguments.agent)
    if not sys.stdin.isatty():
        raise CommandError("attach needs a terminal")
    try:
        session = call(nick, "attach", {"argument": arguments.place})
    except ControlError as error:
        raise CommandError(harmless(error)) from None
    ours = {name: os.environ[name] for name in _TERMINAL_VARIABLES if name in os.environ}
    print(harmless(f"{nick} holds its requests for {session['place']} until you leave."))
    # Ctrl-C is for the program. A handler, unlike SIG_IGN, is not passed on to it.
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with open(session["lock"]) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return subprocess.call(
                session["command"], cwd=session["directory"], env=session["environment"] | ours
            )
    except OSError as error:
        raise CommandError(f"cannot run {session['command'][0]}: {error.strerror}") from None
