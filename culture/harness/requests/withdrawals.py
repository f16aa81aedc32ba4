"""What follows when a message is deleted."""

from functools import partial

from culture.harness.chat.channels import Channels
from culture.harness.events import Events, JobCalledOff
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.pool import SessionPool
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.protocol.work import OPEN_STATES, Reason, State

_WITHDRAWN = Ending(State.CANCELLED, Reason.WITHDRAWN, "withdrawn, since its message was deleted")


class Withdrawals:
    """Keeps a deleted message from the model, as far as it has not got there yet."""

    def __init__(
        self,
        store: Store,
        writes: WriteQueue,
        ledger: Ledger,
        channels: Channels,
        sessions: SessionPool,
        events: Events,
    ) -> None:
        self._store = store
        self._writes = writes
        self._ledger = ledger
        self._channels = channels
        self._sessions = sessions
        self._events = events

    def message_deleted(self, target: str, msgid: str) -> None:
        self._writes.add(partial(self._erase, target, msgid))

    def _erase(self, target: str, msgid: str) -> None:
        self._channels.erase(target, msgid)
        self._store.pastes.remove(msgid)
        for id in self._store.files.remove(msgid):
            self._sessions.received.remove(id)
        if request := self._store.requests.with_msgid(msgid):
            self._withdraw(request)

    def _withdraw(self, request: Request) -> None:
        if request.job:
            self._events.publish(JobCalledOff(request, _WITHDRAWN))
        elif turn := self._sessions.turn_for(request):
            turn.abort(_WITHDRAWN)
        elif request.state in OPEN_STATES:
            self._ledger.end(request, _WITHDRAWN)
        # With no text it cannot be retried either.
        self._store.requests.update(request, text="")
