"""How long a request waits when its provider will not take it, by the class of the error."""

from dataclasses import dataclass

from culture.contracts.events import Outcome, TurnEnd
from culture.harness.requests.request import Request
from culture.protocol.work import Reason

LONGEST_TOLD_WAIT_SECONDS = 8 * 86400


@dataclass(frozen=True)
class Backoff:
    """Waits that double, and how many there may be before the request fails."""

    first: float
    longest: float
    tries: int


BACKOFFS = {
    Reason.PROVIDER_DOWN: Backoff(5, 300, tries=11),  # Half an hour.
    Reason.USAGE_LIMIT: Backoff(60, 3600, tries=50),  # Two days, if no reset time is given.
    Reason.NEEDS_PERSON: Backoff(300, 3600, tries=200),  # Eight days.
}
_REASONS = {
    Outcome.UNAVAILABLE: Reason.PROVIDER_DOWN,
    Outcome.USAGE_LIMIT: Reason.USAGE_LIMIT,
    Outcome.NEEDS_PERSON: Reason.NEEDS_PERSON,
}


@dataclass(frozen=True)
class Wait:
    """One hold of a request."""

    reason: Reason
    seconds: float
    count: int  # Of its holds in a row for this reason, this one included.


class Holds:
    """Decides each hold. It remembers an outage that has cost one request already."""

    def __init__(self) -> None:
        self._outage_outlasted_a_request = False

    def provider_answered(self) -> None:
        self._outage_outlasted_a_request = False

    def wait_after(self, request: Request, end: TurnEnd, now: float) -> Wait | None:
        """None if the request is to end. ``request`` is as it was before the turn began."""
        reason = _REASONS.get(end.outcome)
        if reason is None:
            return None
        if reason is Reason.PROVIDER_DOWN and self._outage_outlasted_a_request:
            # It is not that one request, then, and failing the next would burn through them all.
            reason = Reason.NEEDS_PERSON
        backoff, held = BACKOFFS[reason], request.limit_hits if request.reason is reason else 0
        if held >= backoff.tries:
            self._outage_outlasted_a_request |= reason is Reason.PROVIDER_DOWN
            return None
        seconds = min(backoff.first * 2 ** min(held, 20), backoff.longest)
        if end.retry_at is not None and end.retry_at > now:
            seconds = min(end.retry_at - now, LONGEST_TOLD_WAIT_SECONDS)
        return Wait(reason, seconds, held + 1)
