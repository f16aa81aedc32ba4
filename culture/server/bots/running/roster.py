"""Keeping the bots on the network in step with their files."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from twisted.logger import Logger

from culture.config.problems import ConfigError
from culture.net.interfaces import IReactor
from culture.server.bots.defining.catalogue import Catalogue
from culture.server.bots.running.bot import Bot
from culture.server.bots.running.handlers import TIMEOUT_SECONDS, BotFault, HandlerFile
from culture.server.bots.running.members import BotMembers
from culture.server.bots.running.reports import Reports
from culture.server.bots.running.running_bot import RunningBot
from culture.server.bots.webhooks.outbound import Outbound
from culture.server.core.members import Member
from culture.server.store.bots import BotRecords
from culture.sqlite import StorageFault

_log = Logger()


class Roster:
    def __init__(
        self,
        reactor: IReactor,
        catalogue: Catalogue,
        bot_members: BotMembers,
        reports: Reports,
        outbound: Outbound,
        make_running: Callable[[Bot, Member], RunningBot],
    ) -> None:
        self._clock = reactor
        self._catalogue = catalogue
        self._bot_members = bot_members
        self._reports = reports
        self._outbound = outbound
        self._make_running = make_running
        self._records = BotRecords(bot_members.database)
        self._stamps: dict[str, object] = {}
        self._running: dict[str, RunningBot] = {}
        self._nickless: dict[str, Bot] = {}
        self._importing: dict[str, float] = {}  # Since when.
        self._twins: set[str] = set()

    def __iter__(self) -> Iterator[RunningBot]:
        return iter(list(self._running.values()))

    def get(self, name: str) -> RunningBot | None:
        return self._running.get(name)

    def is_out_of_order(self, name: str) -> bool:
        idle = name in self._stamps and name not in self._running
        return idle and not self._catalogue.is_archived(name)

    def sweep(self) -> None:
        """Forget the bots that were removed while the server was down."""
        with suppress(OSError, StorageFault):
            present = set(map(self._bot_members.key, self._catalogue.names()))
            for name in set(self._records.names()) - present:
                self._forget(name)

    def refresh(self) -> None:
        """What cannot be read or stored now is tried again the next time."""
        with suppress(OSError, StorageFault):
            names = self._distinct(self._catalogue.names())
            for name in self._stamps.keys() - set(names):
                self._retire(name, "Removed")
                self._forget(name)
                del self._stamps[name]
            for name in names:
                stamp = self._catalogue.stamp(name)
                if stamp != self._stamps.get(name):
                    self._load(name)
                    self._stamps[name] = stamp
                elif name in self._nickless:
                    self._admit(self._nickless[name])
                self._check_import(name)

    def dismiss(self) -> None:
        """They keep their nicks and seats for the next start."""
        while self._running:
            self._running.popitem()[1].leave("The server is stopping")
        while self._nickless:
            self._nickless.popitem()[1].close()

    def _forget(self, name: str) -> None:
        self._outbound.forget(self._bot_members.key(name))
        self._bot_members.forget(name)

    def _distinct(self, names: list[str]) -> list[str]:
        """Of folders that would have one nick, such as ci and spark-ci, the earlier keeps it."""
        holders: dict[str, str] = {}
        for name in sorted(names, key=lambda name: name not in self._stamps):
            holders.setdefault(self._bot_members.key(name), name)
        twins = set(names) - set(holders.values())
        for name in twins - self._twins:
            _log.warn("Skipping the bot {name}, as another has its nick; rename it", name=name)
        self._twins = twins
        return list(holders.values())

    def _load(self, name: str) -> None:
        self._reports.changed(name)
        if self._catalogue.is_archived(name):
            self._retire(name, "Archived")
            return
        try:
            bot = self._catalogue.load(
                name,
                lambda each: _log.warn("{each}", each=str(each)),
                load=partial(HandlerFile, self._clock),
            )
        except ConfigError as error:
            owner = self._running[name].bot.about.owner if name in self._running else None
            self._retire(name, "Cannot be loaded")
            self._reports.problem(name, owner, str(error))
        else:
            if earlier := self._nickless.pop(name, None):
                earlier.close()
            self._importing[name] = self._clock.seconds()
            try:
                self._admit(bot)
            except StorageFault:
                # It is loaded anew at the next check, which must not leave a thread each time.
                if name not in self._running or self._running[name].bot is not bot:
                    bot.close()
                raise

    def _check_import(self, name: str) -> None:
        """A bot is on the network while its handler is imported, so that it misses nothing."""
        running = self._running.get(name)
        if running is None or (handler := running.bot.handler_file) is None:
            return
        if handler.fault is not None:
            self._retire(name, "Cannot be loaded")
            self._reports.problem(name, running.bot.about.owner, handler.fault)
        elif handler.loading and self._clock.seconds() - self._importing[name] > TIMEOUT_SECONDS:
            running.complain(f"its handler is not imported after {TIMEOUT_SECONDS} seconds")

    def _admit(self, bot: Bot) -> None:
        name = bot.name
        if name not in self._running:
            try:
                member = self._bot_members.arrive(name, bot.about.description)
            except BotFault as fault:
                if self._nickless.get(name) is not bot:
                    self._reports.problem(name, bot.about.owner, str(fault))
                self._nickless[name] = bot
                return
            self._running[name] = self._make_running(bot, member)
        self._records.update(self._bot_members.naming.short(name), failing=False)
        self._running[name].adopt(bot)
        self._nickless.pop(name, None)
        _log.info("Loaded the bot {name}", name=name)

    def _retire(self, name: str, reason: str) -> None:
        self._importing.pop(name, None)
        if nickless := self._nickless.pop(name, None):
            nickless.close()
        if running := self._running.pop(name, None):
            running.leave(reason)
        self._records.update(self._bot_members.naming.short(name), holds_nick=False)
