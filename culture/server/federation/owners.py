"""Telling peers who this server's owners are, and taking the owners of its `own` peers."""

from collections.abc import Callable
from typing import NamedTuple

from culture.config.mesh import Trust
from culture.protocol.names import fold
from culture.server.federation.wire.names import speaks_for
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.records import SERVER, Records

MAX_OWNERS = 1000  # For each server.


class OwnerList(NamedTuple):
    """A server's own owners. Every pulse and batch has them, so that no loss hides a change."""

    version: int = 0  # It rises at each change within a run, since frames may be reordered.
    names: tuple[str, ...] = ()


NO_OWNERS = OwnerList()


class LinkedOwners:
    """The owners that cross links. What a peer last said is kept across splits and restarts."""

    def __init__(self, database: Database, accounts: Accounts) -> None:
        self.on_change: list[Callable[[], None]] = []
        self._accounts = accounts
        self._records = Records(database, "linked-owners")
        self._ours = NO_OWNERS
        self._theirs: dict[str, list[str]] = {}  # For each `own` peer, by its folded name.
        self._versions: dict[str, tuple[str, int]] = {}

    def ours(self, trust: Trust) -> OwnerList:
        """What a peer is told. Whether it makes them its owners is for it to say."""
        if trust == "restricted":
            return NO_OWNERS
        names = tuple(account.name for account in self._accounts.owners()[:MAX_OWNERS])
        if names != self._ours.names:
            self._ours = OwnerList(self._ours.version + 1, names)
        return self._ours

    def theirs(self) -> set[str]:
        return {name for names in self._theirs.values() for name in names}

    def accept_from(self, peer: str) -> None:
        self._theirs[fold(peer)] = self._records.get(SERVER, fold(peer), [])

    def stop_accepting_from(self, peer: str) -> None:
        self._theirs.pop(fold(peer), None)

    def forget_the_rest(self) -> None:
        """Drop the owners of each server whose link has been removed or lowered."""
        for peer in self._records.all(SERVER).keys() - self._theirs.keys():
            self._records.put(SERVER, peer, None)
            for observer in self.on_change:
                observer()

    def take(self, peer: str, run: str, owners: OwnerList) -> None:
        """Raises `StorageFault`."""
        key = fold(peer)
        last_run, last_version = self._versions.get(key, ("", 0))
        if key not in self._theirs or (run == last_run and owners.version < last_version):
            return
        self._versions[key] = run, owners.version
        names = [name for name in owners.names if speaks_for(peer, name)]
        if names != self._theirs[key]:
            self._records.put(SERVER, key, names)
            self._theirs[key] = names
            for observer in self.on_change:
                observer()
