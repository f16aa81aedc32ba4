"""Accounts. The server reads them at each use, so a change from outside holds at once."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from culture.config.server import ServerConfig
from culture.protocol.names import MAX_NICK_LENGTH
from culture.server.core.identities import ACCOUNT, Account, new_identity
from culture.server.core.naming import Naming
from culture.server.store.bots import BotRecords
from culture.server.store.database import Database
from culture.server.store.passwords import Verifier
from culture.server.store.records import SERVER, Records, forget

_SELECT = "SELECT name, identity, agent, salt, owner FROM accounts"
_HAS_HAD_OWNER = "has_had_owner"


class AccountError(ValueError):
    pass


class Accounts:
    def __init__(self, database: Database, naming: Naming) -> None:
        self._database = database
        self._naming = naming
        self._records = Records(database, "server")

    def all(self) -> list[Account]:
        return self._select("ORDER BY name")

    def owners(self) -> list[Account]:
        return self._select("WHERE owner ORDER BY name")

    def has_had_owner(self) -> bool:
        """Whether any account is an owner, or ever was."""
        return bool(self._records.get(SERVER, _HAS_HAD_OWNER))

    def find(self, name: str) -> Account | None:
        """The account with this name, with or without the server's prefix."""
        if not name.isascii():
            return None
        spellings = self._naming.short(name), self._naming.full(name)
        return next(iter(self._select("WHERE name IN (?, ?)", *spellings)), None)

    def with_identity(self, identity: str) -> Account | None:
        return next(iter(self._select("WHERE identity = ?", identity)), None)

    def is_current(self, account: Account) -> bool:
        """Whether it still exists, with the password that it had when it was read."""
        return bool(self._select("WHERE identity = ? AND salt = ?", account.identity, account.salt))

    def verifier(self, account: Account) -> Verifier | None:
        rows = self._database.query(
            "SELECT salt, stored_key, server_key, iterations FROM accounts WHERE identity = ?",
            account.identity,
        )
        return Verifier(*rows[0]) if rows else None

    def add(
        self, name: str, verifier: Verifier, *, agent: bool = False, owner: bool = False
    ) -> Account:
        identity = new_identity(ACCOUNT)
        account = Account(self._naming.full(name), identity, agent, verifier.salt, owner)
        with self._database.transaction():
            self.check_free(name)
            # Without the prefix, so that the account outlives a change of the server's name.
            row = (self._naming.short(name), account.identity, agent, *verifier)
            self._database.write("INSERT INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?, 0)", row)
            if owner:
                self.set_owner(account, True)
        return account

    def set_owner(self, account: Account, owner: bool) -> None:
        if owner and account.agent:
            raise AccountError(f"{account.name} is an agent, and only a person can be an owner")
        with self._database.transaction():
            self._database.write(
                "UPDATE accounts SET owner = ? WHERE identity = ?", (owner, account.identity)
            )
            if owner:
                self._records.put(SERVER, _HAS_HAD_OWNER, True)

    def check_free(self, name: str) -> None:
        if not self._naming.allows(name):
            raise AccountError(
                f"{name!r} cannot be a nick: use letters, digits, '-' and '_', "
                f"{MAX_NICK_LENGTH} at most with the server's prefix"
            )
        if existing := self.find(name):
            raise AccountError(f"there is already an account {existing.name}")
        if BotRecords(self._database).get(self._naming.short(name)).holds_nick:
            raise AccountError(f"there is already a bot {self._naming.full(name)}")

    def set_verifier(self, account: Account, verifier: Verifier) -> None:
        self._database.write(
            "UPDATE accounts SET salt = ?, stored_key = ?, server_key = ?, iterations = ? "
            "WHERE identity = ?",
            (*verifier, account.identity),
        )

    def remove(self, account: Account) -> None:
        with self._database.transaction():
            self._database.write("DELETE FROM accounts WHERE identity = ?", (account.identity,))
            forget(self._database, account.identity)

    def _select(self, clause: str, *arguments: object) -> list[Account]:
        return [
            Account(self._naming.full(name), identity, bool(agent), salt, bool(owner))
            for name, identity, agent, salt, owner in self._database.query(
                f"{_SELECT} {clause}", *arguments
            )
        ]


def remember_name(database: Database, name: str) -> None:
    """A flag may give the server a name that its config file does not show."""
    Records(database, "server").put(SERVER, "name", name)


@contextmanager
def open_accounts(data_dir: Path, config: ServerConfig) -> Iterator[Accounts]:
    """The accounts of a server, running or not, for another process. Raises `StorageFault`."""
    with closing(Database(data_dir)) as database:
        name = Records(database, "server").get(SERVER, "name", config.name)
        yield Accounts(database, Naming(name, config.nick_policy))
