"""Ending the sessions of an account that `culture user` removed or gave a new password."""

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from culture.server.core.events import SeatChanged
from culture.server.core.features import Feature
from culture.server.core.identities import is_local_account
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.sqlite import StorageFault

CHECK_SECONDS = 2
REVOKED = "The account was removed, or its password was changed"
_log = Logger()


class Revocation(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        database: Database,
        accounts: Accounts,
        network: Network,
        log: EventLog,
    ) -> None:
        self._server = server
        self._events = log
        self._database = database
        self._accounts = accounts
        self._network = network
        self._version = 0
        self._checks = LoopingCall(self._check)
        self._checks.clock = clock

    def start(self) -> None:
        self._checks.start(CHECK_SECONDS)

    def stop(self) -> None:
        self._checks.stop()

    def _check(self) -> None:
        try:
            # It changes only when another process writes.
            [(version,)] = self._database.query("PRAGMA data_version")
            if version != self._version:
                for member in list(self._network.members.values()):
                    self._check_sessions(member)
                self._free_seats()
            self._version = version
        except StorageFault as fault:
            _log.debug("Cannot read the accounts: {fault}", fault=fault)

    def _check_sessions(self, member: Member) -> None:
        for session in list(member.sessions):
            account = session.account
            if account is not None and not self._accounts.is_current(account):
                session.link.close(REVOKED)

    def _free_seats(self) -> None:
        """Nobody could kick a removed account, and its channels would wait for it for ever."""
        accounts = {account.identity for account in self._accounts.all()}
        for channel in list(self._network.channels.values()):
            for identity in filter(is_local_account, channel.settings.regulars.keys() - accounts):
                self._events.commit(SeatChanged(self._server, identity, {}, channel.name))
