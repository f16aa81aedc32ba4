"""Ending the sessions of an account that `culture user` removed or gave a new password."""

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from culture.server.core.features import Feature
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database, StorageFault

CHECK_SECONDS = 2
_log = Logger()


class Revocation(Feature):
    def __init__(
        self, clock: IReactorTime, database: Database, accounts: Accounts, network: Network
    ) -> None:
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
            for member in list(self._network.members.values()) if version != self._version else ():
                self._check_sessions(member)
            self._version = version
        except StorageFault as fault:
            _log.debug("Cannot read the accounts: {fault}", fault=fault)

    def _check_sessions(self, member: Member) -> None:
        for session in list(member.sessions):
            account = session.account
            if account is not None and not self._accounts.is_current(account):
                session.link.close("The account was removed, or its password was changed")
