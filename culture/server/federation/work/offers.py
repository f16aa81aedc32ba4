"""Which rows of the tables of work a peer is sent, and how much of each."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from functools import cached_property
from hashlib import sha256
from itertools import chain
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.config.mesh import Trust
from culture.net.clock import wall_time
from culture.protocol.names import fold
from culture.protocol.work import ApprovalReport, Kind, Spending
from culture.server.core.events import (
    ApprovalReported,
    ErasedMessage,
    Event,
    RecordChanged,
    RequestReported,
    StatusReported,
    TasksChanged,
    TextMessage,
    WorkEvent,
)
from culture.server.core.identities import is_local_account
from culture.server.core.network import Network
from culture.server.federation.progress import Progress
from culture.server.federation.sending.outgoing import Outgoing, Page
from culture.server.federation.sending.sharing import Offer, Reach, is_partner, reach_of
from culture.server.federation.wire.frames import Work
from culture.server.federation.wire.names import home_of, qualified, speaks_for
from culture.server.federation.work.task_rows import TaskSharing
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.access import RecordAccess
from culture.server.store.work.agents import MAX_LINKED_AGENTS, Agent
from culture.server.store.work.rows import IS_OPEN, REQUEST_COLUMNS, StoredRequest, loaded
from culture.server.store.work.tables import WorkTables, may_end_a_request
from culture.sqlite import StorageFault

# Besides all that is open, a whole state has this many of the latest changes.
RECENT_ROWS = 500
SPENDING_DAYS = 8
# For each of a state's three lists, so that it fits in a frame.
MAX_LIST_BYTES = 8 * 1024 * 1024
MAX_TASKS_BYTES = 24 * 1024 * 1024
_CHANGED_IN_PAGE = "changed IN (SELECT position FROM outgoing WHERE position BETWEEN ? AND ?)"
_OWNERS = """
    SELECT identity, json_extract(status, '$.owners')
    FROM accounts LEFT JOIN agents USING (identity) WHERE agent
