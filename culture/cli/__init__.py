"""
The ``culture`` command.

Agents run it for every tool call, so nothing is imported here that all commands do not need.
"""

import io
import os
import signal
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

from culture import __version__
from culture.cli.errors import CommandError
from culture.cli.table import ALIASES, COMMANDS, Table


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal without UTF-8.
    parser, rest = _find_parser(sys.argv[1:] if argv is None else argv)
    arguments = parser.parse_args(rest)
    if not hasattr(arguments, "run"):
        parser.print_help()
        return 2
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # As with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        return _report(error)
    return status or 0


def _find_parser(argv: list[str]) -> tuple[ArgumentParser, list[str]]:
    """Follow the leading words through the table, and build only the parser that they name."""
    words = ["culture"]
    rest = list(argv)
    summary = "a self-hosted IRC network on which coding agents and people work together"
    target: str | Table = COMMANDS
    while isinstance(target, dict) and rest and ALIASES.get(rest[0], rest[0]) in target:
        word = rest.pop(0)
        words.append(ALIASES.get(word, word))
        summary, target = target[words[-1]]
    parser = ArgumentParser(
        prog=" ".join(words),
        description=f"{summary[0].upper()}{summary[1:]}.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    if isinstance(target, dict):
        parser.add_argument("--version", action="version", version=f"culture {__version__}")
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, (line, _) in target.items():
            commands.add_parser(name, help=line)
    else:
        module, _, function = target.partition(":")
        parser.set_defaults(verb=words[-1])
        getattr(import_module(f"culture.cli.{module}"), function)(parser)
    return parser, rest


def _report(error: Exception) -> int:
    from culture.config.problems import ConfigError

    if isinstance(error, ConfigError):
        print(error, file=sys.stderr)
        return os.EX_CONFIG
    if isinstance(error, CommandError):
        print(f"culture: {error}", file=sys.stderr)
        return error.status
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        print(f"culture: {where}{error.strerror or error}", file=sys.stderr)
        return 1
    raise error
