"""Writing copies of a linked server's rows. The original has passed the rules; a copy is exact."""

from collections.abc import Iterable
from contextlib import suppress

from culture.protocol.work import (
    ApprovalReport,
    RequestReport,
    SpendingReport,
    StatusReport,
)
from culture.server.core.events import ApprovalCopied, Event, RequestCopied
from culture.server.core.naming import Naming
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.agents import Agent, Roster
from culture.server.store.work.records import RequestRecords
from culture.server.store.work.requests import Approvals, Requests, TooMany
from culture.server.store.work.rows import IS_OPEN, Audience, dumped


class CopiedRoster(Roster):
    def of_server(self, server: str) -> list[str]:
        """The identities of a linked server's agents."""
        rows = self._database.query("SELECT identity FROM agents WHERE server = ?", server)
        return [identity for (identity,) in rows]

    def servers(self) -> list[str]:
        rows = self._database.query("SELECT DISTINCT server FROM agents WHERE server IS NOT NULL")
        return [server for (server,) in rows]

    def copy(self, identity: str, last_seen: float | None, status: StatusReport | None) -> None:
        self._update(identity, "last_seen = ?, status = ?", last_seen, status and dumped(status))

    def copy_spending(
        self, identity: str, hours: Iterable[SpendingReport], since: int | None, position: int
    ) -> None:
        """With ``since``, these are all the hours from then on."""
        if since is not None:
            self._database.write(
                "DELETE FROM spending WHERE agent = ? AND hour >= ?", (identity, since)
            )
        for report in hours:
            self.add_spending(identity, report, position)


class CopiedApprovals(Approvals):
    def event_for(self, agent: Agent, report: ApprovalReport) -> Event | None:
        """The event that stores this copy, unless it is no news."""
        old = self._find(agent.identity, report)
        if old is not None and old.report == report:
            return None
        return ApprovalCopied(
            _source(agent), agent.identity, {}, origin=agent.server, report=report
        )

    def copy(self, event: ApprovalCopied) -> None:
        with suppress(TooMany):
            self.check_room(event.author, event.report)
            self._put(event, event.report)


class CopiedRequests(Requests):
    def event_for(self, agent: Agent, report: RequestReport, answer: str | None) -> Event | None:
        """The event that stores this copy, unless it is no news."""
        old = self.find(agent.identity, report.msgid)
        if old is not None and (old.report, old.answer) == (report, answer):
            return None
        return RequestCopied(
            _source(agent), agent.identity, {}, origin=agent.server, report=report, answer=answer
        )

    def copy(self, event: RequestCopied) -> None:
        with suppress(TooMany):
            self.check_room(event.author, event.report)
            old = self.find(event.author, event.report.msgid)
            self._put(event, old, event.report, event.answer)

    def drop_open(self, agent: str, but: set[str]) -> None:
        """Delete the open requests whose msgids are not given."""
        rows = self._database.query(
            f"SELECT msgid FROM requests WHERE agent = ? AND {IS_OPEN}", agent
        )
        if stale := [(agent, msgid) for (msgid,) in rows if msgid not in but]:
            self._database.write("DELETE FROM requests WHERE agent = ? AND msgid = ?", *stale)

    def place(self, message: Event) -> None:
        """A channel's message from one server may arrive after its request has, from another."""
        self._database.write(
            "UPDATE requests INDEXED BY requests_by_msgid "
            "SET place = ?, position = ?, private = ?, author = ?, readers = ? "
            "WHERE msgid = ? AND place = '' "
            "AND agent IN (SELECT identity FROM agents WHERE server IS NOT NULL)",
            (*Audience.of(message, ""), message.msgid),
        )


class Copies:
    """The tables of work, as they are written for the agents of linked servers."""

    def __init__(
        self, database: Database, log: EventLog, naming: Naming, records: RequestRecords
    ) -> None:
        self.records = records
        self.roster = CopiedRoster(database, naming)
        self.approvals = CopiedApprovals(database)
        self.requests = CopiedRequests(database, log, self.approvals)
        log.project(RequestCopied, self.requests.copy)
        log.project(ApprovalCopied, self.approvals.copy)


def _source(agent: Agent) -> str:
    return f"{agent.nick}!*@{agent.server}"
