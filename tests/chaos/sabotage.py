"""twistd, with one of the harness's safeguards taken out, to show that the checker notices."""

import sys

from twisted.scripts.twistd import run

from culture.harness.chat.inbox import Inbox
from culture.harness.chat.outbox import Outbox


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


{"outbox": break_outbox, "catch-up": break_catch_up}[sys.argv.pop(1)]()
run()
