"""``culture bot``: listing, inspecting and archiving bots. A running server follows the files."""

import json
from argparse import ArgumentParser, Namespace

from culture.cli.bot.installed import InstalledBots, Row
from culture.cli.settings import add_config_option
from culture.cli.terminal import Styled, harmless, print_table
from culture.config.home import Home
from culture.server.bots.defining.catalogue import ARCHIVED

_COLOURS = {"running": "green", "failing": "red", "broken": "red"}


def add_bot_arguments(parser: ArgumentParser, example: str, *, named: bool = True) -> None:
    parser.epilog = f"example:\n  culture bot {example}"
    if named:
        parser.add_argument("bot", metavar="NAME")
    add_config_option(parser)
    parser.set_defaults(data_dir=None)


def configure_list(parser: ArgumentParser) -> None:
    add_bot_arguments(parser, "list --all", named=False)
    parser.add_argument("--all", action="store_true", help="with the archived ones")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_list)


def configure_inspect(parser: ArgumentParser) -> None:
    add_bot_arguments(parser, "inspect ci")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_inspect)


def configure_archive(parser: ArgumentParser) -> None:
    add_bot_arguments(parser, f"{parser.get_default('verb')} ci")
    parser.set_defaults(run=_archive)


def _list(arguments: Namespace) -> None:
    bots = InstalledBots.chosen(arguments)
    rows = bots.rows(bots.catalogue.names())
    rows = [row for row in rows if arguments.all or row["state"] != "archived"]
    if arguments.json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No bots. `culture bot create NAME` makes one.")
    else:
        headings = ("BOT", "STATE", "TRIGGER", "CHANNELS", "LAST RUN", "DESCRIPTION")
        print_table(headings, map(_cells, rows))


def _cells(row: Row) -> list[object]:
    state = Styled(row["state"], _COLOURS.get(row["state"], "dim"))
    rest = (_shown(row.get(key)) for key in ("trigger", "channels", "last_run", "description"))
    return [row["name"], state, *rest]


def _inspect(arguments: Namespace) -> None:
    bots = InstalledBots.chosen(arguments)
    [row] = bots.rows([bots.existing(arguments.bot)])
    if arguments.json:
        print(json.dumps(row, indent=2))
        return
    for key, value in row.items():
        if text := _shown(value):
            print(f"{key:12} {harmless(text).strip()}".replace("\n", f"\n{'':13}"))


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return "yes" if value is True else str(value or "")


def _archive(arguments: Namespace) -> None:
    bots = InstalledBots.chosen(arguments)
    name = bots.existing(arguments.bot)
    marker = bots.catalogue.root / name / ARCHIVED
    if arguments.verb == "archive":
        Home.locate().create(bots.catalogue.root, marker.parent)
        marker.touch()
        print(f"Archived {name}; `culture bot unarchive {name}` brings it back.")
    else:
        marker.unlink(missing_ok=True)
        print(f"Unarchived {name}.")
