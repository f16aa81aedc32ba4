"""Small JSON values that features keep: for a member, a channel or the server itself."""

import json
from typing import Any

from culture.server.core.events import Quit
from culture.server.core.identities import GUEST
from culture.server.store.database import Database

SERVER = ""


class Records:
    """One collection. An owner is an identity, a channel's key, or `SERVER`."""

    def __init__(self, database: Database, collection: str) -> None:
        self._database = database
        self._collection = collection

    def get(self, owner: str, key: str, default: Any = None) -> Any:
        rows = self._database.query(
            "SELECT value FROM records WHERE owner = ? AND collection = ? AND key = ?",
            owner,
            self._collection,
            key,
        )
        return json.loads(rows[0][0]) if rows else default

    def all(self, owner: str) -> dict[str, Any]:
        rows = self._database.query(
            "SELECT key, value FROM records WHERE owner = ? AND collection = ?",
            owner,
            self._collection,
        )
        return {key: json.loads(value) for key, value in rows}

    def has_any(self, owner: str) -> bool:
        query = "SELECT 1 FROM records WHERE owner = ? AND collection = ? LIMIT 1"
        return bool(self._database.query(query, owner, self._collection))

    def put(self, owner: str, key: str, value: object) -> None:
        """Store ``value``, or with None, remove what is there."""
        address = (owner, self._collection, key)
        if value is None:
            self._database.write(
                "DELETE FROM records WHERE owner = ? AND collection = ? AND key = ?", address
            )
        else:
            self._database.write(
                "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", (*address, json.dumps(value))
            )

    def make_room(self, owner: str, most: int) -> None:
        """If there are ``most`` values, remove the one whose JSON sorts first."""
        theirs, address = (
            "FROM records WHERE owner = ? AND collection = ?",
            (owner, self._collection),
        )
        if self._database.query(f"SELECT count(*) {theirs}", *address)[0][0] >= most:
            [(key, _)] = self._database.query(f"SELECT key, min(value) {theirs}", *address)
            self.put(owner, key, None)


def forget(database: Database, owner: str) -> None:
    database.write("DELETE FROM records WHERE owner = ?", (owner,))


def forget_guest(database: Database, quit: Quit) -> None:
    if quit.author.startswith(GUEST):
        forget(database, quit.author)


def forget_guests(database: Database) -> None:
    database.write(f"DELETE FROM records WHERE owner GLOB '{GUEST}*'", ())
