"""How long this server has run, over all of its starts. No setting of the clock changes it."""

from twisted.internet.interfaces import IReactorTime

from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records


class RunningTime:
    def __init__(self, clock: IReactorTime, database: Database) -> None:
        self._clock = clock
        self._records = Records(database, "mesh")
        self._offset: float = self._records.get(SERVER, "running", 0) - clock.seconds()

    def seconds(self) -> float:
        return self._clock.seconds() + self._offset

    def save(self) -> None:
        """The next start goes on from here."""
        self._records.put(SERVER, "running", self.seconds())
