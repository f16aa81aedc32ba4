"""Watches the model work, whispers when it goes wrong, and calls for a person if that fails."""

from collections.abc import Callable

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger

from culture.config import daemon
from culture.harness.oversight.judge import Judge, NoVerdict
from culture.harness.oversight.supervision import Concern, Response, Watch
from culture.harness.places import OPEN
from culture.harness.sessions.prompts import whisper_prompt
from culture.harness.sessions.turn import Turn
from culture.net.alerts import RaiseAlert
from culture.protocol.steps import StepKind


class Supervisor:
    """The supervisor of one session. What it sees and what it whispers stay in that session."""

    _log = Logger()

    def __init__(
        self,
        config: daemon.Supervisor,
        judge: Judge,
        raise_alert: RaiseAlert,
        over_budget: Callable[[], object],
    ) -> None:
        self._config = config
        self._enabled = config.enabled
        self._watch = Watch(config)
        self._judge = judge
        self._raise_alert = raise_alert
        self._over_budget = over_budget
        self._turn: Turn | None = None
        self._place = OPEN
        self._whisper: str | None = None  # Kept until a prompt can carry it.
        self._judging: Deferred[None] | None = None

    @property
    def is_judging(self) -> bool:
        return self._judging is not None and not self._judging.called

    def turn_began(self, turn: Turn, prompt: str) -> None:
        self._turn, self._place = turn, turn.request.place
        self._watch.turn_began(prompt)

    def said(self, text: str) -> None:
        self._watch.said(text)

    def called(self, call: str, output: str, failed: bool) -> None:
        if not self._enabled:
            return
        if concern := self._watch.called(call, output, failed):
            self._respond(concern)
        self._deliver()
        self._consult()

    def turn_ended(self) -> None:
        self._turn = None

    def answered(self) -> None:
        """The turn that has ended gave an answer, which counts as a step."""
        self._watch.turn_ended()
        self._consult()

    def take_whisper(self) -> str:
        whisper, self._whisper = self._whisper, None
        return whisper or ""

    def forget(self) -> None:
        """The session was cleared, and advice on its past would bring some of that back."""
        self._watch, self._whisper = Watch(self._config), None
        if self._judging:
            self._judging.cancel()

    async def stop(self) -> None:
        self._enabled = False
        if judging := self._judging:
            judging.cancel()
            await judging

    def _consult(self) -> None:
        able = self._enabled and not self.is_judging and not self._over_budget()
        if able and (question := self._watch.question()):
            self._judging = Deferred.fromCoroutine(self._get_verdict(question))

    async def _get_verdict(self, question: str) -> None:
        try:
            concern = await self._judge.verdict(question, self._place)
        except (CancelledError, NoVerdict):
            return
        self._respond(concern)
        self._deliver()

    def _respond(self, concern: Concern | None) -> None:
        response = self._watch.judged(concern)
        if concern and response is Response.WHISPER:
            self._log.info("Whispering: the agent is {kind}", kind=concern.kind)
            self._whisper = whisper_prompt(concern.advice)
        elif concern and response is Response.ESCALATE:
            where = f" on {self._turn.request.label}" if self._turn else ""
            whispers = self._config.escalation_threshold - 1
            self._raise_alert(
                "agent_spiraling",
                f"It is {concern.kind}{where}, and {whispers} whispers did not help. "
                "!status shows more; !stop or !steer step in.",
                request=self._turn.request.number if self._turn else None,
            )

    def _deliver(self) -> None:
        if self._turn and self._whisper:
            Deferred.fromCoroutine(self._whisper_into(self._turn, self.take_whisper()))

    async def _whisper_into(self, turn: Turn, text: str) -> None:
        # Or else cancel and continue, but between tool calls: a whisper must not end a command.
        if await turn.inject(text) or (
            not (turn.open_calls or turn.waits) and turn.interrupt_with(text)
        ):
            turn.record.add(StepKind.WHISPER, text)
        else:
            self._whisper = self._whisper or text
