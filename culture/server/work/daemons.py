"""DAEMON, REPORT and CLAIM: what an agent's daemon tells the server."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import MappingProxyType
from typing import Protocol

from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import LoopingCall

from culture.net.clock import wall_time
from culture.protocol import numerics as n
from culture.protocol.extensions import AGENT, WORK
from culture.protocol.message import Message
from culture.protocol.numerics import CLAIM_TAKEN, CLAIM_WITHDRAWN, DUPLICATE_DAEMON
from culture.protocol.tasks import TaskReport, Workplace
from culture.protocol.work import (
    REPORT_TYPES,
    ApprovalReport,
    RequestReport,
    SpendingReport,
    StatusReport,
    Verdict,
    data_in,
    data_tag,
)
from culture.server.actions.pings import Pings
from culture.server.core.events import (
    ApprovalReported,
    ErasedMessage,
    Event,
    RecordChanged,
    RequestReported,
    SpendingReported,
    StatusReported,
    WorkEvent,
)
from culture.server.core.features import Feature, param, verb, whole_number
from culture.server.core.identities import Account
from culture.server.core.members import Member, Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store.log import EventLog
from culture.server.store.work.records import Part
from culture.server.store.work.requests import TooMany
from culture.server.store.work.tables import WorkTables, is_id, read_report
from culture.sqlite import StorageFault

PING_SECONDS = 3
# After a crash, an agent was last seen up to this much later than the roster says.
SEEN_SECONDS = 60


class Jobs(Protocol):
    """The backlog's part in reports and claims. Each method takes an agent's identity."""

    def take(self, agent: str, report: TaskReport | Workplace) -> None: ...

    def may_begin(self, agent: str, message: Event) -> bool: ...

    def grant_landing(self, agent: str, msgid: str) -> bool: ...


class Daemons(Feature):
    """Each agent has one current daemon, which alone may begin its requests."""

    capabilities = MappingProxyType({WORK: ""})

    def __init__(
        self,
        clock: IReactorTime,
        network: Network,
        log: EventLog,
        tables: WorkTables,
        pings: Pings,
        wait_for_disk: Callable[[], Deferred[None]],
        jobs: Callable[[], Jobs],
    ) -> None:
        self._jobs = jobs
        self._clock = clock
        self._network = network
        self._log = log
        self._tables = tables
        self._pings = pings
        self._wait_for_disk = wait_for_disk
        self._instances: dict[Session, str] = {}
        # One newcomer at a time for each agent, or two could both become current.
        self._locks: defaultdict[str, DeferredLock] = defaultdict(DeferredLock)
        self._marks = LoopingCall(self._mark_seen)
        self._marks.clock = clock

    def start(self) -> None:
        self._marks.start(SEEN_SECONDS, now=False)

    def stop(self) -> None:
        self._marks.stop()

    def ended(self, session: Session, reason: str) -> None:
        self._instances.pop(session, None)

    @verb("DAEMON <instance>", "Say which process of an agent this is.", needs=1, early=True)
    async def daemon(self, message: Message, reply: Reply) -> None:
        session, instance = reply.session, message.params[0]
        account = _agent_account(message, session)
        if session.member is not None or session in self._instances:
            raise Refusal(n.ERR_ALREADYREGISTERED)
        if not is_id(instance):
            raise Fail("DAEMON", "INVALID_PARAMS", text="The instance must be one short word")
        async with self._locks[account.identity]:
            objection = await self._objection(account, instance)
            if session.closed:
                return
            if objection is not None:
                Fail("DAEMON", DUPLICATE_DAEMON, text=objection).send(reply)
                reply.finish()
                session.link.close(objection)
                return
            self._make_current(account, session, instance)
            await self._wait_for_disk()
            if not session.closed:
                self._instances[session] = instance
        last = self._tables.roster.last_report(account.identity)
        reply.send([replace(reply.compose("DAEMON", instance), tags=data_tag(last))])

    @verb(f"REPORT {'|'.join(REPORT_TYPES)}", "Tell of an agent's work.", needs=1)
    def report(self, message: Message, reply: Reply) -> None:
        account = _agent_account(message, reply.session)
        try:
            report = read_report(message.params[0].upper(), data_in(message.tags))
        except ValueError as error:
            raise Fail("REPORT", "INVALID_PARAMS", text=f"Not stored: {error}") from None
        with _within_limits("REPORT"):
            if isinstance(report, TaskReport | Workplace):
                self._jobs().take(account.identity, report)
            elif not isinstance(report, Part):
                self._tables.check_room(account.identity, report)
                self._log.commit(_reported(reply.member, report))
            elif self._tables.records.is_news(account.identity, report):
                event = reply.member.event(RecordChanged, request=report.request)
                self._tables.records.commit(event, [report])

    @verb("CLAIM <msgid> <attempt> [LAND]", "Ask to begin a request, or to land a task.", needs=2)
    async def claim(self, message: Message, reply: Reply) -> None:
        account = _agent_account(message, reply.session)
        msgid, attempt = message.params[0], whole_number(message.params[1])
        if not (is_id(msgid) and attempt):
            raise Fail("CLAIM", "INVALID_PARAMS", text="Usage: CLAIM <msgid> <attempt, from 1>")
        instance = self._instances.get(reply.session)
        if instance is None:
            why = "Only a daemon that sent DAEMON as it logged in may claim"
            raise Fail("CLAIM", "DAEMON_REQUIRED", msgid, text=why)
        if isinstance(asked := self._log.find(msgid), ErasedMessage):
            raise Fail("CLAIM", CLAIM_WITHDRAWN, msgid, text="Its message has been deleted")
        lands = param(message, 2).upper() == "LAND"
        taken_back = Fail("CLAIM", CLAIM_WITHDRAWN, msgid, text="It is not a task's current job")
        if asked and not self._jobs().may_begin(account.identity, asked):
            raise taken_back
        with _within_limits("CLAIM"):
            granted = self._tables.requests.claim(account.identity, msgid, attempt, instance)
        if not granted:
            why = "That attempt was begun by another daemon, or is over"
            raise Fail("CLAIM", CLAIM_TAKEN, msgid, text=why)
        if lands and not self._jobs().grant_landing(account.identity, msgid):
            raise taken_back
        await self._wait_for_disk()
        reply.line("CLAIMED", msgid, str(attempt), *["LAND"] * lands)

    async def _objection(self, account: Account, instance: str) -> str | None:
        """Why this instance may not be the agent's daemon."""
        instances = self._tables.roster.instances(account.identity)
        if instance in instances[:-1]:
            return f"Another daemon has taken over as {account.name}"
        if instance in instances:
            return None
        # The last is enough: a daemon that has connected again has given up its earlier ones.
        for other in self._sessions_of(account)[-1:]:
            if await self._pings.answers(other, PING_SECONDS):
                return f"Another daemon is running as {account.name}, from {other.host}"
        return None

    def _make_current(self, account: Account, session: Session, instance: str) -> None:
        if instance in self._tables.roster.instances(account.identity):
            return
        # As events, so that subscribers and linked servers hear of it.
        source = f"{account.name}!*@{session.host}"
        tags = {"account": account.name, AGENT: ""}
        for approval in self._tables.approvals.open_of(account.identity):
            report = replace(approval.report, verdict=Verdict.WITHDRAWN)
            self._log.commit(ApprovalReported(source, account.identity, tags, report=report))
        self._tables.roster.make_current(account.identity, instance)
        for other in self._sessions_of(account):
            other.link.close("Replaced by a new daemon")

    def _sessions_of(self, account: Account) -> list[Session]:
        return [
            session
            for session in self._instances
            if session.account and session.account.identity == account.identity
        ]

    def _mark_seen(self) -> None:
        online = [member.identity for member in self._network.members.values() if member.agent]
        if online:
            with suppress(StorageFault):  # The next round makes up for it.
                self._tables.roster.mark_seen(online, wall_time(self._clock))


def _reported(
    agent: Member, report: RequestReport | ApprovalReport | StatusReport | SpendingReport
) -> WorkEvent:
    match report:
        case RequestReport():
            return agent.event(RequestReported, report=report)
        case ApprovalReport():
            return agent.event(ApprovalReported, report=report)
        case StatusReport():
            return agent.event(StatusReported, report=report)
        case SpendingReport():
            return agent.event(SpendingReported, report=report)


def _agent_account(message: Message, session: Session) -> Account:
    if session.account is None or not session.account.agent:
        raise Fail(message.command, "AGENT_REQUIRED", text="Log in to an agent's account first")
    return session.account


@contextmanager
def _within_limits(command: str) -> Iterator[None]:
    try:
        yield
    except TooMany as error:
        raise Fail(command, "LIMIT_EXCEEDED", text=str(error)) from None
