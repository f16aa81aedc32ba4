"""Ways to take one of the harness's safeguards out, to show that the checker notices."""

from culture.harness.chat.inbox import Inbox
from culture.harness.chat.outbox import Outbox
from culture.harness.requests.claims import Claims
from culture.harness.requests.reconciler import Reconciler


def break_outbox():
    """Forget a message as it is sent, not when the server has echoed it."""
    deliver = Outbox._deliver

    async def carelessly(self, client, message):
        self.settle(message.key, "")
        await deliver(self, client, message)

    Outbox._deliver = carelessly


def break_catch_up():
    async def nothing(self, client):
        while self._held:
            self._take(self._held.pop(0))

    Inbox._catch_up = nothing


def break_claim():
    """Trust the ledger alone: ask the server neither what may begin nor what has been done."""

    async def granted(self, request):
        return True

    async def nothing(self, client):
        pass

    Claims.claim = granted
    Reconciler.run = nothing


SABOTAGES = {"outbox": break_outbox, "catch-up": break_catch_up, "claim": break_claim}
