"""OWNERS: the accounts that may command the agents, and each change to them."""

from collections.abc import Callable

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from culture.protocol.message import Message
from culture.server.commands.revocation import CHECK_SECONDS
from culture.server.core.events import LoggedIn
from culture.server.core.features import Feature, verb
from culture.server.core.identities import is_stranger
from culture.server.core.members import Session
from culture.server.core.replies import Fail, Reply
from culture.server.store.accounts import Accounts
from culture.server.store.log import EventLog
from culture.sqlite import StorageFault

_log = Logger()


class Owners(Feature):
    """
    Tells the sessions that have asked who the owners are.

    `culture user` changes them from another process, so they are read again on a timer. They are
    also read at each login, so that no account speaks before a change to it has been told.
    """

    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        accounts: Accounts,
        log: EventLog,
        linked: Callable[[], set[str]],
        changed: Callable[[], None],
    ) -> None:
        """``linked`` gives the owners of `own` peers. ``changed`` is called after each change."""
        self._linked = linked
        self._changed = changed
        self._server = server
        self._accounts = accounts
        self._watchers: set[Session] = set()
        self._told: set[str] = set()
        self._checks = LoopingCall(self.tell_changes)
        self._checks.clock = clock
        log.anticipate(LoggedIn, lambda event: self.tell_changes())

    def start(self) -> None:
        self._checks.start(CHECK_SECONDS)

    def stop(self) -> None:
        self._checks.stop()

    def welcomed(self, reply: Reply) -> None:
        if reply.session.account is not None:
            self.tell_changes()

    def ended(self, session: Session, reason: str) -> None:
        self._watchers.discard(session)

    @verb("OWNERS", "List the accounts that may command the agents, and hear of changes.")
    def owners(self, message: Message, reply: Reply) -> None:
        if is_stranger(reply.member.identity):
            raise Fail("OWNERS", "ACCOUNT_REQUIRED", text="Log in to see who the owners are")
        self._tell(self._read())
        self._watchers.add(reply.session)
        for name in sorted(self._told):
            reply.line("OWNER", "+", name)
        reply.line("OWNERSEND")

    def tell_changes(self) -> None:
        try:
            self._tell(self._read())
        except StorageFault as fault:
            _log.debug("Cannot read the owners: {fault}", fault=fault)

    def _read(self) -> set[str]:
        return {account.name for account in self._accounts.owners()} | self._linked()

    def _tell(self, owners: set[str]) -> None:
        changes = [("-", name) for name in sorted(self._told - owners)]
        changes += [("+", name) for name in sorted(owners - self._told)]
        self._told = owners
        for sign, name in changes:
            for session in list(self._watchers):
                Reply(self._server, session).line("OWNER", sign, name)
        if changes:
            self._changed()
