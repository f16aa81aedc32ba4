"""Random secrets that stand in for a password, so that a browser need not keep one."""

from collections.abc import Callable
from hashlib import sha256
from secrets import token_urlsafe

from culture.server.core.identities import Account
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.records import Records

LINK_SECONDS = 15 * 60
IDLE_SECONDS = 30 * 86400
MAX_PER_ACCOUNT = 50


class Tokens:
    """Only hashes are stored. They cover the password's salt, so a new password voids them all."""

    def __init__(self, now: Callable[[], float], database: Database, accounts: Accounts) -> None:
        self._accounts = accounts
        self._now = now
        self._database = database
        self._records = Records(database, "tokens")

    def issue(self, account: Account, *, once: bool) -> str:
        token = token_urlsafe(24)
        with self._database.transaction():
            held = self._records.all(account.identity)
            if len(held) >= MAX_PER_ACCOUNT:
                first_to_expire = min(held, key=lambda key: held[key]["expires"])
                self._records.put(account.identity, first_to_expire, None)
            self._keep(account, token, once)
        return token

    def redeem(self, name: str, token: str) -> Account | None:
        """Log in with it: that spends a one-time token, and renews any other."""
        account = self._accounts.find(name)
        if account is None or (once := self._is_once(account, token)) is None:
            return None
        if once:
            self.revoke(account, token)
        else:
            self._keep(account, token, once=False)
        return account

    def is_lasting(self, name: str, token: str) -> bool:
        account = self._accounts.find(name)
        return account is not None and self._is_once(account, token) is False

    def revoke(self, account: Account, token: str) -> None:
        self._records.put(account.identity, _key(account, token), None)

    def _is_once(self, account: Account, token: str) -> bool | None:
        """None if it is no good at all."""
        record = self._records.get(account.identity, _key(account, token))
        if not record:
            return None
        left = record["expires"] - self._now()
        # A link that was made while the clock was ahead would otherwise last until then.
        too_long = record["once"] and left > 2 * LINK_SECONDS
        return None if left <= 0 or too_long else bool(record["once"])

    def _keep(self, account: Account, token: str, once: bool) -> None:
        record = {"once": once, "expires": self._now() + (LINK_SECONDS if once else IDLE_SECONDS)}
        self._records.put(account.identity, _key(account, token), record)


def _key(account: Account, token: str) -> str:
    return sha256(account.salt + token.encode()).hexdigest()
