"""Moves a request to its next state and tells its author, in one commit."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from twisted.logger import Logger

from culture.contracts.events import Usage
from culture.harness.chat.outbox import Outbox
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.events import Events, MessageRefused, RequestChanged, Spent
from culture.harness.requests.delegation import hands_over
from culture.harness.requests.holds import Wait
from culture.harness.requests.reports import WorkReports
from culture.harness.requests.request import AWAITED, Ending, Request
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.wording import clip, moment, with_last_line
from culture.protocol.extensions import ATTEMPT, AUDIENCE, CHAIN, REPLY, REQUEST, STATE
from culture.protocol.splitting import as_text
from culture.protocol.steps import Changes
from culture.protocol.threads import in_thread
from culture.protocol.work import HOLDS, OPEN_STATES, Kind, Reason, Spending, State
from culture.telemetry.context import tags_for

MAX_TOLD = 5
_MAX_DETAIL_CHARACTERS = 1000
_ENDINGS = {
    State.FAILED: "failed: {detail}. {retry} runs it again.",
    State.INTERRUPTED: (
        "was interrupted: {detail}. Some of it may be done. {retry} runs it again."
    ),
    State.CANCELLED: "was {detail}.",
    State.REFUSED: "is refused: {detail}.",
    State.DONE: "is done, {detail}.",
}


class Ledger:
    """Every change to a request goes through here, with its message and its report."""

    _log = Logger()

    def __init__(
        self,
        now: Callable[[], float],
        store: Store,
        writes: WriteQueue,
        outbox: Outbox,
        reports: WorkReports,
        events: Events,
    ) -> None:
        self._now = now
        self._store = store
        self._writes = writes
        self._outbox = outbox
        self._reports = reports
        self._events = events
        events.subscribe(MessageRefused, self._note_undelivered)

    def add(self, request: Request) -> Request:
        with self._store.transaction():
            request = self._store.requests.add(request)
            self._report(request)
        return request

    def add_refused(self, request: Request, ending: Ending) -> Request:
        """One of a flood: it has no notice, and is reported when the outbox has nothing else."""
        refused = replace(request, state=ending.state, reason=ending.reason, detail=ending.detail)
        return self._store.requests.add(refused)

    def tell_of_refusals(self, last: Request, count: int) -> None:
        text = f"Request {last.number} is refused too: {last.detail}."
        if count > 1:
            text = f"{count} more requests, up to {last.number}, are refused too: {last.detail}."
        self._writes.add(partial(self.tell, last, State.REFUSED, text))

    def update(self, request: Request, **changes: Any) -> None:
        """Change when it may start, of which the server need not know."""
        self._events.publish(RequestChanged(self._store.requests.update(request, **changes)))

    def begin(self, request: Request) -> Request:
        """A job may need no model, so its turn is counted by `note_turn`."""
        with self._store.transaction():
            if request.kind is not Kind.TASK:
                self._spend(request, Spending(turns=0 if request.is_held else 1))
            return self.move(request, State.WORKING, began_at=self._now())

    def note_turn(self, request: Request) -> None:
        self._writes.add(partial(self._spend, request, Spending(turns=1)))

    @contextmanager
    def asking(self, request: Request, msgid: str) -> Iterator[None]:
        """Meanwhile, the request's reports name this question, which a person is to answer."""
        self._reports.questions[msgid] = request.number
        self._report_if_waiting(request)
        try:
            yield
        finally:
            del self._reports.questions[msgid]
            self._report_if_waiting(request)

    def _report_if_waiting(self, request: Request) -> None:
        """A request that waits for several things does not move when one of them comes or goes."""

        def report() -> None:
            current = self._store.requests.find(request.number)
            if current and current.state is State.WAITING:
                self._reports.report_request(current)

        self._writes.add(report)

    def note_wait(self, request: Request, state: State, reason: Reason | None) -> None:
        """A turn has begun or ended a wait. It goes on even if that cannot be stored yet."""
        self._writes.add(partial(self.move, request, state, reason))

    def note_reason(self, request: Request, reason: Reason) -> None:
        """Tell the server why a job has not begun, so that it can give it to another agent."""
        with self._store.transaction():
            self._report(self._store.requests.update(request, reason=reason))

    def note_denial(self, request: Request) -> None:
        self._writes.add(partial(self._store.requests.add_to_totals, request, denied=1))

    def note_time(self, request: Request, seconds: float) -> None:
        self._writes.add(partial(self._store.requests.add_to_totals, request, seconds=seconds))

    def note_changes(self, request: Request, changes: Changes) -> None:
        """While its turn runs, the report of how it ends will carry them."""
        if stored := self._store.requests.find(request.number):
            stored = self._store.requests.update(stored, changes=changes)
            if stored.state is not State.WORKING:
                self._report(stored)

    def note_usage(self, usage: Usage, request: Request | None = None) -> None:
        self._writes.add(partial(self._spend, request, Spending(**vars(usage))))

    def tell(self, request: Request, state: State, text: str, **tags: str) -> str:
        """Post a notice about a request, where it came from. Returns its key in the outbox."""
        tags = _tags(request, state) | tags
        return self._outbox.post(_message(OutgoingKind.NOTICE, request, text, tags))

    def tell_delay(self, request: Request, reason: Reason, why: str) -> None:
        """An author with many requests in the queue hears of the first few."""
        requests = self._store.requests
        with self._store.transaction():
            told = requests.count_told(request.identity, reason)
            requests.update(request, told=reason)
            is_own_message = request.follows is None and not request.continues
            if request.kind is not Kind.POLL and is_own_message and told < MAX_TOLD:
                last = " Later ones get no such notice; !queue lists them." * (told == MAX_TOLD - 1)
                self.tell(request, State.QUEUED, f"Request {request.number} is {why}.{last}")

    def move(
        self,
        request: Request,
        state: State,
        reason: Reason | None = None,
        detail: str = "",
        **changes: Any,
    ) -> Request:
        """Change state with no message; clients that read tags still see it."""
        with self._moving(request, state, reason, detail, **changes) as request:
            self.mark(request, _tags(request, state))
        return request

    def mark(self, request: Request, tags: dict[str, str]) -> None:
        """Tell clients that read tags."""
        if tags.keys() - {REPLY}:
            self._outbox.post(Outgoing(OutgoingKind.MARK, request.address, "", tags))

    def retry(self, request: Request) -> None:
        fresh = {"not_before": 0, "limit_hits": 0, "told": None, "answer_key": ""}
        self.move(request, State.QUEUED, None, "", attempt=request.attempt + 1, **fresh)

    def hold(self, request: Request, wait: Wait, error: str, cure: str) -> None:
        """Its turn is to go on later. The author is told once for each reason."""
        now, error = self._now(), clip(as_text(error), _MAX_DETAIL_CHARACTERS).rstrip(".")
        held = {"not_before": now + wait.seconds, "limit_hits": wait.count, "cure": cure}
        with self._moving(
            request, State.WAITING, wait.reason, error, attempt=request.attempt + 1, **held
        ):
            if request.kind is not Kind.POLL and wait.count == 1:
                text = f"Request {request.number} is waiting for {AWAITED[wait.reason]}"
                if wait.reason is Reason.USAGE_LIMIT:
                    text += f", until {moment(now + wait.seconds, now)}"
                self.tell(request, State.WAITING, f"{text} ({error})." if error else f"{text}.")

    def lift_hold(self, reasons: Container[Reason] = HOLDS) -> Request | None:
        """Have the requests that their provider holds tried now. Returns the first, if any."""
        requests = self._store.requests
        foremost = filter(None, (requests.next(), *requests.open_jobs()))
        held = [each for each in foremost if each.is_held and each.reason in reasons]
        for request in held:
            self.update(request, not_before=0, limit_hits=1)
        return next(iter(held), None)

    def answer(self, request: Request, text: str) -> None:
        with self._moving(request, State.DONE, answer_key=_ending_key(request)):
            tags = {CHAIN: request.chain.passed_on()}
            self._post_ending(OutgoingKind.ANSWER, request, State.DONE, text, tags)
            if request.kind is not Kind.DM:
                self.expect_answers(request, _ending_key(request), text)

    def answered_already(self, request: Request, key: str) -> None:
        """The model sent its answer with a tool, as the message with this key."""
        done = self.move(request, State.DONE, answer_key=key)
        if done.changes:
            self.tell(done, State.DONE, str(done.changes))

    def expect_answers(self, request: Request, key: str, text: str) -> None:
        """If the message with this key hands work to other agents, their answers come back."""
        # A job has one turn, so nothing could take up a later answer.
        if request.kind is not Kind.TASK and hands_over(request, text):
            self._store.delegations.expect(key, request.number)

    def add_to_answer(self, request: Request, text: str, state: State) -> str:
        """Post the model's words for a request, which stays in ``state``. Returns their key."""
        tags = _tags(request, state) | {CHAIN: request.chain.passed_on()}
        return self._outbox.post(_message(OutgoingKind.ANSWER, request, text, tags))

    def end(self, request: Request, ending: Ending) -> None:
        """Close a request that has no answer, and say why. Nobody is waiting for a poll."""
        detail = clip(as_text(ending.detail), _MAX_DETAIL_CHARACTERS).rstrip(".")
        retry = "!retry" if request.for_owner else "An owner's !retry"
        words = _ENDINGS[ending.state].format(detail=detail, retry=f"{retry} {request.number}")
        with self._moving(request, ending.state, ending.reason, detail):
            if request.kind is Kind.TASK:  # The server says what becomes of the task.
                self.mark(request, _tags(request, ending.state))
            elif request.kind is not Kind.POLL:
                text = f"Request {request.number} {words}"
                self._post_ending(OutgoingKind.NOTICE, request, ending.state, text, {})

    def stop_chain(self, request: Request, detail: str) -> None:
        """Refuse, in a notice whose chain tag stops the chain for every agent that hears it."""
        with self._moving(request, State.REFUSED, Reason.LOOP, detail):
            text = f"Request {request.number} is refused: {detail}."
            if request.kind is Kind.POLL:
                if self._store.chains.is_stopped(request.chain.root):
                    return
                text = f"I am staying out of this exchange: {detail}."
            tags = {CHAIN: request.chain.passed_on()}
            self._post_ending(OutgoingKind.NOTICE, request, State.REFUSED, text, tags)

    def _note_undelivered(self, event: MessageRefused) -> None:
        message = event.message
        request = self._store.requests.find(message.request or 0)
        if message.kind is OutgoingKind.ANSWER and request and request.state not in OPEN_STATES:
            changes = {"reason": Reason.UNDELIVERED, "detail": "its answer could not be delivered"}
            self._report(self._store.requests.update(request, **changes))

    def _spend(self, request: Request | None, spending: Spending) -> None:
        self._store.spending.add(spending)
        if request:
            self._store.requests.add_to_totals(request, spent=spending)
        self._events.publish(Spent(spending))

    @contextmanager
    def _moving(
        self,
        request: Request,
        state: State,
        reason: Reason | None = None,
        detail: str = "",
        **changes: Any,
    ) -> Iterator[Request]:
        """One commit: the new state, what the caller posts, and last the report."""
        if reason in AWAITED:
            detail = detail or AWAITED[reason]
        with self._store.transaction():
            moved = self._store.requests.move(
                request, state, reason=reason, detail=detail, **changes
            )
            yield moved
            self._report(moved)
        self._log.info("{request}: {state} {why}", request=request.label, state=state, why=detail)

    def _report(self, request: Request) -> None:
        self._reports.report_request(request)
        self._events.publish(RequestChanged(request))

    def _post_ending(
        self, kind: OutgoingKind, request: Request, state: State, text: str, tags: dict[str, str]
    ) -> None:
        if (stored := self._store.requests.find(request.number)) and stored.changes:
            text = with_last_line(text, str(stored.changes))
        tags = tags | _tags(request, state)
        if STATE in tags:
            tags[ATTEMPT] = str(request.attempt)
        self._outbox.post(replace(_message(kind, request, text, tags), key=_ending_key(request)))


def _ending_key(request: Request) -> str:
    """The same in every copy of a ledger, so that the server stores one ending for an attempt."""
    return sha256(f"{request.msgid} {request.attempt}".encode()).hexdigest()[:24]


def _message(kind: OutgoingKind, request: Request, text: str, tags: dict[str, str]) -> Outgoing:
    """A message about a request, for where it came from."""
    fallback = None
    if request.kind is Kind.MENTION:
        fallback = request.author_address
        if kind is OutgoingKind.NOTICE:
            text = f"{request.author}: {text}"
    text, tags = in_thread(request.thread, text), tags | tags_for(request.trace)
    if request.kind is Kind.DM and request.place.audience:
        tags[AUDIENCE] = request.place.audience
    return Outgoing(kind, request.address, text, tags, fallback, request.number)


def _tags(request: Request, state: State) -> dict[str, str]:
    if request.kind is Kind.POLL:
        return {}
    if request.continues:  # That request has had its ending, so this must not look like another.
        return {REPLY: request.continues}
    return {REPLY: request.msgid, STATE: state, REQUEST: str(request.number)}
