"""The table of actions that an owner has allowed for good."""

from dataclasses import dataclass
from hashlib import sha256

from culture.harness.places import Place
from culture.harness.store.database import Database
from culture.harness.wording import clip, unmasked

MAX_STANDING = 1000
_SUMMARY_CHARACTERS = 200


@dataclass(frozen=True)
class StandingApproval:
    """One ``!always``."""

    number: int
    summary: str  # The start of the action. Empty if an earlier release stored only the digest.
    place: Place  # Where the action was first wanted.
    owner: str


class StandingTable:
    """An action is known by the digest of all its text, so nothing else passes for it."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def add(self, action: str, place: Place, owner: str) -> int:
        summary = clip(unmasked(action), _SUMMARY_CHARACTERS)
        added = self._execute(
            "REPLACE INTO standing_approvals VALUES (NULL, ?, ?, ?, ?)",
            (_digest(action), summary, place.key, owner),
        )
        self._execute(
            """DELETE FROM standing_approvals WHERE number NOT IN
               (SELECT number FROM standing_approvals ORDER BY number DESC LIMIT ?)""",
            (MAX_STANDING,),
        )
        return added.lastrowid or 0

    def owner_of(self, action: str) -> str | None:
        """Who allowed exactly this for good, if anyone did."""
        query = "SELECT owner FROM standing_approvals WHERE digest = ?"
        row = self._execute(query, (_digest(action),)).fetchone()
        return row["owner"] if row else None

    def all(self) -> list[StandingApproval]:
        rows = self._execute("SELECT * FROM standing_approvals ORDER BY number")
        return [
            StandingApproval(number, summary, Place.from_key(place), owner)
            for number, _, summary, place, owner in rows
        ]

    def remove(self, number: int) -> bool:
        query = "DELETE FROM standing_approvals WHERE number = ?"
        return bool(self._execute(query, (number,)).rowcount)

    def clear(self) -> bool:
        """Returns whether there were any."""
        return bool(self._execute("DELETE FROM standing_approvals").rowcount)


def _digest(action: str) -> str:
    return sha256(action.encode(errors="surrogatepass")).hexdigest()
