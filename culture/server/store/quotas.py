"""Who made each channel and room, so that nobody can use up what the server has room for."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from culture.protocol import numerics as n
from culture.protocol.names import fold
from culture.server.core.identities import BOT, GUEST, is_stranger
from culture.server.core.members import Member
from culture.server.core.replies import Refusal
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database

# One maker may have a tenth of the whole. A guest gets a new identity with each connection, so
# strangers together may have a quarter, and so may the other guests.
_MAKER_SHARES, _GUEST_SHARES = 10, 4


class LimitedResource(NamedTuple):
    """Something of which the server holds a limited number."""

    kind: str
    limit: int
    total: Callable[[], int]
    exists: Callable[[str], bool]  # By folded name.
    cure: str  # How a maker gives one back.


class Quotas:
    """What was made counts against its maker while it exists, whether or not the maker stays."""

    def __init__(self, database: Database, accounts: Accounts) -> None:
        self._database = database
        self._accounts = accounts

    def claim(self, member: Member, resource: LimitedResource, name: str) -> None:
        """Call before making ``name``. Raises `Refusal` or `StorageFault`."""
        address = resource.kind, fold(name)
        account = self._accounts.with_identity(member.identity)
        if account is not None and account.owner:
            self._database.write("DELETE FROM shares WHERE kind = ? AND name = ?", address)
            return
        if why := self._objection(member, resource):
            raise Refusal(n.ERR_TOOMANYCHANNELS, name, text=why)
        row = *address, member.identity, _kind_of_guest(member.identity)
        self._database.write("INSERT OR REPLACE INTO shares VALUES (?, ?, ?, ?)", row)

    def _objection(self, member: Member, resource: LimitedResource) -> str | None:
        if self._is_used_up(resource, "maker", member.identity, _MAKER_SHARES):
            return f"You have made your share of this server's {resource.kind}; {resource.cure}"
        guests = _kind_of_guest(member.identity)
        if guests and self._is_used_up(resource, "guests", guests, _GUEST_SHARES):
            return f"Guests have made their share of this server's {resource.kind}; log in"
        # Only whoever runs the server adds agents and bots, so their shares are a bound.
        if (
            not (member.agent or member.identity.startswith(BOT))
            and resource.total() >= resource.limit
        ):
            return f"This server has too many {resource.kind}"
        return None

    def _is_used_up(self, resource: LimitedResource, column: str, holder: str, shares: int) -> bool:
        share = ceil(resource.limit / shares)
        held = f"FROM shares INDEXED BY shares_by_{column} WHERE kind = ? AND {column} = ?"
        if self._database.query(f"SELECT count(*) {held}", resource.kind, holder)[0][0] < share:
            return False
        # The rows of what no longer exists are removed only here, when they would matter.
        names = [
            name for (name,) in self._database.query(f"SELECT name {held}", resource.kind, holder)
        ]
        if gone := [(resource.kind, name) for name in names if not resource.exists(name)]:
            self._database.write("DELETE FROM shares WHERE kind = ? AND name = ?", *gone)
        return len(names) - len(gone) >= share


def _kind_of_guest(identity: str) -> str | None:
    if not identity.startswith(GUEST):
        return None
    return "stranger" if is_stranger(identity) else "own"
