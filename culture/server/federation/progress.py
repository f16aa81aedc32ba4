"""How far each side of a link has come. It outlives a restart."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.protocol.names import fold
from culture.server.federation.wire.frames import Cursor
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records


@dataclass(frozen=True)
class Progress:
    name: str
    acknowledged: int  # The position in our log up to which the peer has it all.
    heard_at: float  # In `RunningTime`.
    confirmed: Cursor | None = None  # The same, in its own words.
    have: Cursor | None = None  # How much of its log we have.
    gap_at: float | None = None  # When it last said that some had been pruned unsent.
    since: int = 0  # The position in our log after which it began to be sent it.
    takes_work: bool = False  # As its last pulse said.
    gives_own: bool = False  # Likewise: whether it gives this server `own` trust.


class StoredProgress:
    def __init__(self, database: Database) -> None:
        self._records = Records(database, "peers")

    def all(self) -> list[Progress]:
        return list(map(_loaded, self._records.all(SERVER).values()))

    def get(self, name: str) -> Progress | None:
        stored = self._records.get(SERVER, fold(name))
        return _loaded(stored) if stored else None

    def put(self, progress: Progress) -> None:
        self._records.put(SERVER, fold(progress.name), asdict(progress))

    def update(self, name: str, /, **changes: Any) -> None:
        progress = self.get(name)
        assert progress is not None, "a peer is given its progress as it is added"
        self.put(replace(progress, **changes))

    def remove(self, name: str) -> None:
        self._records.put(SERVER, fold(name), None)


def _loaded(stored: dict[str, Any]) -> Progress:
    cursors = {key: Cursor(*stored[key]) for key in ("confirmed", "have") if stored[key]}
    return Progress(**{**stored, **cursors})


class RunningTime:
    """How long this server has run, over all of its starts. No setting of the clock changes it."""

    def __init__(self, clock: IReactorTime, database: Database) -> None:
        self._clock = clock
        self._records = Records(database, "mesh")
        self._offset: float = self._records.get(SERVER, "running", 0) - clock.seconds()

    def seconds(self) -> float:
        return self._clock.seconds() + self._offset

    def save(self) -> None:
        """The next start goes on from here."""
        self._records.put(SERVER, "running", self.seconds())
