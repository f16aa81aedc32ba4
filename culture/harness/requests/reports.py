"""Tells the server of each request and approval, through the outbox."""

from dataclasses import replace

from culture.harness.chat.outbox import Outbox
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.events import Events, OutboxEmptied
from culture.harness.places import Address
from culture.harness.requests.request import Request
from culture.harness.store.store import Store
from culture.protocol.work import ApprovalReport, RequestReport, State, data_tag, fitted, type_name

# So few that a new answer never waits long behind them.
BACKLOG_BATCH = 50


class WorkReports:
    """Numbers the reports, and works off the requests of which the server has never heard."""

    def __init__(self, store: Store, outbox: Outbox, events: Events) -> None:
        self._store = store
        self._outbox = outbox
        # The number of the request that asked each open question, by the question's msgid.
        self.questions: dict[str, int] = {}
        events.subscribe(OutboxEmptied, lambda _: self._report_backlog())

    @property
    def serial(self) -> int:
        """That of the latest report."""
        return int(self._store.recall("serial", 0))

    def continue_after(self, serial: int) -> None:
        self._store.remember("serial", serial)

    def report_request(self, request: Request) -> None:
        heard, heard_at = self._store.recall("cursor", (None, 0))
        asked = (msgid for msgid, number in self.questions.items() if number == request.number)
        report = RequestReport(
            request.msgid,
            request.number,
            request.kind,
            request.target,
            request.state,
            attempt=request.attempt,
            asker=request.author,
            identity=request.identity,
            private=not request.place.is_open,
            reason=request.reason or "",
            detail=request.detail,
            asked_at=request.asked_at,
            began_at=request.began_at,
            changed_at=request.changed_at,
            seconds=round(request.seconds, 3),
            spent=request.spent,
            denied=request.denied,
            changes=request.changes,
            answer_key=request.answer_key,
            heard=heard or "",
            heard_at=heard_at,
            held_until=request.not_before if request.is_held else 0,
            question_msgid=next(asked, "") if request.state is State.WAITING else "",
        )
        self._store.requests.update(request, serial=self.post(report))

    def post(self, report: RequestReport | ApprovalReport) -> int:
        """Returns the serial that it was given."""
        serial = self.serial + 1
        self.continue_after(serial)
        tags = data_tag(fitted(replace(report, serial=serial)))
        self._outbox.post(Outgoing(OutgoingKind.REPORT, Address(type_name(report)), "", tags))
        return serial

    def _report_backlog(self) -> None:
        with self._store.transaction():
            for request in self._store.requests.unreported(BACKLOG_BATCH):
                self.report_request(request)
