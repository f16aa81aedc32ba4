"""A bot on the network: from a trigger to its outputs."""

import secrets
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from culture.net.chat_services import chat_body
from culture.net.clock import wall_time
from culture.protocol.times import format_time
from culture.server.bots.running.bot import Bot, Draft
from culture.server.bots.running.handlers import BotFault, Interrupted
from culture.server.bots.running.members import BotMembers
from culture.server.bots.running.recurring import RecurringTask
from culture.server.bots.running.reports import Reports
from culture.server.bots.webhooks.outbound import HOPS, Outbound
from culture.server.core.allowance import Allowance
from culture.server.core.events import CustomEvent
from culture.server.core.identities import stranger_tag
from culture.server.core.members import Member
from culture.server.store.bots import HandledKeys, digest
from culture.sqlite import StorageFault

MAX_HOPS = 5
# For each source. A bot has `SHARES` times as many for all together.
BURST_RUNS = 120
RUNS_PER_SECOND = 1
SHARES = 2
MAX_SOURCES = 1000
_LOOK_SECONDS = 0.05


class Overrun(BotFault):
    """A run was refused, to keep within a limit."""


class Loop(Overrun):
    """A run was refused for good, since too many others led up to it."""


@dataclass(frozen=True)
class Occasion:
    """What set off one run of a bot."""

    fields: Mapping[str, Any]
    hops: int = 0  # How many bots have run already, each setting off the next.
    place: str | None = None  # The channel of an event, or who sent a direct message.
    direct: bool = False  # Whether a direct message began it.
    stranger: bool = False  # Whether a stranger began it. All that it leads to is tagged so.
    delivery: str | None = None  # A webhook sender's id, the same in a resend.
    author: str = ""  # The identity of the member who set it off, if one did.

    @property
    def source(self) -> str:
        """Whose share it counts against. Strangers have one, as they can take any name."""
        return "strangers" if self.stranger else self.author


