"""The table of messages in which the model handed work to other agents."""

from culture.harness.store.database import Database


class DelegationTable:
    """For each such message, the request during which it was sent."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def expect(self, key: str, request: int) -> None:
        """Its msgid is not known until the server has stored it."""
        self._execute("REPLACE INTO delegations VALUES (?, NULL, ?)", (key, request))

    def note_stored(self, key: str, msgid: str) -> None:
        # The parts of a long message have its key, a dot and a number. The first has the names.
        self._execute(
            "UPDATE delegations SET msgid = ? WHERE key = ? AND msgid IS NULL",
            (msgid, key.partition(".")[0]),
        )

    def request_of(self, msgid: str) -> int | None:
        row = self._execute("SELECT request FROM delegations WHERE msgid = ?", (msgid,)).fetchone()
        return row["request"] if row else None

    def prune(self, cutoff: float) -> None:
        self._execute("DELETE FROM delegations WHERE request NOT IN (SELECT number FROM requests)")
