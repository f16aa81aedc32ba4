"""What the server remembers of each bot."""

from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from typing import Any

from culture.protocol.names import fold
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records

MAX_REMEMBERED = 10_000
_PRUNE_EVERY = 250


@dataclass(frozen=True)
class BotRecord:
    holds_nick: bool = False
    runs: int = 0
    last_run: float | None = None
    problem: str | None = None  # The latest.
    problem_at: float | None = None
    failing: bool = False  # From a problem until a run goes well, or the bot is loaded anew.
    task_key: str = ""  # With which it adds its task.
    task: str = ""  # The server and the number of the last that it added.


class BotRecords:
    """By the bot's name without the server's prefix. ``culture bot`` reads these too."""

    def __init__(self, database: Database) -> None:
        self._records = Records(database, "bots")

    def names(self) -> list[str]:
        return list(self._records.all(SERVER))

    def get(self, name: str) -> BotRecord:
        return BotRecord(**self._records.get(SERVER, fold(name), {}))

    def update(self, name: str, **changes: Any) -> None:
        self._records.put(SERVER, fold(name), asdict(replace(self.get(name), **changes)))

    def remove(self, name: str) -> None:
        self._records.put(SERVER, fold(name), None)


class HandledKeys:
    """A durable set of what one bot has dealt with. The oldest are forgotten."""

    def __init__(self, database: Database, identity: str) -> None:
        self._database = database
        self._identity = identity
        self._records = Records(database, "seen")
        self._added = 0
        self._serial: float | None = None

    def __contains__(self, key: str) -> bool:
        return self._records.get(self._identity, digest(key)) is not None

    def add(self, key: str) -> None:
        mine = "FROM records WHERE owner = ?1 AND collection = 'seen'"
        if self._serial is None:
            newest = f"SELECT coalesce(max(CAST(value AS REAL)), 0) {mine}"
            self._serial = float(self._database.query(newest, self._identity)[0][0])
        self._serial += 1
        self._records.put(self._identity, digest(key), self._serial)
        if self._added % _PRUNE_EVERY == 0:
            newest_first = "ORDER BY CAST(value AS REAL) DESC LIMIT -1 OFFSET ?2"
            self._database.write(
                f"DELETE {mine} AND key IN (SELECT key {mine} {newest_first})",
                (self._identity, MAX_REMEMBERED),
            )
        self._added += 1


def digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()[:32]