"""


class Disclosure(IntEnum):
    """How much of a request a peer may know."""

    NOTHING = 0
    FACTS = 1  # What an owner sees of a request that they cannot read.
    PLACE = 2  # Also its msgid, its channel and its answer's msgid.
    WORDS = 3  # Also its detail, and its approvals' actions.


class WorkOffers:
    """
    The rows of this server's own agents. A row crosses with the part of the log that changed it.

    The row is sent, and not the reports that led to it, so a peer needs none that it has missed.
    """

    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        database: Database,
        network: Network,
        log: EventLog,
        outgoing: Outgoing,
        tables: WorkTables,
        access: RecordAccess,
        tasks: Callable[[], TaskSharing],
    ) -> None:
        self.tasks = tasks
        self.access = access
        self.clock = clock
        self.server = server
        self.database = database
        self.network = network
        self.outgoing = outgoing
        self.tables = tables
        self._log = log
        self._owners: list[Any] | None = None

    def follow(self, changed: Callable[[], None]) -> None:
        """Mark each change in the outgoing log, and then call ``changed``."""

        def add_to_outgoing(event: Event) -> None:
            if (isinstance(event, WorkEvent) or may_end_a_request(event)) and not home_of(
                event.author
            ):
                self.outgoing.add_if_missing(event, Offer(self._reach_of(event)))
                changed()

        self._log.project((WorkEvent, TextMessage), add_to_outgoing)

    def roster_has_changed(self) -> bool:
        """Whether an agent has come or gone, or has other owners, since this was last asked."""
        before = self._owners
        with suppress(StorageFault):
            self._owners = self.database.query(_OWNERS)
        return before is not None and before != self._owners

    def changes(self, progress: Progress, trust: Trust, page: Page) -> Work | None:
        """The rows that were last changed by the events of ``page``."""
        # Redaction erases the tags by which an ending is known.
        events = [event for event, _ in page.offers]
        if not any(
            isinstance(e, WorkEvent | ErasedMessage) or may_end_a_request(e) for e in events
        ):
            return None
        view, span = _View(self, progress, trust), (events[0].position, page.last)
        requests = list(view.requests(f"requests WHERE {_CHANGED_IN_PAGE}", *span))
        approvals = list(view.approvals(f"approvals WHERE {_CHANGED_IN_PAGE}", *span))
        spending = list(view.spending(_CHANGED_IN_PAGE, *span))
        concerned = {row["agent"] for row in (*requests, *approvals, *spending)}
        if trust != "restricted":
            statuses = (event for event in events if isinstance(event, StatusReported))
            concerned.update(qualified(event.author, self.server) for event in statuses)
        agents = [row for row in view.roster() if row["agent"] in concerned]
        steps, diffs = list(view.records("steps", *span)), list(view.records("diffs", *span))
        numbers = {n for each in events if isinstance(each, TasksChanged) for n in each.numbers}
        tasks = view.tasks(numbers) if numbers else []
        if not (agents or steps or diffs or tasks):
            return None
        return Work(agents, requests, approvals, spending, steps=steps, diffs=diffs, tasks=tasks)

    def whole(self, progress: Progress, trust: Trust) -> Work:
        """The roster, all that is open, and what is recent."""
        view = _View(self, progress, trust)
        since = max(0, int(wall_time(self.clock)) - SPENDING_DAYS * 86400)
        latest = "(SELECT * FROM {} ORDER BY changed DESC LIMIT ?) WHERE NOT ({})"
        ours = "agent IN (SELECT identity FROM accounts)"
        requests = _fitting(
            view.requests(f"requests INDEXED BY requests_by_agent WHERE {ours} AND {IS_OPEN}"),
            view.requests(latest.format("requests", IS_OPEN), RECENT_ROWS),
        )
        approvals = _fitting(
            view.approvals("approvals INDEXED BY open_approvals WHERE open"),
            view.approvals(latest.format("approvals", "open"), RECENT_ROWS),
        )
        spending = _fitting(view.spending(f"{ours} AND hour >= ?", since))
        return Work(
            list(view.roster()), requests, approvals, spending, since, tasks=view.tasks(None)
        )

    def _reach_of(self, change: Event) -> Reach:
        """How far the channel of the request that ``change`` concerns is shared at this moment."""
        msgid = _request_in(change)
        request = self.tables.requests.find(change.author, msgid) if msgid else None
        name = _channel_of(request) if request else None
        return reach_of(self.network, name) if name else Reach(False)


@dataclass(frozen=True)
class _View:
    """The tables, as one peer may see them now. Each row is ready to be sent."""

    offers: WorkOffers
    progress: Progress
    trust: Trust

    @cached_property
    def agents(self) -> dict[str, Agent]:
        """A restricted server knows only of those whom it meets in a channel."""
        offers = self.offers
        ours = [each for each in offers.tables.roster.all() if is_local_account(each.identity)]
        if self.trust == "restricted":
            shared = [each for each in offers.network.channels.values() if self._shares(each.name)]
            ours = [a for a in ours if any(a.identity in c.settings.regulars for c in shared)]
        return {agent.identity: agent for agent in ours[:MAX_LINKED_AGENTS]}

    def roster(self) -> Iterator[dict[str, Any]]:
        for agent in self.agents.values():
            if self.trust == "restricted":
                yield self._row(agent.identity, name=agent.nick)
            else:
                status = asdict(agent.status) if agent.status else None
                yield self._row(
                    agent.identity, name=agent.nick, seen=agent.last_seen, status=status
                )

    def requests(self, source: str, *arguments: object) -> Iterator[dict[str, Any]]:
        sql = f"SELECT {REQUEST_COLUMNS} FROM {source} ORDER BY changed"
        for row in self.offers.database.query(sql, *arguments):
            if row[1] not in self.agents:
                continue
            request = StoredRequest.from_row(row)
            if not (share := self._share(request, request.changed)):
                continue
            asker = request.report.identity
            report = replace(
                request.report,
                identity=asker and qualified(asker, self.offers.server),
                heard="",
                heard_at=0,
                answer_key="",
            )
            if self.trust == "restricted":
                report = replace(report, spent=Spending(), changes=None)
            if share < Disclosure.WORDS:
                report = replace(report, detail="", question_msgid="")
            if share < Disclosure.PLACE:
                report = replace(report, msgid=_alias(report.msgid), target="", private=True)
            answer = request.answer if share >= Disclosure.PLACE else None
            yield self._row(request.agent, report=asdict(report), answer=answer)

    def approvals(self, source: str, *arguments: object) -> Iterator[dict[str, Any]]:
        """An owner may see any action that asks for approval."""
        sql = f"SELECT agent, changed, report FROM {source} ORDER BY changed"
        for agent, changed, stored in self.offers.database.query(sql, *arguments):
            if agent not in self.agents:
                continue
            report = loaded(ApprovalReport, stored)
            request = self.offers.tables.requests.find(agent, report.request)
            share = self._share(request, changed) if request else self._for_owners(agent)
            if share < Disclosure.WORDS and not self._for_owners(agent):
                report = replace(report, action="")
            if share < Disclosure.PLACE:
                report = replace(report, request=_alias(report.request))
            if share:
                yield self._row(agent, report=asdict(report))

    def spending(self, condition: str, *arguments: object) -> Iterator[dict[str, Any]]:
        if self.trust == "restricted":
            return
        sql = f"SELECT agent, hour, day, spent FROM spending WHERE {condition} ORDER BY hour DESC"
        for agent, hour, day, spent in self.offers.database.query(sql, *arguments):
            if agent in self.agents:
                yield self._row(
                    agent, report={"hour": hour, "day": day, "spent": json.loads(spent)}
                )

    def records(self, table: str, first: int, last: int) -> Iterator[dict[str, Any]]:
        """The steps, or the parts of diffs, that changed between two positions."""
        if self.trust != "own":
            return
        sql = f"SELECT agent, request, changed, report FROM {table} WHERE {_CHANGED_IN_PAGE}"
        for agent, msgid, changed, report in self.offers.database.query(
            f"{sql} ORDER BY changed", first, last
        ):
            request = self.offers.tables.requests.find(agent, msgid)
            if agent in self.agents and request and self._shares_record(request, changed):
                yield self._row(agent, report=json.loads(report))

    def tasks(self, numbers: set[int] | None) -> list[dict[str, Any]]:
        """With None, those of a whole state."""
        if not is_partner(self.offers.network, self.progress.name):
            return []
        copies = self.offers.tasks().offer(self.progress.name, numbers)
        return _fitting((each._asdict() for each in copies), room=MAX_TASKS_BYTES)

    def _shares_record(self, request: StoredRequest, changed: int) -> bool:
        share, name = self._share(request, changed), _channel_of(request)
        if share is not Disclosure.PLACE:
            return share is Disclosure.WORDS
        is_shared = name is not None and self._shares(name) and self._was_offered(changed)
        agent = self.agents[request.agent]
        return is_shared and self.offers.access.has_reader_on(self.progress.name, agent, request)

    def _row(self, identity: str, **fields: object) -> dict[str, Any]:
        return {"agent": qualified(identity, self.offers.server), **fields}

    def _share(self, request: StoredRequest, changed: int) -> Disclosure:
        """``changed`` is the position of the event that wrote what is to be sent."""
        least, name = self._for_owners(request.agent), _channel_of(request)
        if request.report.kind is Kind.TASK and not is_partner(
            self.offers.network, self.progress.name
        ):
            return Disclosure.NOTHING
        if name is None:
            is_theirs = home_of(request.audience.place) == fold(self.progress.name)
            return Disclosure.WORDS if is_theirs and self.trust != "restricted" else least
        shared = self._shares(name)
        if request.audience.place:
            most = self._as_its_message(request.audience.position, shared)
        else:  # A poll, or a message that this server never had. Only owners see those.
            most = Disclosure.WORDS if least and shared else Disclosure.NOTHING
        if not (shared and self._was_offered(changed)):
            # A peer that had the request before the channel was withheld still learns of its end.
            most = min(
                most,
                Disclosure.PLACE if shared or self.trust != "restricted" else Disclosure.NOTHING,
            )
        return max(least, most)

    def _as_its_message(self, position: int, shared: bool) -> Disclosure:
        found = self.offers.database.query("SELECT origin FROM events WHERE position = ?", position)
        origin = fold(found[0][0]) if found else None
        if origin == fold(self.progress.name):
            return Disclosure.WORDS
        if origin == fold(self.offers.server):
            was_sent = position > self.progress.since and self._was_offered(position)
            return Disclosure.WORDS if was_sent else Disclosure.NOTHING
        # It is pruned, or a third server chose who got it. The agent's replies show this much.
        return Disclosure.PLACE if shared and self.trust != "restricted" else Disclosure.NOTHING

    def _for_owners(self, identity: str) -> Disclosure:
        status = self.agents[identity].status
        owned = status and any(speaks_for(self.progress.name, owner) for owner in status.owners)
        return Disclosure.FACTS if owned and self.trust != "restricted" else Disclosure.NOTHING

    def _shares(self, name: str) -> bool:
        reach = reach_of(self.offers.network, name)
        return reach.includes(self.progress.name, self.trust)

    def _was_offered(self, position: int) -> bool:
        offer = self.offers.outgoing.offer_at(position)
        return offer is not None and offer.reach.includes(self.progress.name, self.trust)


def _request_in(change: Event) -> str | None:
    """The msgid of the request that a change concerns."""
    match change:
        case RequestReported():
            return change.report.msgid
        case ApprovalReported():
            return change.report.request
        case RecordChanged():
            return change.request
    return None


def _channel_of(request: StoredRequest) -> str | None:
    """Without a message to judge by, the agent is believed only if it names an open channel."""
    report, name = request.report, request.audience.place
    if not (name or report.private or report.kind is Kind.DM):
        name = report.target
    return name if name.startswith("#") else None


def _alias(msgid: str) -> str:
    """A key for a request's row that names no message."""
    return sha256(msgid.encode()).hexdigest()[:32]


def _fitting(*lists: Iterable[dict[str, Any]], room: int | None = None) -> list[dict[str, Any]]:
    rows, room = [], room or MAX_LIST_BYTES
    for row in chain(*lists):
        room -= len(json.dumps(row))
        if room < 0:
            break
        rows.append(row)
    return rows
