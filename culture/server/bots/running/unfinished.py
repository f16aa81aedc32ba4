"""The runs of a bot's handler that an event or a schedule called for, and that have not ended."""

import secrets
from contextlib import suppress
from dataclasses import replace

from culture.server.bots.running.running_bot import Occasion
from culture.server.bots.webhooks.inbox import MAX_TRIES
from culture.server.store.database import Database
from culture.server.store.records import Records
from culture.sqlite import StorageFault


class UnfinishedRuns:
    """A handler may be slow, so the server can stop with many runs waiting for it."""

    def __init__(self, database: Database, identity: str) -> None:
        self._records = Records(database, "runs")
        self._identity = identity
        self._serial = 0

    def add(self, occasion: Occasion) -> Occasion:
        """It is given an id, by which a second try posts nothing twice."""
        occasion = replace(occasion, delivery=secrets.token_hex(16))
        self._serial += 1
        with suppress(StorageFault):
            self._put(occasion, self._serial, 1)
        return occasion

    def remove(self, occasion: Occasion) -> None:
        if occasion.delivery is not None:
            with suppress(StorageFault):
                self._records.put(self._identity, occasion.delivery, None)

    def resume(self) -> list[tuple[Occasion, bool]]:
        """Those from before a restart, in order, each with whether it may be tried again."""
        found = []
        for serial, tries, saved in sorted(
            self._records.all(self._identity).values(), key=lambda each: each[0]
        ):
            occasion, self._serial = Occasion(**saved), serial
            self._put(occasion, serial, tries + 1)
            found.append((occasion, tries < MAX_TRIES))
        return found

    def _put(self, occasion: Occasion, serial: int, tries: int) -> None:
        self._records.put(self._identity, str(occasion.delivery), [serial, tries, vars(occasion)])
