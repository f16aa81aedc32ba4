"""The tables of sessions, and of the chores that wait for them."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass
from secrets import token_hex

from culture.harness.places import Address, Place, ReplyTo
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.harness.store.database import Database

_OF_TASK = "coalesce(place, '') LIKE 'task %'"


@dataclass(frozen=True)
class StoredSession:
    """A session, whether or not its program is running."""

    place: Place
    folder: str  # Empty for the session from before there were places.
    used_at: float


class SessionTable:
    """Each place's session, and the id by which each program knows its conversation."""

    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._database = database
        self._execute = database.execute

    def open(self, place: Place, may_inherit: bool) -> str:
        """The folder of the session of ``place``, which is made if there is none."""
        values = {"place": place.key, "name": place.name, "now": self._now(), "new": token_hex(6)}
        if may_inherit:
            self._execute(
                """UPDATE OR IGNORE sessions SET place = :place, name = :name, used_at = :now
                   WHERE place IS NULL""",
                values,
            )
        self._execute(
            "INSERT OR IGNORE INTO sessions VALUES (:new, :place, :name, :now, 0)", values
        )
        found = self._execute("SELECT folder FROM sessions WHERE place = :place", values)
        return str(found.fetchone()[0])

    def disown(self, folder: str) -> None:
        self._execute("UPDATE sessions SET place = NULL, name = '' WHERE folder = ?", (folder,))

    def note_use(self, folder: str) -> None:
        """The order of the rows is the order of use, whatever the clock says."""
        self._execute(
            """UPDATE sessions SET used_at = ?, rowid = (SELECT max(rowid) + 1 FROM sessions)
               WHERE folder = ?""",
            (self._now(), folder),
        )
        self._execute("UPDATE conversations SET used = 1 WHERE folder = ?", (folder,))

    def all(self) -> list[StoredSession]:
        """Those of chat, the most lately used first."""
        query = f"SELECT * FROM sessions WHERE place NOTNULL AND NOT {_OF_TASK} ORDER BY rowid DESC"
        return [
            StoredSession(Place.from_key(row["place"], row["name"]), row["folder"], row["used_at"])
            for row in self._execute(query)
        ]

    def expired(self, cutoff: float, keep: int) -> list[str]:
        """The folders of those unused since ``cutoff``, and of all but the ``keep`` latest."""
        # Tasks are counted apart, so that a long backlog pushes out nobody's conversation.
        rows = self._execute(
            f"""SELECT folder FROM (
                    SELECT *, row_number() OVER (PARTITION BY {_OF_TASK} ORDER BY rowid DESC) AS age
                    FROM sessions
                ) WHERE used_at < ? OR age > ?""",
            (cutoff, keep),
        )
        return [row["folder"] for row in rows]

    def remove(self, folder: str) -> None:
        with self._database.transaction():
            self.forget_conversations(folder)
            self._execute("DELETE FROM session_models WHERE folder = ?", (folder,))
            self._execute("DELETE FROM sessions WHERE folder = ?", (folder,))

    def conversation(self, folder: str, program: str) -> str | None:
        query = "SELECT id FROM conversations WHERE folder = ? AND program = ?"
        row = self._execute(query, (folder, program)).fetchone()
        return row["id"] if row else None

    def note_conversation(self, folder: str, program: str, conversation: str, used: bool) -> None:
        if conversation != self.conversation(folder, program):
            row = (folder, program, conversation, used)
            self._execute("REPLACE INTO conversations VALUES (?, ?, ?, ?, 0)", row)

    def notes_given(self, folder: str, program: str) -> int:
        query = "SELECT total(notes) FROM conversations WHERE folder = ? AND program = ?"
        return int(self._execute(query, (folder, program)).fetchone()[0])

    def set_notes_given(self, folder: str, program: str, count: int) -> None:
        query = "UPDATE conversations SET notes = ? WHERE folder = ? AND program = ?"
        self._execute(query, (count, folder, program))

    def has_had_a_turn(self, folder: str, program: str) -> bool:
        query = "SELECT 1 FROM conversations WHERE folder = ? AND program = ? AND used"
        return self._execute(query, (folder, program)).fetchone() is not None

    def note_loss(self, folder: str, program: str) -> None:
        """The program no longer has the stored conversation."""
        self._execute(
            """UPDATE sessions SET lost = 1 WHERE folder IN
               (SELECT folder FROM conversations WHERE folder = ? AND program = ? AND used)""",
            (folder, program),
        )

    def take_loss(self, folder: str) -> bool:
        """Whether there is a loss to tell of. From now on there is not."""
        query = "UPDATE sessions SET lost = 0 WHERE folder = ? AND lost"
        return bool(self._execute(query, (folder,)).rowcount)

    def model(self, folder: str, program: str) -> str | None:
        """The one that was chosen for this session, in place of the agent's."""
        query = "SELECT model FROM session_models WHERE folder = ? AND program = ?"
        row = self._execute(query, (folder, program)).fetchone()
        return row["model"] or None if row else None

    def choose_model(self, folder: str, program: str, model: str | None) -> None:
        self._execute(
            "REPLACE INTO session_models VALUES (?, ?, ?)", (folder, program, model or "")
        )

    def forget_conversations(self, folder: str) -> None:
        self._execute("DELETE FROM conversations WHERE folder = ?", (folder,))


class ChoreTable:
    """The chores that were promised and not yet done: at most one of each kind for a place."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def add(self, chore: Chore) -> None:
        self._execute(
            """INSERT INTO chores VALUES (?, ?, ?, ?, ?)
               ON CONFLICT (place, kind) DO UPDATE
               SET reply_to = coalesce(excluded.reply_to, reply_to),
                   argument = excluded.argument""",
            (
                chore.place.key,
                chore.place.name,
                chore.kind,
                chore.reply_to and json.dumps(astuple(chore.reply_to)),
                chore.argument,
            ),
        )

    def all(self) -> list[Chore]:
        return [
            Chore(
                ChoreKind(kind),
                Place.from_key(place, name),
                reply_to and _reply_to(reply_to),
                argument,
            )
            for place, name, kind, reply_to, argument in self._execute(
                "SELECT * FROM chores ORDER BY rowid"
            )
        ]

    def remove(self, chore: Chore) -> None:
        query = "DELETE FROM chores WHERE place = ? AND kind = ?"
        self._execute(query, (chore.place.key, chore.kind))


def _reply_to(stored: str) -> ReplyTo:
    address, thread, msgid = json.loads(stored)
    return ReplyTo(Address(*address), thread, msgid)
