"""Decides what an agent does next, and tells those who must wait why."""

from collections.abc import Coroutine
from secrets import token_hex
from typing import Any

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.agent import AgentConfig
from culture.harness.core import prompts
from culture.harness.core.chains import Chain
from culture.harness.core.requests import USAGE_LIMIT, Kind, Request, State
from culture.harness.core.spending import exhausted
from culture.harness.core.wording import moment
from culture.harness.io.bedtime import Bedtime
from culture.harness.io.channels import Channels
from culture.harness.io.ledger import Ledger
from culture.harness.io.link import Link
from culture.harness.io.outcomes import Outcomes
from culture.harness.io.program import Program
from culture.harness.io.timers import Alarm, Pulse
from culture.harness.io.turn import Desk
from culture.harness.io.worker import Worker

PAUSE_AFTER_FAULT_SECONDS = 5


class Dispatcher:
    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        agent: AgentConfig,
        worker: Worker,
        desk: Desk,
        program: Program,
        ledger: Ledger,
        outcomes: Outcomes,
        link: Link,
        channels: Channels,
        bedtime: Bedtime,
        changed: Pulse,
    ) -> None:
        self._clock = clock
        self._agent = agent
        self._worker = worker
        self._desk = desk
        self._program = program
        self._ledger = ledger
        self._outcomes = outcomes
        self._link = link
        self._channels = channels
        self._bedtime = bedtime
        self._changed = changed
        self._job: Deferred[None] | None = None
        self._winding_down = self._stopped = False
        self._next_look = Alarm(clock, changed)
        self._pause = Alarm(clock, changed)
        changed.listen(self._look)

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def wind_down(self) -> Deferred[None]:
        """Start nothing more, and fire when what is running has ended."""
        self._winding_down = True
        ended: Deferred[None] = Deferred()
        (self._job or succeed(None)).addCallback(ended.callback)
        return ended

    async def stop(self) -> None:
        self._stopped = True
        self._next_look.cancel()
        job = self._job
        if self._desk.turn:
            self._desk.turn.abort(State.INTERRUPTED, "the agent was stopped")
        await self._program.stop()
        if job:
            await job
        self._pause.cancel()

    def _look(self) -> None:
        # What was missed may cancel or add to what is queued, so nothing starts before it is read.
        if self._stopped or self._pause.is_set or not self._link.client:
            return
        try:
            if self._job:
                self._hand_over_paste()
            elif not self._winding_down:
                self._start_something()
            self._explain_delays()
        except Exception:
            self._recover()

    def _start_something(self) -> None:
        if self._desk.chores and self._program.runner:
            self._run(self._worker.do_chores(self._program.runner))
            return
        if self._desk.chores:
            self._program.start()
        request = self._ledger.next_request()
        if request and request.state is not State.QUEUED and request.reason != USAGE_LIMIT:
            # No turn is running, so this one's was lost with the daemon.
            self._worker.interrupted(request, "the agent stopped in the middle of it")
            return
        if self._bedtime.phase.asleep:
            return
        request = request or self._due_poll()
        if request and self._is_due(request) and not self._refuse(request):
            if self._program.runner:
                self._run(
                    self._worker.work(self._ledger.pastes.gather(request), self._program.runner)
                )
            else:
                self._program.start()

    def _is_due(self, request: Request) -> bool:
        early = request.not_before > self._clock.seconds()
        if early:
            self._next_look.at(request.not_before)
        return not early

    def _due_poll(self) -> Request | None:
        due, channel = self._channels.next_poll()
        if channel is None or due > self._clock.seconds():
            self._next_look.at(due)
            return None
        channel.attention.looked()
        self._changed()
        if not (news := channel.buffer.take_news()):
            return None
        text, chain = prompts.poll_text(news), Chain.of_poll(news)
        return self._ledger.add(
            Request(f"poll-{token_hex(8)}", Kind.POLL, "", None, channel.name, text, chain)
        )

    def _refuse(self, request: Request) -> bool:
        begun = request.reason == USAGE_LIMIT
        if reason := self._looping(request.chain):
            self._outcomes.stop_chain(request, reason)
        elif reason := exhausted(self._agent.budget, self._ledger.spent_today(), begun=begun):
            self._outcomes.end(request, State.REFUSED, reason)
        return reason is not None

    def _looping(self, chain: Chain) -> str | None:
        if not chain.hops:
            return None
        if chain.hops > self._agent.max_hops:
            return f"agents have passed it on more than {self._agent.max_hops} times"
        if self._ledger.chain_turns(chain.root) >= self._agent.max_chain_turns:
            return f"agents have taken {self._agent.max_chain_turns} turns on it"
        if self._ledger.chain_stopped(chain.root):
            return "it belongs to a loop of agents that was stopped"
        return None

    def _hand_over_paste(self) -> None:
        """The late lines of a paste go into the turn that began without them."""
        turn = self._desk.turn
        rest = self._ledger.rest_of(turn.request) if turn else None
        if not (turn and rest and self._is_due(rest)):
            return
        rest = self._ledger.pastes.gather(rest)
        if turn.interrupt_with(prompts.steering_prompt(rest.author, rest.text)):
            self._ledger.extend(turn.request, rest.text)
            self._outcomes.move(rest, State.DONE, f"part of request {turn.request.number}")

    def _explain_delays(self) -> None:
        delay, why = self._delay()
        if why:
            for request in self._ledger.queued_and_untold(delay):
                self._outcomes.delayed(request, delay, f"queued: {why}")
            return
        for request in self._ledger.queued_and_untold(None):
            if ahead := self._ledger.ahead_of(request):
                self._outcomes.delayed(request, "queue", f"queued behind {ahead}")

    def _delay(self) -> tuple[str, str | None]:
        if asleep := self._bedtime.notice:
            return "sleep", f"I am {asleep}"
        if self._program.problem:
            return "backend", self._program.problem
        if self._desk.tidying == "compacting":  # Clearing takes no time.
            return "chore", "I am compacting my context"
        now, first = self._clock.seconds(), self._ledger.next_request()
        if first and first.reason == USAGE_LIMIT and now < first.not_before:
            return "limit", f"waiting for {USAGE_LIMIT}, until {moment(first.not_before, now)}"
        return "", None

    def _run(self, work: Coroutine[Deferred[Any], Any, None]) -> None:
        async def run(done: Deferred[None]) -> None:
            self._program.busy()
            try:
                await work
            except Exception:
                self._recover()
            self._job = None
            self._program.idle()
            self._changed()
            done.callback(None)

        self._job = Deferred()
        Deferred.fromCoroutine(run(self._job))

    def _recover(self) -> None:
        """Most likely the disk is full. The ledger still says what is open, so look again soon."""
        self._log.failure("Working on the queue")
        self._pause.after(PAUSE_AFTER_FAULT_SECONDS)
