"""From the table of commands to a parser."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

from culture import __version__
from culture.cli.table import ALIASES, COMMANDS, Table


def find_parser(argv: list[str]) -> tuple[ArgumentParser, list[str]]:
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
        parser.epilog = (
            f"Each has its own help, with an example:\n  {parser.prog} {next(iter(target))} --help"
        )
    else:
        define(parser, words[-1], target)
    return parser, rest


def define(parser: ArgumentParser, verb: str, definition: str) -> None:
    module, _, function = definition.partition(":")
    parser.set_defaults(verb=verb)
    getattr(import_module(f"culture.cli.{module}"), function)(parser)
