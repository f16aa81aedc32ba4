"""Checking who a client is: passwords, enrolment, and the throttle on guessing."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from twisted.internet.defer import DeferredSemaphore
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.config.home import Home
from culture.protocol.names import MAX_NICK_LENGTH, fold
from culture.server.core.allowance import Allowance
from culture.server.core.identities import Account
from culture.server.core.naming import Naming
from culture.server.core.origins import machine_of
from culture.server.store.accounts import Accounts
from culture.server.store.passwords import FEWEST_ITERATIONS, MAX_PASSWORD_BYTES, Verifier
from culture.server.store.workers import Workers

FAILURES_ALLOWED = 10
SECONDS_PER_FAILURE = 10
_MAX_WATCHED = 10000
_log = Logger()


class LoginFailed(Exception):
    def __init__(self, reason: str = "Wrong account or password") -> None:
        super().__init__(reason)


class Throttled(LoginFailed):
    """The password was not even looked at."""


class Claimant(Protocol):
    """Whoever tries to log in: a session, or a request over HTTP."""

    host: str
    loopback: bool
    closed: bool


class Throttle:
    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._failures: OrderedDict[tuple[str, str], Allowance] = OrderedDict()

    def check(self, session: Claimant, name: str) -> None:
        """Raises `LoginFailed` after too many failures."""
        failures = self._failures.get(_key(session, name))
        if failures is not None and failures.wait(self._clock.seconds()):
            raise Throttled("Too many failed logins; try again later")

    def count(self, session: Claimant, name: str) -> None:
        fresh = Allowance(FAILURES_ALLOWED, 1 / SECONDS_PER_FAILURE, self._clock.seconds())
        self._failures.setdefault(_key(session, name), fresh).spend()
        if len(self._failures) > _MAX_WATCHED:
            self._failures.popitem(last=False)


def _key(session: Claimant, name: str) -> tuple[str, str]:
    # All of this machine shares loopback, and one wrong password must not lock it all out.
    return machine_of(session.host), fold(name)[:MAX_NICK_LENGTH] if session.loopback else ""


class Logins:
    def __init__(
        self, accounts: Accounts, naming: Naming, home: Home, workers: Workers, throttle: Throttle
    ) -> None:
        self._accounts = accounts
        self._naming = naming
        self._home = home
        self._workers = workers
        self._throttle = throttle
        # Also keeps a crowd of guesses from all passing the throttle before one has failed.
        self._hashing = DeferredSemaphore(2)

    def is_reserved(self, nick: str) -> bool:
        """Whether an account has this nick, or an agent of this home is going to."""
        return self._accounts.find(nick) is not None or self._enrolled_password(nick) is not None

    def owns(self, account: Account | None, nick: str) -> bool:
        return account is not None and self._accounts.find(nick) == account

    def is_revoked(self, account: Account) -> bool:
        return not self._accounts.is_current(account)

    def refuse_guessers(self, session: Claimant, name: str) -> None:
        """Raises `LoginFailed` while the throttle holds."""
        self._throttle.check(session, self._naming.full(name))

    async def look_up(self, name: str) -> tuple[Account, Verifier] | None:
        """The account, made or refreshed first if an agent of this home has asked for that."""
        password = self._enrolled_password(name)
        found = self._find(name)
        if password is None or (found and not found[0].agent):
            return found
        if found and await self._accepts(found[1], password):
            return self._find(name)
        try:
            verifier = await self._workers.run(Verifier.of, password, FEWEST_ITERATIONS)
            # Another login may have got there while the hash was being made.
            if self._find(name) == found:
                if found is None:
                    self._accounts.add(name, verifier, agent=True)
                else:
                    self._accounts.set_verifier(found[0], verifier)
        except ValueError as error:
            _log.warn("Cannot enrol {name}: {error}", name=name, error=error)
        return self._find(name)

    async def check(self, session: Claimant, name: str, password: str) -> Account:
        """Raises `LoginFailed`."""
        async with self._hashing:
            if session.closed:
                raise LoginFailed
            with self.attempt(session, name):
                found = await self.look_up(name)
                if found is None or not await self._accepts(found[1], password):
                    raise LoginFailed
                self.confirm(*found)
        return found[0]

    async def sign_up(self, session: Claimant, name: str, password: str) -> Account:
        """New accounts are throttled as failures are."""
        async with self._hashing:
            self._throttle.check(session, "")
            self._throttle.count(session, "")
            return self._accounts.add(name, await self._workers.run(Verifier.of, password))

    def confirm(self, account: Account, verifier: Verifier) -> None:
        """Refuse a login whose password was changed while it was being checked."""
        if self._accounts.verifier(account) != verifier:
            raise LoginFailed

    @contextmanager
    def attempt(self, session: Claimant, name: str) -> Iterator[None]:
        """Refuse at once after too many failures, and count a `LoginFailed` as one more."""
        self.refuse_guessers(session, name)
        try:
            yield
        except LoginFailed:
            _log.warn("Failed login from {host}", host=session.host)
            self._throttle.count(session, self._naming.full(name))
            raise

    async def _accepts(self, verifier: Verifier, password: str) -> bool:
        return await self._workers.run(verifier.accepts, password)

    def _find(self, name: str) -> tuple[Account, Verifier] | None:
        account = self._accounts.find(name)
        verifier = self._accounts.verifier(account) if account else None
        return (account, verifier) if account and verifier else None

    def _enrolled_password(self, name: str) -> str | None:
        if not self._naming.allows(name):
            return None
        try:
            with self._home.enrolment(self._naming.full(name)).open(encoding="utf-8") as file:
                return file.read(MAX_PASSWORD_BYTES + 1).strip() or None
        except (OSError, UnicodeError):
            return None
