"""Each author's share of the queue and of the outbox, so that no flood keeps an owner out."""

from dataclasses import dataclass, replace

from twisted.application.service import Service
from twisted.internet.interfaces import IReactorTime

from culture.harness.control.authority import Authority
from culture.harness.places import Address
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.store.requests import RequestTable
from culture.harness.timer import Timer
from culture.protocol.work import Reason, State

# Open requests. Those who are no owners have less than the whole between them.
MAX_OPEN = 1000
MAX_OPEN_OF_ONE_OWNER = 500
MAX_OPEN_OF_ALL_OTHERS = 400
MAX_OPEN_OF_ONE_OTHER = 50
# Past this many, the requests of one who is no owner wait for everyone else's.
PROMPT_SHARE = 5
# Replies to those who are no owners, in each period.
MAX_REPLIES_TO_ONE = 20
MAX_REPLIES_TO_ALL = 200
PERIOD_SECONDS = 30
# Past this many floods at once, those of one channel are summed up together.
_MAX_FLOODS_APART = 20

_NOT_ALLOWED = Ending(State.REFUSED, Reason.NOT_ALLOWED, "you are not in this agent's allow_from")


@dataclass
class _Flood:
    """The refusals that have followed one which was told."""

    last: Request
    count: int = 0


class Shares(Service):
    """Admits or refuses each new request, and sums up refusals that come in a flood."""

    def __init__(
        self, clock: IReactorTime, authority: Authority, requests: RequestTable, ledger: Ledger
    ) -> None:
        self._authority = authority
        self._requests = requests
        self._ledger = ledger
        self._floods: dict[tuple[str, Address], _Flood] = {}
        self._replies: dict[str, int] = {}
        self._period = Timer(clock, self._end_period)

    def stopService(self) -> None:
        super().stopService()
        self._end_period()
        self._period.close()

    def admit(self, request: Request, allowed: bool) -> bool:
        """Add a request to the ledger, queued or refused. Returns whether it is queued."""
        request = replace(request, for_owner=self._authority.owns(request.chain.account))
        queue = self._requests.census(request.identity)
        if refusal := (self._no_room(request, queue) if allowed else _NOT_ALLOWED):
            self._refuse(request, refusal)
            return False
        # Once one of an author's requests is deferred, later ones must not overtake it.
        deferred = queue.deferred > 0 or (not request.for_owner and queue.own >= PROMPT_SHARE)
        self._ledger.add(replace(request, deferred=deferred))
        return True

    def count_reply(self, identity: str) -> int:
        """Count a reply to one who is no owner. Returns how many more they may have; 0 is last."""
        self._begin_period()
        if sum(self._replies.values()) >= MAX_REPLIES_TO_ALL:
            return -1
        if (used := self._replies.get(identity, 0)) < MAX_REPLIES_TO_ONE:
            self._replies[identity] = used + 1
        return MAX_REPLIES_TO_ONE - used - 1

    def _no_room(self, request: Request, queue: RequestTable.Census) -> Ending | None:
        own_share = MAX_OPEN_OF_ONE_OWNER if request.for_owner else MAX_OPEN_OF_ONE_OTHER
        if queue.own >= own_share:
            return Ending(State.REFUSED, Reason.QUEUE_FULL, f"you have {own_share} queued already")
        others_full = not request.for_owner and queue.of_others >= MAX_OPEN_OF_ALL_OTHERS
        if others_full or queue.total >= MAX_OPEN:
            return Ending(State.REFUSED, Reason.QUEUE_FULL, f"{queue.total} are queued already")
        return None

    def _refuse(self, request: Request, refusal: Ending) -> None:
        key = request.identity, request.address
        if key not in self._floods and len(self._floods) >= _MAX_FLOODS_APART:
            key = "", request.address
        self._begin_period()
        if flood := self._floods.get(key):
            flood.last = self._ledger.add_refused(request, refusal)
            flood.count += 1
        else:
            request = self._ledger.add(request)
            self._ledger.end(request, refusal)
            self._floods[key] = _Flood(request)

    def _begin_period(self) -> None:
        if not self._period.is_set:
            self._period.after(PERIOD_SECONDS)

    def _end_period(self) -> None:
        self._replies.clear()
        # A flood that goes on is summed up again; one that has ended is forgotten.
        self._floods = {key: flood for key, flood in self._floods.items() if flood.count}
        for flood in self._floods.values():
            self._ledger.tell_of_refusals(flood.last, flood.count)
            flood.count = 0
            self._begin_period()
