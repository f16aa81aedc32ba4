"""Moves a request to its next state and tells its author, in one commit."""

from collections.abc import Callable
from typing import Any

from twisted.logger import Logger

from culture.config.daemon import AlertEvent
from culture.harness.core.requests import OPEN, USAGE_LIMIT, Kind, Request, State
from culture.harness.core.wording import clip
from culture.harness.io.database import Database
from culture.harness.io.ledger import Ledger
from culture.harness.io.link import Link
from culture.harness.io.outbox import Outbox
from culture.harness.io.timers import Pulse
from culture.protocol.extensions import CHAIN, REPLY, REQUEST, STATE
from culture.protocol.splitting import as_text
from culture.protocol.threads import in_thread
from culture.telemetry.context import tags_for

RaiseAlert = Callable[[AlertEvent, str], None]

_MAX_REASON_CHARACTERS = 1000
_ENDINGS = {
    State.FAILED: "failed: {reason}. !retry {number} runs it again.",
    State.INTERRUPTED: (
        "was interrupted: {reason}. Some of it may be done. !retry {number} runs it again."
    ),
    State.CANCELLED: "was {reason}.",
    State.REFUSED: "is refused: {reason}.",
}


class Outcomes:
    _log = Logger()

    def __init__(
        self, database: Database, ledger: Ledger, outbox: Outbox, link: Link, changed: Pulse
    ) -> None:
        self._database = database
        self._ledger = ledger
        self._outbox = outbox
        self._link = link
        self._changed = changed

    def tell(self, request: Request, state: State, text: str, **tags: str) -> str:
        """Post a notice about a request, where it came from. Returns its key in the outbox."""
        if request.kind is Kind.MENTION:
            text = f"{request.author}: {text}"
        return self._post(request, text, _tags(request, state) | tags, notice=True)

    def delayed(self, request: Request, delay: str, why: str) -> None:
        with self._database.transaction():
            self._ledger.update(request, told=delay)
            if request.kind is not Kind.POLL and request.follows is None:
                self.tell(request, State.QUEUED, f"Request {request.number} is {why}.")

    def move(self, request: Request, state: State, reason: str = "", **changes: Any) -> Request:
        """Change state with no message; clients that read tags still see it."""
        request = self._move(request, state, reason, **changes)
        self.mark(request, _tags(request, state))
        return request

    def mark(self, request: Request, tags: dict[str, str]) -> None:
        """Tell clients that read tags, if they can be reached now."""
        if self._link.client and tags:
            self._link.client.tag(request.address, tags)

    def hold(self, request: Request, until: float, when: str) -> None:
        with self._database.transaction():
            hits = request.limit_hits + 1
            self._move(request, State.WAITING, USAGE_LIMIT, not_before=until, limit_hits=hits)
            if request.kind is not Kind.POLL and hits == 1:
                text = f"Request {request.number} is waiting for {USAGE_LIMIT}, until {when}."
                self.tell(request, State.WAITING, text)

    def answer(self, request: Request, text: str, state: State = State.DONE) -> None:
        with self._database.transaction():
            if state not in OPEN:
                self._move(request, state)
            self._post(request, text, _tags(request, state) | {CHAIN: request.chain.passed_on()})

    def end(self, request: Request, state: State, reason: str) -> None:
        """Close a request that has no answer, and say why. Nobody is waiting for a poll."""
        reason = clip(as_text(reason), _MAX_REASON_CHARACTERS).rstrip(".")
        ending = _ENDINGS.get(state, "{reason}.").format(reason=reason, number=request.number)
        with self._database.transaction():
            self._move(request, state, reason)
            if request.kind is not Kind.POLL:
                self.tell(request, state, f"Request {request.number} {ending}")

    def stop_chain(self, request: Request, reason: str) -> None:
        """Refuse, in a notice whose chain tag stops the chain for every agent that hears it."""
        with self._database.transaction():
            self._move(request, State.REFUSED, reason)
            text = f"Request {request.number} is refused: {reason}."
            if request.kind is Kind.POLL:
                if self._ledger.chain_stopped(request.chain.root):
                    return
                text = f"I am staying out of this exchange: {reason}."
            self.tell(request, State.REFUSED, text, **{CHAIN: request.chain.passed_on()})

    def _move(self, request: Request, state: State, reason: str = "", **changes: Any) -> Request:
        self._log.info("{origin}: {state} {why}", origin=request.origin, state=state, why=reason)
        self._changed()
        return self._ledger.move(request, state, reason, **changes)

    def _post(self, request: Request, text: str, tags: dict[str, str], notice: bool = False) -> str:
        fallback = request.reply_nick if request.kind is Kind.MENTION else None
        text, tags = in_thread(request.thread, text), tags | tags_for(request.trace)
        return self._outbox.post(request.address, text, tags, notice=notice, fallback=fallback)


def _tags(request: Request, state: State) -> dict[str, str]:
    if request.kind is Kind.POLL:
        return {}
    return {REPLY: request.msgid, STATE: state, REQUEST: str(request.number)}
