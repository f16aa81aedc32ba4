"""The accounts of linked servers, so that one who is offline can still be sent a message."""

from collections.abc import Mapping

from culture.protocol.names import fold
from culture.server.store.database import Database

MAX_ACCOUNTS = 100_000  # For each server.


class RemoteAccounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str) -> tuple[str, str] | None:
        """Its name as it is spelt, and its identity."""
        found = self._database.query(
            "SELECT name, identity FROM remote_accounts WHERE name = ?", name
        )
        return found[0] if found else None

    def name_of(self, identity: str) -> str | None:
        query = "SELECT name FROM remote_accounts WHERE identity = ?"
        return next((name for (name,) in self._database.query(query, identity)), None)

    def learn(self, server: str, name: str, identity: str) -> None:
        if self.find(name) != (name, identity) and self._count(server) < MAX_ACCOUNTS:
            self._put(server, {name: identity})

    def replace(self, server: str, identities: Mapping[str, str]) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM remote_accounts WHERE server = ?", (fold(server),))
            self._put(server, identities)

    def servers(self) -> set[str]:
        return {name for (name,) in self._database.query("SELECT server FROM remote_accounts")}

    def _count(self, server: str) -> int:
        query = "SELECT count(*) FROM remote_accounts WHERE server = ?"
        return int(self._database.query(query, fold(server))[0][0])

    def _put(self, server: str, identities: Mapping[str, str]) -> None:
        self._database.write(
            "INSERT OR REPLACE INTO remote_accounts VALUES (?, ?, ?)",
            *((name, identity, fold(server)) for name, identity in identities.items()),
        )
