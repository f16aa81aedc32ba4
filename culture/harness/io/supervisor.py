"""Watches the model work, whispers when it goes wrong, and calls for a person if that fails."""

from collections.abc import Callable

from twisted.internet.defer import CancelledError, Deferred
from twisted.logger import Logger

from culture.config import daemon
from culture.harness.core.prompts import whisper_prompt
from culture.harness.core.supervision import Concern, Response, Watch, parse_verdict
from culture.harness.core.wording import clip
from culture.harness.io.judge import Judge
from culture.harness.io.outcomes import RaiseAlert
from culture.harness.io.turn import Desk, Turn


class Supervisor:
    _log = Logger()

    def __init__(
        self,
        config: daemon.Supervisor,
        judge: Judge,
        desk: Desk,
        raise_alert: RaiseAlert,
        over_budget: Callable[[], object],
    ) -> None:
        self.status = "watching" if config.enabled else "off"
        self._enabled = config.enabled
        self._whispers = config.escalation_threshold - 1
        self._watch = Watch(config)
        self._judge = judge
        self._desk = desk
        self._raise_alert = raise_alert
        self._over_budget = over_budget
        self._judging: Deferred[None] | None = None

    def turn_began(self, prompt: str) -> None:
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
        self._watch.turn_ended()
        self._consult()

    async def stop(self) -> None:
        self._enabled = False
        if judging := self._judging:
            judging.cancel()
            await judging

    def _consult(self) -> None:
        idle = self._judging is None or self._judging.called
        if (
            self._enabled
            and idle
            and not self._over_budget()
            and (question := self._watch.question())
        ):
            self._judging = Deferred.fromCoroutine(self._get_verdict(question))

    async def _get_verdict(self, question: str) -> None:
        try:
            concern = parse_verdict(await self._judge.ask(question))
        except CancelledError:
            return
        except Exception as error:
            cause = self._judge.masked(str(error)) or type(error).__name__
            self.status = f"failing: {clip(cause, 300)}"
            self._log.warn("The supervisor is {status}", status=self.status)
            return
        self.status = "watching"
        self._respond(concern)
        self._deliver()

    def _respond(self, concern: Concern | None) -> None:
        response = self._watch.judged(concern)
        if concern and response is Response.WHISPER:
            self._log.info("Whispering: the agent is {kind}", kind=concern.kind)
            self._desk.whisper = whisper_prompt(concern.advice)
        elif concern and response is Response.ESCALATE:
            where = f" on {self._desk.turn.request.origin}" if self._desk.turn else ""
            self._raise_alert(
                "agent_spiraling",
                f"It is {concern.kind}{where}, and {self._whispers} whispers did not help. "
                "!status shows more; !stop or !steer step in.",
            )

    def _deliver(self) -> None:
        if self._desk.turn and self._desk.whisper:
            Deferred.fromCoroutine(self._whisper(self._desk.turn, *self._desk.take_whisper()))

    async def _whisper(self, turn: Turn, text: str) -> None:
        if await turn.inject(text):
            return
        # Cancel and continue, but only between tool calls: a whisper must not end a command.
        if turn.open_calls or turn.waits or not turn.interrupt_with(text):
            self._desk.whisper = self._desk.whisper or text
