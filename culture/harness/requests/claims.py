"""Asks the server for the right to begin a request, which it grants once."""

from culture.client.errors import Disconnected, Refused
from culture.harness.chat.connection import ConnectionState
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.reconciler import Reconciler
from culture.harness.requests.request import Ending, Request
from culture.harness.requests.withdrawals import Withdrawals
from culture.harness.store.requests import RequestTable
from culture.protocol.message import Message
from culture.protocol.numerics import CLAIM_TAKEN, CLAIM_WITHDRAWN
from culture.protocol.work import Reason, State

# A server that takes longer is given up, and asked again on the next connection.
CLAIM_SECONDS = 20
_BEGUN_BEFORE = Ending(
    State.INTERRUPTED, Reason.AGENT_STOPPED, "an earlier run of the agent began it"
)


class Claims:
    """Whatever a ledger has forgotten, no attempt at a request reaches the model twice."""

    def __init__(
        self,
        connection: ConnectionState,
        requests: RequestTable,
        ledger: Ledger,
        reconciler: Reconciler,
        withdrawals: Withdrawals,
    ) -> None:
        self._connection = connection
        self._requests = requests
        self._ledger = ledger
        self._reconciler = reconciler
        self._withdrawals = withdrawals

    async def claim(self, request: Request) -> bool:
        """Whether it may begin. Raises `Refused` if the server cannot say for now."""
        try:
            client = self._connection.require()
            try:
                asking = Message("CLAIM", (request.msgid, str(request.attempt)))
                await client.request(asking, CLAIM_SECONDS)
            except Refused as refusal:
                if refusal.code == CLAIM_WITHDRAWN:  # It was deleted while the agent was away.
                    self._withdrawals.message_deleted(request.target, request.msgid)
                    return False
                if refusal.code != CLAIM_TAKEN:
                    raise
                adopted = await self._reconciler.adopt_ending(client, request)
                if not adopted and self._requests.find(request.number) == request:
                    self._ledger.end(request, _BEGUN_BEFORE)
                return False
        except Disconnected:
            return False
        return True

    async def may_land(self, request: Request) -> bool:
        """Whether a job is still its task's own. Raises `Refused` or `Disconnected`."""
        asking = Message("CLAIM", (request.msgid, str(request.attempt), "LAND"))
        try:
            await self._connection.require().request(asking, CLAIM_SECONDS)
        except Refused as refusal:
            if refusal.code not in (CLAIM_TAKEN, CLAIM_WITHDRAWN):
                raise
            return False
        return True
