"""The alert that an agent cannot raise itself: it has gone, and requests wait for it."""

from contextlib import suppress

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.logger import Logger

from culture.config.machine import MachineConfig
from culture.net.alerts import Alerts
from culture.protocol.extensions import AGENT
from culture.server.core.events import Connected, Event, Quit
from culture.server.core.features import Feature
from culture.server.core.identities import is_local_account
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.records import Records
from culture.server.store.work.listing import count_open
from culture.server.store.work.unread import forget_unread, note_unread
from culture.sqlite import StorageFault

GRACE_SECONDS = 60
# What is recorded of an agent's present absence. Its next login erases that.
_STAGE = "stage"
_AWAITED = "awaited"  # It was sent a request that it has not read.
_ALERTED = "alerted"
_log = Logger()


class AbsenceAlerts(Feature):
    """Notes what waits for any agent, and raises one `agent_error` for each absence of our own."""

    def __init__(
        self,
        clock: IReactorTime,
        database: Database,
        network: Network,
        log: EventLog,
        accounts: Accounts,
        alerts: Alerts,
    ) -> None:
        self._clock = clock
        self._database = database
        self._network = network
        self._accounts = accounts
        self._alerts = alerts
        self._absences = Records(database, "absence")
        # An agent that is offline and has no timer has been gone for long enough.
        self._timers: dict[str, IDelayedCall] = {}
        log.project(Connected, self._arrived)
        log.listen(Quit, self._left)

    def start(self) -> None:
        self._alerts.startService()
        for account in self._accounts.all():
            if account.agent:
                self._check_after(GRACE_SECONDS, account.identity)

    def reconfigure(self, machine: MachineConfig) -> None:
        self._alerts.reconfigure(machine.webhooks)

    def stop(self) -> None:
        self._alerts.stopService()
        while self._timers:
            self._timers.popitem()[1].cancel()

    def request_waits(self, identity: str, message: Event) -> None:
        with suppress(StorageFault):
            note_unread(self._database, identity, message)
            if is_local_account(identity) and self._absences.get(identity, _STAGE) is None:
                self._absences.put(identity, _STAGE, _AWAITED)
                if identity not in self._timers:
                    self._check_after(0, identity)

    def _arrived(self, event: Connected) -> None:
        if event.agent:
            forget_unread(self._database, event.author)
            self._absences.put(event.author, _STAGE, None)

    def _left(self, event: Event) -> None:
        if AGENT in event.tags and is_local_account(event.author):
            self._check_after(GRACE_SECONDS, event.author)

    def _check_after(self, seconds: float, identity: str) -> None:
        if earlier := self._timers.pop(identity, None):
            earlier.cancel()
        if self._alerts.running:
            self._timers[identity] = self._clock.callLater(seconds, self._check, identity)

    def _check(self, identity: str) -> None:
        del self._timers[identity]
        try:
            if identity not in self._network.members:
                self._alert_if_awaited(identity)
        except StorageFault as fault:
            _log.warn("Cannot check on an absent agent: {fault}", fault=fault)
            self._check_after(GRACE_SECONDS, identity)

    def _alert_if_awaited(self, identity: str) -> None:
        account, stage = (
            self._accounts.with_identity(identity),
            self._absences.get(identity, _STAGE),
        )
        if account is None or stage == _ALERTED:
            return
        if stage == _AWAITED or count_open(self._database.query, identity):
            self._absences.put(identity, _STAGE, _ALERTED)
            text = (
                "It has been offline for a minute or more, and requests wait for it. "
                "See `culture status` and `culture agent logs NICK` on its machine."
            )
            self._alerts.raise_alert("agent_error", text, account.name)
