"""The tables that let an agent see a loop of agents."""

from collections.abc import Callable

from culture.harness.store.database import Database


class ChainTable:
    """The turns that agents were seen to take on each chain, and the chains that were stopped."""

    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._execute = database.execute

    def note_turn(self, root: str, turn: str) -> None:
        self._execute(
            "INSERT OR IGNORE INTO chain_turns VALUES (?, ?, ?)", (root, turn, self._now())
        )

    def turns(self, root: str) -> int:
        query = "SELECT count(*) FROM chain_turns WHERE root = ?"
        return int(self._execute(query, (root,)).fetchone()[0])

    def stop(self, root: str) -> None:
        self._execute("INSERT OR IGNORE INTO stopped_chains VALUES (?, ?)", (root, self._now()))

    def is_stopped(self, root: str) -> bool:
        query = "SELECT 1 FROM stopped_chains WHERE root = ?"
        return self._execute(query, (root,)).fetchone() is not None

    def prune(self, cutoff: float) -> None:
        for table in ("chain_turns", "stopped_chains"):
            self._execute(f"DELETE FROM {table} WHERE at < ?", (cutoff,))
