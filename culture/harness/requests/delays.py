"""Tells the author of a queued request why it has not begun."""

from culture.harness.oversight.reporter import StatusReporter
from culture.harness.places import SHARED
from culture.harness.requests.ledger import Ledger
from culture.harness.sessions.pool import SessionPool
from culture.harness.store.requests import RequestTable
from culture.protocol.work import Reason


class DelayNotices:
    """Each author hears of each cause once."""

    def __init__(
        self,
        requests: RequestTable,
        ledger: Ledger,
        sessions: SessionPool,
        reporter: StatusReporter,
    ) -> None:
        self._requests = requests
        self._ledger = ledger
        self._sessions = sessions
        self._reporter = reporter

    def explain(self) -> None:
        hold = self._reporter.hold()
        if hold is None or hold.reason is not Reason.ASLEEP:
            self._explain_faults()
        if hold and hold.reason is not Reason.BUDGET:  # That refuses a request, and says so.
            known = [hold.reason]
            if hold.reason is not Reason.ASLEEP:
                known += [Reason.BACKEND, Reason.ATTACHED]
            for request in self._requests.queued_and_not_told(*known):
                self._ledger.tell_delay(request, hold.reason, f"queued: I am {hold}")
        for request in self._requests.queued_and_not_told(*Reason):
            if ahead := self._requests.ahead_of(request):
                self._ledger.tell_delay(request, Reason.BEHIND, f"queued behind {ahead}")

    def _explain_faults(self) -> None:
        for session in self._sessions:
            place = None if session.place == SHARED else session.place
            if session.attachment.is_active:
                for request in self._requests.queued_and_not_told(Reason.ATTACHED, place=place):
                    why = "queued: a person has this session open in a terminal"
                    self._ledger.tell_delay(request, Reason.ATTACHED, why)
            elif fault := session.program.fault:
                for request in self._requests.queued_and_not_told(Reason.BACKEND, place=place):
                    problem = fault.describe(request.place.may_hear(fault.place))
                    self._ledger.tell_delay(request, Reason.BACKEND, f"queued: {problem}")