class RunningBot:
    def __init__(
        self,
        clock: IReactorTime,
        bot: Bot,
        member: Member,
        bot_members: BotMembers,
        reports: Reports,
        outbound: Outbound,
        task: RecurringTask,
    ) -> None:
        self._task = task
        self.bot = bot
        self.member = member
        self.stopping = False
        self._due: float | None = None
        self._looked = wall_time(clock)
        self._clock = clock
        self._bot_members = bot_members
        self._reports = reports
        self._posts = outbound.queue(bot_members.key(bot.name), self.complain)
        self._allowance = Allowance(SHARES * BURST_RUNS, SHARES * RUNS_PER_SECOND, clock.seconds())
        self._shares: dict[str, Allowance] = {}  # The one that was used last comes last.
        self._under_way: Counter[str] = Counter()
        self.delivered = HandledKeys(bot_members.database, member.identity)

    def adopt(self, bot: Bot) -> None:
        """Take on a definition, and its channels."""
        if self._due is None or bot.trigger != self.bot.trigger:
            self._due = bot.next_due(wall_time(self._clock))
        earlier, self.bot = self.bot, bot
        if earlier is not bot:
            earlier.close()
        self._posts.send_to(bot.output.webhook)
        self._bot_members.describe(self.member, bot.about.description)
        self._bot_members.resume_seats(self.member, bot.output.channels)
        for channel in bot.output.channels:
            try:
                self._bot_members.join(self.member, channel)
            except BotFault as fault:
                self.complain(str(fault))

    def leave(self, reason: str) -> None:
        self._posts.send_to(None)
        self._bot_members.leave(self.member, reason)
        self.bot.close()

    async def finish_posting(self) -> None:
        while self._posts.posting:
            await deferLater(self._clock, _LOOK_SECONDS)

    @property
    def takes_deliveries(self) -> bool:
        """Whether a stored webhook request could be run now."""
        handler = self.bot.handler_file
        able = handler is None or not (handler.fault or handler.stuck)
        return able and self._present and not self.stopping and self.bot.trigger.type == "webhook"

    @property
    def _present(self) -> bool:
        return self._bot_members.network.members.get(self.member.identity) is self.member

    def take_due(self, now: float) -> dict[str, str] | None:
        """The fields of the scheduled run that the wall time ``now`` calls for, if any."""
        set_back, self._looked = now < self._looked, now
        due = self._due
        if due is None or (now < due and not set_back):
            return None
        self._due = self.bot.next_due(now)
        if now < due:
            return None
        # A clock that was set back passes the same times again, perhaps after a restart.
        with suppress(StorageFault):
            if f"schedule {due}" in self.delivered:
                return None
            self.delivered.add(f"schedule {due}")
        return {"time": format_time(due)}

    def complain(self, why: str) -> None:
        self._reports.problem(self.bot.name, self.bot.about.owner, why)

    def check(self, occasion: Occasion) -> None:
        """Raises `Overrun` if there is no room for the run."""
        if occasion.hops >= MAX_HOPS:
            raise Loop(f"a loop was stopped, after {MAX_HOPS} runs had each set off the next")
        source, now = occasion.source, self._clock.seconds()
        share = self._shares.pop(source, None) or Allowance(BURST_RUNS, RUNS_PER_SECOND, now)
        self._shares[source] = share
        if len(self._shares) > MAX_SOURCES:
            del self._shares[next(iter(self._shares))]
        if share.wait(now) or self._allowance.wait(now):
            raise Overrun(f"it is skipping runs, after {BURST_RUNS} in quick succession")
        if self._under_way[source] >= BURST_RUNS or self._under_way.total() >= SHARES * BURST_RUNS:
            raise Overrun(f"it is skipping runs, as {BURST_RUNS} are waiting for its handler")

    def admit(self, occasion: Occasion) -> None:
        """Count a `run` that is to come. Raises `Overrun`."""
        self.check(occasion)
        self._shares[occasion.source].spend()
        self._allowance.spend()
        self._under_way[occasion.source] += 1

    async def run(self, occasion: Occasion) -> list[str]:
        """Returns where it posted, once that is stored. Raises `BotFault` or `StorageFault`."""
        try:
            return await self._run(occasion)
        finally:
            self._under_way -= Counter([occasion.source])

    async def _run(self, occasion: Occasion) -> list[str]:
        bot = self.bot
        task = bot.task_text(occasion.fields)  # Before a handler could change the fields.
        draft = await bot.draft(self._clock, occasion.fields)
        if not self._present:
            raise Interrupted("it was taken off the network while its handler ran")
        if draft and bot.output.task and not await self._add_task(bot, task):
            draft = None
        run = occasion.delivery or secrets.token_hex(16)
        posted, problems = self._post(bot, draft, occasion, run) if draft else ([], [])
        if problems and not posted:
            raise BotFault("; ".join(problems))
        self._reports.ran(bot.name)
        if problems:
            self.complain("; ".join(problems))
        if draft is not None:
            self._pass_on(bot, draft, occasion, run)
        if occasion.delivery is not None:
            self.delivered.add(occasion.delivery)
        return posted

    async def _add_task(self, bot: Bot, text: str | None) -> bool:
        owner, task = bot.about.owner, bot.output.task
        return bool(text and owner and task and await self._task.add(owner, task.to, text))

    def _post(
        self, bot: Bot, draft: Draft, occasion: Occasion, run: str
    ) -> tuple[list[str], list[str]]:
        """One place that refuses the text does not keep it from the others."""
        posted: list[str] = []
        problems: list[str] = []
        if not draft.text():
            return posted, problems
        targets, mention = bot.targets(occasion.place), bot.output.mention
        channels = [target for target in targets if target.startswith("#")]
        # In one channel only, or the agent would do the work once for each.
        seat = self._bot_members.seat_of(mention, channels) if mention else None
        if mention and channels and seat is None:
            seat = channels[0]
            problems.append(f"it mentions {mention}, who is not in {' or '.join(channels)}")
        for target in targets:
            text = draft.text(mention if target == seat else None)
            try:
                self._bot_members.say(
                    self.member, target, text, run, occasion.hops + 1, occasion.stranger
                )
            except BotFault as fault:
                problems.append(str(fault))
            else:
                posted.append(target)
        return posted, problems

    def _pass_on(self, bot: Bot, draft: Draft, occasion: Occasion, run: str) -> None:
        output, hops = bot.output, occasion.hops + 1
        if output.fires_event is not None:
            # It is as private as its cause: in the same channel, or addressed to the bot itself.
            channel = occasion.fields.get("event", {}).get("channel")
            recipient = self.member.identity if occasion.direct else None
            event = self.member.event(
                CustomEvent,
                channel or "",
                recipient=recipient,
                type=output.fires_event.type,
                data=draft.data,
                hops=hops,
            )
            self._bot_members.fire(event.with_tags(stranger_tag(occasion.stranger)), run)
        if output.webhook is not None and (text := draft.text()):
            extra = {"id": digest(run), "bot": self.member.nick, "message": text, HOPS: hops}
            self._posts.add({**chat_body(text), **extra}, occasion.source)
