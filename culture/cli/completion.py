"""``culture completion``."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

import shtab

from culture.cli.errors import CommandError
from culture.cli.table import ALIASES, COMMANDS, Table, define
from culture.config.loading import load_machine
from culture.config.problems import ConfigError

_AGENTS = shtab.cmd("culture completion --agents")
_BY_METAVAR = {"AGENT": _AGENTS, "FILE": shtab.FILE, "DIR": shtab.DIRECTORY}


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n"
        "  culture completion bash > ~/.local/share/bash-completion/completions/culture\n"
        "  culture completion fish > ~/.config/fish/completions/culture.fish"
    )
    parser.add_argument("shell", nargs="?", choices=("bash", "zsh", "fish"))
    parser.add_argument("--agents", action="store_true", help="list the agents, for the script")
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    if arguments.agents:
        with suppress(ConfigError):  # A press of Tab is no time to report it.
            print(*load_machine().agents, sep="\n")
    elif arguments.shell:
        parser = ArgumentParser(prog="culture")
        _add_commands(parser, COMMANDS)
        print(shtab.complete(parser, arguments.shell))
    else:
        raise CommandError("say which shell: bash, zsh or fish", 2)


def _add_commands(parser: ArgumentParser, table: Table) -> None:
    commands = parser.add_subparsers()
    for name, (summary, target) in table.items():
        aliases = [alias for alias, meaning in ALIASES.items() if meaning == name]
        command = commands.add_parser(name, help=summary, aliases=aliases)
        if isinstance(target, dict):
            _add_commands(command, target)
            continue
        define(command, name, target)
        for action in command._actions:
            if action.metavar in _BY_METAVAR:
                vars(action)["complete"] = _BY_METAVAR[str(action.metavar)]
