"""Moves a request to its next state and tells its author, in one commit."""

from typing import Any

from twisted.logger import Logger

from culture.contracts.events import Usage
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.outbox import Outbox
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.events import Events, MessageRefused, RequestChanged, Spent
from culture.harness.oversight.budget import Spending
from culture.harness.requests.request import (
    AWAITED,
    OPEN_STATES,
    Ending,
    Kind,
    Reason,
    Request,
    State,
)
from culture.harness.store.store import Store
from culture.harness.wording import clip
from culture.protocol.extensions import AUDIENCE, CHAIN, REPLY, REQUEST, STATE
from culture.protocol.splitting import as_text
from culture.protocol.threads import in_thread
from culture.telemetry.context import tags_for

_MAX_DETAIL_CHARACTERS = 1000
_ENDINGS = {
    State.FAILED: "failed: {detail}. !retry {number} runs it again.",
    State.INTERRUPTED: (
        "was interrupted: {detail}. Some of it may be done. !retry {number} runs it again."
    ),
    State.CANCELLED: "was {detail}.",
    State.REFUSED: "is refused: {detail}.",
    State.DONE: "is done, {detail}.",
}


class Ledger:
    """Every change to a request goes through here, with the message that tells of it."""

    _log = Logger()

    def __init__(
        self, store: Store, outbox: Outbox, connection: ConnectionState, events: Events
    ) -> None:
        self._store = store
        self._outbox = outbox
        self._connection = connection
        self._events = events
        events.subscribe(MessageRefused, self._note_undelivered)

    def add(self, request: Request) -> Request:
        return self._changed(self._store.requests.add(request))

    def update(self, request: Request, **changes: Any) -> Request:
        """Change anything but its state."""
        return self._changed(self._store.requests.update(request, **changes))

    def begin(self, request: Request) -> Request:
        # Once the model has the prompt, nothing may make us forget that it does.
        with self._store.surviving_power_loss(), self._store.transaction():
            self._spend(Spending(turns=0 if request.is_held_by_limit else 1))
            return self.move(request, State.WORKING)

    def record_usage(self, usage: Usage) -> None:
        self._spend(Spending(**vars(usage)))

    def tell(self, request: Request, state: State, text: str, **tags: str) -> str:
        """Post a notice about a request, where it came from. Returns its key in the outbox."""
        if request.kind is Kind.MENTION:
            text = f"{request.author}: {text}"
        return self._post(OutgoingKind.NOTICE, request, text, _tags(request, state) | tags)

    def tell_delay(self, request: Request, reason: Reason, why: str) -> None:
        with self._store.transaction():
            self._store.requests.update(request, told=reason)
            if request.kind is not Kind.POLL and request.follows is None:
                self.tell(request, State.QUEUED, f"Request {request.number} is {why}.")

    def move(
        self,
        request: Request,
        state: State,
        reason: Reason | None = None,
        detail: str = "",
        **changes: Any,
    ) -> Request:
        """Change state with no message; clients that read tags still see it."""
        request = self._move(request, state, reason, detail, **changes)
        self.mark(request, _tags(request, state))
        return request

    def mark(self, request: Request, tags: dict[str, str]) -> None:
        """Tell clients that read tags, if they can be reached now."""
        if self._connection.client and tags:
            self._connection.client.tag(request.address.target, tags | request.address.tags)

    def retry(self, request: Request) -> None:
        self.move(request, State.QUEUED, not_before=0, limit_hits=0, told=None)

    def hold_for_limit(self, request: Request, until: float, when: str) -> None:
        hits, limit = request.limit_hits + 1, Reason.USAGE_LIMIT
        with self._store.transaction():
            self._move(request, State.WAITING, limit, not_before=until, limit_hits=hits)
            if request.kind is not Kind.POLL and hits == 1:
                text = f"Request {request.number} is waiting for {AWAITED[limit]}, until {when}."
                self.tell(request, State.WAITING, text)

    def answer(self, request: Request, text: str) -> None:
        with self._store.transaction():
            self._move(request, State.DONE)
            self.add_to_answer(request, text, State.DONE)

    def add_to_answer(self, request: Request, text: str, state: State) -> None:
        """Post the model's words for a request, which stays in ``state``."""
        tags = _tags(request, state) | {CHAIN: request.chain.passed_on()}
        self._post(OutgoingKind.ANSWER, request, text, tags)

    def end(self, request: Request, ending: Ending) -> None:
        """Close a request that has no answer, and say why. Nobody is waiting for a poll."""
        detail = clip(as_text(ending.detail), _MAX_DETAIL_CHARACTERS).rstrip(".")
        words = _ENDINGS[ending.state].format(detail=detail, number=request.number)
        with self._store.transaction():
            self._move(request, ending.state, ending.reason, detail)
            if request.kind is not Kind.POLL:
                self.tell(request, ending.state, f"Request {request.number} {words}")

    def stop_chain(self, request: Request, detail: str) -> None:
        """Refuse, in a notice whose chain tag stops the chain for every agent that hears it."""
        with self._store.transaction():
            self._move(request, State.REFUSED, Reason.LOOP, detail)
            text = f"Request {request.number} is refused: {detail}."
            if request.kind is Kind.POLL:
                if self._store.chains.is_stopped(request.chain.root):
                    return
                text = f"I am staying out of this exchange: {detail}."
            self.tell(request, State.REFUSED, text, **{CHAIN: request.chain.passed_on()})

    def _note_undelivered(self, event: MessageRefused) -> None:
        message = event.message
        request = self._store.requests.find(message.request or 0)
        if message.kind is OutgoingKind.ANSWER and request and request.state not in OPEN_STATES:
            detail = "its answer could not be delivered"
            self.update(request, reason=Reason.UNDELIVERED, detail=detail)

    def _spend(self, spending: Spending) -> None:
        self._store.spending.add(spending)
        self._events.publish(Spent(spending))

    def _move(
        self,
        request: Request,
        state: State,
        reason: Reason | None = None,
        detail: str = "",
        **changes: Any,
    ) -> Request:
        if reason in AWAITED:
            detail = AWAITED[reason]
        self._log.info("{request}: {state} {why}", request=request.label, state=state, why=detail)
        moved = self._store.requests.move(request, state, reason=reason, detail=detail, **changes)
        return self._changed(moved)

    def _changed(self, request: Request) -> Request:
        self._events.publish(RequestChanged(request))
        return request

    def _post(self, kind: OutgoingKind, request: Request, text: str, tags: dict[str, str]) -> str:
        fallback = request.author_address if request.kind is Kind.MENTION else None
        text, tags = in_thread(request.thread, text), tags | tags_for(request.trace)
        if request.kind is Kind.DM and request.place.audience:
            tags[AUDIENCE] = request.place.audience
        message = Outgoing(kind, request.address, text, tags, fallback, request.number)
        return self._outbox.post(message)


def _tags(request: Request, state: State) -> dict[str, str]:
    if request.kind is Kind.POLL:
        return {}
    return {REPLY: request.msgid, STATE: state, REQUEST: str(request.number)}
