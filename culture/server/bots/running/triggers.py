"""The feature that runs the user's bots, when an event or the time calls for it."""

from contextlib import suppress

from twisted.internet.task import LoopingCall, deferLater
from twisted.logger import Logger

from culture.net.clock import wall_time
from culture.net.interfaces import IReactor
from culture.protocol.extensions import RESTRICTED
from culture.protocol.names import fold
from culture.server.bots.defining.catalogue import Catalogue
from culture.server.bots.defining.definition import FIELDS
from culture.server.bots.running.bot import Bot
from culture.server.bots.running.handlers import BotFault, Interrupted
from culture.server.bots.running.members import BotMembers
from culture.server.bots.running.pending import PendingWork
from culture.server.bots.running.recurring import AddTask, RecurringTask
from culture.server.bots.running.reports import Reports
from culture.server.bots.running.roster import Roster
from culture.server.bots.running.running_bot import Occasion, Overrun, RunningBot
from culture.server.bots.running.unfinished import UnfinishedRuns
from culture.server.bots.system.events import SystemEvent, SystemEvents, place_of
from culture.server.bots.webhooks.inbox import Inbox
from culture.server.bots.webhooks.outbound import Outbound
from culture.server.core.events import Chat, CustomEvent, Invited
from culture.server.core.features import Feature
from culture.server.core.members import Member
from culture.server.store.bots import BotRecords
from culture.server.store.deliveries import Deliveries
from culture.sqlite import StorageFault

CHECK_SECONDS = 2
_log = Logger()


class Bots(Feature):
    def __init__(
        self,
        reactor: IReactor,
        catalogue: Catalogue,
        bot_members: BotMembers,
        system_events: SystemEvents,
        outbound: Outbound,
        add_task: AddTask,
    ) -> None:
        self._add_task = add_task
        self._clock = reactor
        self._bot_members = bot_members
        self._system_events = system_events
        records = self._records = BotRecords(bot_members.database)
        self._reports = Reports(
            reactor,
            bot_members.naming,
            bot_members.directory,
            bot_members.log,
            records,
            system_events,
        )
        self.tasks = PendingWork(reactor)
        self.roster = Roster(
            reactor, catalogue, bot_members, self._reports, outbound, self._make_running
        )
        self._outbound = outbound
        self._inboxes: dict[str, Inbox] = {}
        self._unfinished: dict[str, UnfinishedRuns] = {}
        self._following = False
        self.stopped = False
        # Going by the wall clock at each check keeps a schedule true across a laptop's sleep.
        self._checks = LoopingCall(self._check)
        self._checks.clock = reactor
        bot_members.log.listen(Invited, self._invited)

    @property
    def open(self) -> bool:
        return bool(self._checks.running)

    def start(self) -> None:
        self.roster.sweep()
        self._checks.start(CHECK_SECONDS)

    async def stop(self) -> None:
        self._checks.stop()
        for running in self.roster:
            running.stopping = True
        await self.tasks.stop()
        # What a bot says of the stop itself should not wait for the next start.
        for running in self.roster:
            self.tasks.start(running.finish_posting())
        await self.tasks.stop()
        self.stopped = True
        self.roster.dismiss()

    def refresh(self) -> None:
        self.roster.refresh()
        for running in self.roster:
            self._runs_of(running)
        if not self._following and any(each.bot.trigger.type == "event" for each in self.roster):
            self._following = True
            self._system_events.follow(self._hear, chat=True)

    def inbox(self, name: str) -> Inbox:
        """It outlasts the bot's time on the network."""
        key = self._bot_members.key(name)
        if key not in self._inboxes:
            self._inboxes[key] = Inbox(self._clock, Deliveries(self._bot_members.database, key))
        return self._inboxes[key]

    def _make_running(self, bot: Bot, member: Member) -> RunningBot:
        bot_members = self._bot_members
        task = RecurringTask(bot_members.naming.short(bot.name), self._records, self._add_task)
        return RunningBot(
            self._clock, bot, member, bot_members, self._reports, self._outbound, task
        )

    def _runs_of(self, running: RunningBot) -> UnfinishedRuns:
        """The first call for a bot resumes those from before the server started."""
        identity, bot = running.member.identity, running.bot
        if identity in self._unfinished:
            return self._unfinished[identity]
        runs = self._unfinished[identity] = UnfinishedRuns(self._bot_members.database, identity)
        with suppress(StorageFault):
            for occasion, again in runs.resume():
                if not again:
                    running.complain("it dropped a run that was cut short too often")
                fields = occasion.fields
                if again and FIELDS[bot.trigger.type][0] in fields and bot.wants(fields):
                    self._trigger(running, occasion)
                else:
                    runs.remove(occasion)
        return runs

    def _check(self) -> None:
        with _log.failuresHandled("While checking the bots"):
            self.refresh()
            now = wall_time(self._clock)
            for running in self.roster:
                self.tasks.start(self.inbox(running.bot.name).drain(running))
                if (fields := running.take_due(now)) and running.bot.wants(fields):
                    self._trigger(running, Occasion(fields))

    def _hear(self, system_event: SystemEvent) -> None:
        fields = {"event": system_event.fields()}
        for running in self.roster:
            bot = running.bot
            heard = bot.trigger.type == "event" and self._may_hear(running.member, system_event)
            if heard and bot.wants(fields):
                hops, place = self._system_events.hops(system_event), place_of(fields["event"])
                author = system_event.cause.author if system_event.cause else ""
                occasion = Occasion(
                    fields, hops, place, system_event.direct, system_event.stranger, author=author
                )
                self._trigger(running, occasion)

    def _may_hear(self, member: Member, system_event: SystemEvent) -> bool:
        cause = system_event.cause
        # Through a bot's mention, a restricted server could put an agent to work.
        if system_event.nick == member.nick or (cause is not None and RESTRICTED in cause.tags):
            return False
        if cause is not None and system_event.direct:
            return isinstance(cause, CustomEvent) or cause.recipient == member.identity
        inside = fold(system_event.channel or "") in member.channels
        if isinstance(cause, Chat) and cause.period:  # Even if the channel is open on this server.
            return inside and cause.is_for(member.identity)
        return inside or self._system_events.is_public(system_event)

    def _trigger(self, running: RunningBot, occasion: Occasion) -> None:
        try:
            running.admit(occasion)
        except Overrun as overrun:
            running.complain(str(overrun))
            return
        if running.bot.has_handler and occasion.delivery is None:
            occasion = self._runs_of(running).add(occasion)
        self.tasks.start(self._run(running, occasion))

    async def _run(self, running: RunningBot, occasion: Occasion) -> None:
        # While the log is publishing, a JOIN would not yet let the bot speak.
        await deferLater(self._clock, 0)
        try:
            await running.run(occasion)
        except (BotFault, StorageFault) as fault:
            if isinstance(fault, Interrupted) and running.stopping:
                return
            running.complain(str(fault))
        self._runs_of(running).remove(occasion)

    def _invited(self, event: Invited) -> None:
        for running in self.roster:
            if running.member.identity == event.identity:
                self.tasks.start(self._accept(running.member, event.channel))

    async def _accept(self, member: Member, channel: str) -> None:
        await deferLater(self._clock, 0)
        if self._bot_members.network.members.get(member.identity) is member:
            self._bot_members.accept_invitation(member, channel)
