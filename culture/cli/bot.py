"""``culture bot``: listing, inspecting and archiving bots. A running server follows the files."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from culture.cli.choosing import chosen_server, data_directory
from culture.cli.errors import CommandError
from culture.cli.ports import reachable
from culture.cli.settings import add_config_option, machine_config, print_warning
from culture.cli.terminal import Styled, harmless, print_table
from culture.config.home import Home
from culture.config.problems import ConfigError
from culture.protocol.times import format_time
from culture.server.bots.catalogue import ARCHIVED, Catalogue
from culture.server.core.naming import Naming
from culture.server.store.bots import BotRecord, BotRecords
from culture.server.store.database import FILE_NAME, Database, StorageFault

Row = dict[str, Any]

_COLOURS = {"running": "green", "failing": "red", "broken": "red"}


class Site:
    """This home's bots, and the server that runs them, with any flags that it was given."""

    def __init__(self, arguments: Namespace) -> None:
        self.machine = machine = machine_config(arguments)
        self.catalogue = Catalogue(Home.locate().bots)
        files = chosen_server(arguments)
        self._facts = files.facts()
        self._data_dir = data_directory(arguments, machine)
        name = files.name if self._facts else machine.server.name
        self.naming = Naming(name, machine.server.nick_policy)

    def existing(self, name: str) -> str:
        """The bot's folder, given that or its nick."""
        names = self.catalogue.names()
        for candidate in (name, self.naming.short(name)):
            if candidate in names:
                return candidate
        cure = f"the bots are {', '.join(names)}" if names else "make one with `culture bot create`"
        raise CommandError(f"there is no bot {name}; {cure}")

    def url(self, name: str) -> str:
        server, facts = self.machine.server, self._facts or {}
        host = reachable(server.http_host or facts.get("host", server.host))
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{facts.get('http_port', server.http_port)}/{name}"

    def rows(self, names: Iterable[str]) -> list[Row]:
        if not (self._data_dir / FILE_NAME).exists():
            return [self._row(name, BotRecord()) for name in names]
        try:
            with closing(Database(self._data_dir)) as database:
                records = BotRecords(database)
                return [self._row(name, records.get(self.naming.short(name))) for name in names]
        except StorageFault as fault:
            raise CommandError(str(fault)) from None

    def _row(self, name: str, record: BotRecord) -> Row:
        row: Row = {
            "name": name,
            "nick": self.naming.full(name),
            "state": self._state(record),
            "problem": record.problem,
            "problem_at": _when(record.problem_at),
            "runs": record.runs,
            "last_run": _when(record.last_run),
            "file": str(self.catalogue.source(name)),
            "handler": self.catalogue.has_handler(name),
        }
        try:
            bot = self.catalogue.load(name, print_warning, with_handler=False)
        except ConfigError as error:
            row.update(state="broken", problem=str(error), problem_at=None)
        else:
            trigger, output = bot.trigger, bot.output
            row.update(
                owner=bot.about.owner,
                description=bot.about.description,
                trigger=trigger.type,
                url=self.url(name) if trigger.type == "webhook" else None,
                secret=trigger.secret is not None,
                filter=trigger.filter,
                schedule=trigger.cron or (trigger.every and f"every {trigger.every}"),
                timezone=trigger.timezone,
                channels=list(output.channels),
                template=output.template,
                mention=output.mention,
                dm_owner=output.dm_owner,
                fires_event=output.fires_event and output.fires_event.type,
                webhook=output.webhook is not None,
            )
        return row | {"state": "archived"} if self.catalogue.is_archived(name) else row

    def _state(self, record: BotRecord) -> str:
        if self._facts is None:
            return "stopped"
        if record.holds_nick:
            return "failing" if record.failing else "running"
        return "broken" if record.failing else "starting"


def _when(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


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
    site = Site(arguments)
    rows = site.rows(site.catalogue.names())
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
    site = Site(arguments)
    [row] = site.rows([site.existing(arguments.bot)])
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
    site = Site(arguments)
    name = site.existing(arguments.bot)
    marker = site.catalogue.root / name / ARCHIVED
    if arguments.verb == "archive":
        Home.locate().create(site.catalogue.root, marker.parent)
        marker.touch()
        print(f"Archived {name}; `culture bot unarchive {name}` brings it back.")
    else:
        marker.unlink(missing_ok=True)
        print(f"Unarchived {name}.")
