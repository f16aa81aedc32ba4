"""
Asking an `own` peer to do something now, and doing what it asks.

A call is not in the log, so it is never carried out hours later, when a link heals. Either frame
may be lost, so the caller repeats the call, and the other server repeats its first answer.
"""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from culture.protocol.splitting import cut
from culture.server.federation.sending.outgoing import Outgoing
from culture.server.federation.wire.frames import Answer, Call, Cursor, Frame

PATIENCE_SECONDS = 10
MAX_WAITING = 100  # For each peer.
_REPEAT_SECONDS = 1
_REMEMBERED_ANSWERS = 1000

NOT_SENT, UNANSWERED = "LINK_DOWN", "NO_ANSWER"

# It is given the peer's name and the call's arguments. It raises `CallFailed` to refuse.
Procedure = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]
_log = Logger()


class CallFailed(Exception):
    """The text is a sentence for people. Nothing was done, unless the code is `UNANSWERED`."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


@dataclass
class _Waiting:
    call: Call
    result: Deferred[dict[str, Any]]
    deadline: float
    answer: Answer | None = None


class OutgoingCalls:
    """The calls to one peer that have yet to end."""

    def __init__(
        self,
        clock: IReactorTime,
        peer: str,
        signal: Callable[[Frame], None],
        have: Callable[[], Cursor | None],
    ) -> None:
        """``have`` says how much of the peer's log is here."""
        self._clock = clock
        self._peer = peer
        self._signal = signal
        self._have = have
        self._waiting: dict[str, _Waiting] = {}
        self._repeats = LoopingCall(self._repeat)
        self._repeats.clock = clock

    def call(self, run: str, name: str, arguments: dict[str, Any]) -> Deferred[dict[str, Any]]:
        """``run`` is the peer's. It fires once what the call changed there can be read here."""
        if len(self._waiting) >= MAX_WAITING:
            why = f"{MAX_WAITING} commands wait for {self._peer} already; try again in a moment"
            raise CallFailed("LIMIT_EXCEEDED", why)
        call = Call(secrets.token_hex(16), run, name, arguments)
        deadline = self._clock.seconds() + PATIENCE_SECONDS
        waiting = self._waiting[call.id] = _Waiting(call, Deferred(), deadline)
        if not self._repeats.running:
            self._repeats.start(_REPEAT_SECONDS, now=False)
        self._signal(call)
        return waiting.result

    def answered(self, answer: Answer) -> None:
        if waiting := self._waiting.get(answer.id):
            waiting.answer = waiting.answer or answer
            self.end_those_caught_up()

    def end_those_caught_up(self) -> None:
        have = self._have()
        for waiting in list(self._waiting.values()):
            if answer := waiting.answer:
                head = answer.head
                if head is None or (have and have.run == head.run and have >= head):
                    self._end(waiting)

    def end_all(self) -> None:
        for waiting in list(self._waiting.values()):
            self._end(waiting)

    def _repeat(self) -> None:
        for waiting in list(self._waiting.values()):
            if self._clock.seconds() >= waiting.deadline:
                self._end(waiting)
            elif waiting.answer is None:
                self._signal(waiting.call)

    def _end(self, waiting: _Waiting) -> None:
        if self._waiting.pop(waiting.call.id, None) is None:
            return
        if not self._waiting:
            self._repeats.stop()
        if (answer := waiting.answer) is None:
            waiting.result.errback(_unanswered(self._peer, "did not answer"))
        elif answer.refusal is not None:
            waiting.result.errback(CallFailed(*answer.refusal))
        else:
            waiting.result.callback(answer.result)


class IncomingCalls:
    """Carries out each call of one peer once."""

    def __init__(
        self,
        server: str,
        peer: str,
        outgoing: Outgoing,
        procedures: Mapping[str, Procedure],
        signal: Callable[[Frame], None],
    ) -> None:
        self._server = server
        self._peer = peer
        self._outgoing = outgoing
        self._procedures = procedures
        self._signal = signal
        self._answers: dict[str, Answer | None] = {}  # None while it is being carried out.

    def take(self, call: Call) -> None:
        if call.id not in self._answers:
            self._answers[call.id] = None
            if len(self._answers) > _REMEMBERED_ANSWERS:
                del self._answers[next(iter(self._answers))]
            Deferred.fromCoroutine(self._answer(call))
        elif answer := self._answers[call.id]:
            self._signal(answer)

    async def _answer(self, call: Call) -> None:
        try:
            result = await self._carry_out(call)
            head = Cursor(self._outgoing.run, self._outgoing.head())
            answer = Answer(call.id, result, head=head)
        except CallFailed as refused:
            answer = Answer(
                call.id, refusal=(refused.code, cut(" ".join(str(refused).split()), 1024))
            )
        except Exception:
            _log.failure("In a call from {peer}", peer=self._peer)
            answer = Answer(call.id, refusal=(UNANSWERED, str(_unanswered(self._server, "failed"))))
        if call.id in self._answers:
            self._answers[call.id] = answer
        self._signal(answer)

    async def _carry_out(self, call: Call) -> dict[str, Any]:
        # The answers of an earlier run are forgotten, so this may be a repeat of what was done.
        if call.run != self._outgoing.run:
            raise _unanswered(self._server, "was restarted")
        if call.name not in self._procedures:
            raise CallFailed("UNKNOWN_COMMAND", f"{self._server} cannot do that; upgrade it")
        return await self._procedures[call.name](self._peer, call.arguments)


def _unanswered(server: str, what: str) -> CallFailed:
    why = f"{server} {what}, so it may or may not have done that; look before you try again"
    return CallFailed(UNANSWERED, why)
