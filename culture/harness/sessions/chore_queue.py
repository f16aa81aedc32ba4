"""Keeps the promise to compact, clear or change a session, across restarts."""

from collections.abc import Awaitable, Callable

from twisted.logger import Logger

from culture.harness.chat.outbox import Outbox
from culture.harness.events import ChoreChanged, Events
from culture.harness.requests.ledger import Ledger
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.harness.store.store import Store


class ChoreQueue:
    """Stores each chore when it is asked for, and reports how it went."""

    _log = Logger()

    def __init__(self, store: Store, ledger: Ledger, outbox: Outbox, events: Events) -> None:
        self._store = store
        self._ledger = ledger
        self._outbox = outbox
        self._events = events

    def add(self, chore: Chore) -> None:
        self._store.chores.add(chore)
        self._events.publish(ChoreChanged(chore))

    async def do(self, chore: Chore, carry_out: Callable[[Chore], Awaitable[str | None]]) -> None:
        # A compaction costs money, and may be what kills the daemon, so it is tried only once.
        if chore.kind is ChoreKind.COMPACT:
            self._store.chores.remove(chore)
        self._events.publish(ChoreChanged(chore))
        error = await carry_out(chore)
        text = f"The context is {chore.kind}ed."
        if error:
            text = f"Could not {chore.kind} the context: {error}"
        if chore.kind is ChoreKind.CHANGE_MODEL:
            model = chore.argument or "the agent's own model"
            text = f"Could not change to {model}: {error}" if error else f"Now using {model}."
        with self._store.transaction():
            if chore.kind is not ChoreKind.COMPACT:
                self._store.chores.remove(chore)
            if chore.reply_to:
                self._outbox.reply(chore.reply_to, text)
            if chore.kind is ChoreKind.CHANGE_MODEL and not error:
                self._ledger.lift_hold()  # A refusal, a limit or an outage may be one model's only.
        self._log.info("{text}", text=text)
        self._events.publish(ChoreChanged(chore))
