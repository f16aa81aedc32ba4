"""The bots of this home, and each one's state by its files and the server's records."""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from culture.cli.daemons.selection import chosen_server, data_directory
from culture.cli.errors import CommandError
from culture.cli.server.ports import reachable
from culture.cli.settings import machine_config, print_warning
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Warn, ignore
from culture.protocol.times import format_time
from culture.server.bots.defining.catalogue import Catalogue
from culture.server.core.naming import Naming
from culture.server.store.bots import BotRecord, BotRecords
from culture.server.store.database import FILE_NAME, Database
from culture.services.pidfile import DaemonFiles
from culture.sqlite import StorageFault

Row = dict[str, Any]


class InstalledBots:
    """This home's bots, and the server that runs them, with any flags that it was given."""

    def __init__(
        self, machine: MachineConfig, server: DaemonFiles, data_dir: Path, warn: Warn = ignore
    ) -> None:
        self.machine = machine
        self.catalogue = Catalogue(server.home.bots)
        self._facts = server.facts()
        self._data_dir = data_dir
        self._warn = warn
        name = server.name if self._facts else machine.server.name
        self.naming = Naming(name, machine.server.nick_policy)

    @classmethod
    def chosen(cls, arguments: Namespace) -> "InstalledBots":
        machine = machine_config(arguments)
        data_dir = data_directory(arguments, machine)
        return cls(machine, chosen_server(arguments), data_dir, print_warning)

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
            bot = self.catalogue.load(name, self._warn, with_handler=False)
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
                task_to=output.task and output.task.to,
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
