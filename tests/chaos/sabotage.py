"""twistd, with one of the harness's safeguards taken out, to show that the checker notices."""

import sys

from twisted.scripts.twistd import run

from culture.harness.io.inbox import Inbox
from culture.harness.io.outbox import Outbox


def break_outbox():
    """Forget a message as it is sent, not when the server has echoed it."""
    deliver = Outbox._deliver

    async def carelessly(self, client, row):
        self.settle(row["key"], "")
        await deliver(self, client, row)

    Outbox._deliver = carelessly


def break_catch_up():
    async def nothing(self, client):
        while self._held:
            self._take(self._held.pop(0))

    Inbox._catch_up = nothing


{"outbox": break_outbox, "catch-up": break_catch_up}[sys.argv.pop(1)]()
run()
