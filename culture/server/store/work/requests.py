"""The table of requests, with the claims on them and their approvals."""

from dataclasses import replace

from culture.protocol.work import (
    OPEN_STATES,
    ApprovalReport,
    Kind,
    RequestReport,
    State,
    Verdict,
)
from culture.server.core.events import Event, Privmsg
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.listing import find_request
from culture.server.store.work.rows import (
    APPROVAL_COLUMNS,
    IS_OPEN,
    REQUEST_COLUMNS,
    Audience,
    Category,
    StoredApproval,
    StoredRequest,
    dumped,
)

# For each agent. What is open is never pruned, so it needs a bound of its own.
MAX_OPEN_REQUESTS = 10_000
MAX_OPEN_APPROVALS = 100
MAX_CLAIMS = 10_000


class TooMany(Exception):
    """An agent has as many of something open as it may have."""


class Approvals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open_of(self, agent: str) -> list[StoredApproval]:
        return self._select("INDEXED BY open_approvals WHERE agent = ? AND open", agent)

    def changed_by(self, event: Event) -> list[StoredApproval]:
        return self._select("WHERE changed = ?", event.position)

    def check_room(self, agent: str, report: ApprovalReport) -> None:
        is_new = report.verdict is Verdict.OPEN and self._find(agent, report) is None
        if is_new and len(self.open_of(agent)) >= MAX_OPEN_APPROVALS:
            raise TooMany(f"An agent may have {MAX_OPEN_APPROVALS} approvals open")

    def take(self, event: Event, report: ApprovalReport, request: StoredRequest | None) -> None:
        """Raises `TooMany`."""
        old = self._find(event.author, report)
        if old is not None and not _follows(report, old.report):
            return
        if report.verdict is Verdict.OPEN and request is not None and not request.is_open:
            report = replace(report, verdict=Verdict.WITHDRAWN)
        self.check_room(event.author, report)
        self._put(event, report)

    def withdraw(self, event: Event, msgid: str) -> None:
        for each in self._select("WHERE agent = ? AND request = ? AND +open", event.author, msgid):
            self._put(event, replace(each.report, verdict=Verdict.WITHDRAWN))

    def _put(self, event: Event, report: ApprovalReport) -> None:
        is_open = report.verdict is Verdict.OPEN
        self._database.write(
            "INSERT INTO approvals VALUES (NULL, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (agent, request, id) DO UPDATE "
            "SET open = excluded.open, changed = excluded.changed, report = excluded.report",
            (event.author, report.request, report.id, is_open, event.position, dumped(report)),
        )

    def _find(self, agent: str, report: ApprovalReport) -> StoredApproval | None:
        key = agent, report.request, report.id
        return next(iter(self._select("WHERE agent = ? AND request = ? AND id = ?", *key)), None)

    def _select(self, clause: str, *arguments: object) -> list[StoredApproval]:
        sql = f"SELECT {APPROVAL_COLUMNS} FROM approvals {clause}"
        return list(map(StoredApproval.from_row, self._database.query(sql, *arguments)))


def _follows(new: ApprovalReport, old: ApprovalReport) -> bool:
    """The server withdraws one under its old serial, so the agent's own verdict still follows."""
    if (old.verdict is Verdict.OPEN) == (new.verdict is Verdict.OPEN):
        return new.serial > old.serial
    return old.verdict is Verdict.OPEN and new.serial >= old.serial


class Requests:
    def __init__(self, database: Database, log: EventLog, approvals: Approvals) -> None:
        self._database = database
        self._log = log
        self._approvals = approvals

    def find(self, agent: str, msgid: str) -> StoredRequest | None:
        return find_request(self._database.query, agent, msgid)

    def numbered(self, agent: str, number: int) -> StoredRequest | None:
        """If the number has been used twice, the one that changed last."""
        found = self._database.query(
            f"SELECT {REQUEST_COLUMNS} FROM requests INDEXED BY requests_by_number "
            "WHERE agent = ? AND number = ? ORDER BY changed DESC LIMIT 1",
            agent,
            number,
        )
        return next(map(StoredRequest.from_row, found), None)

    def changed_by(self, event: Event) -> StoredRequest | None:
        sql = f"SELECT {REQUEST_COLUMNS} FROM requests WHERE changed = ?"
        return next(map(StoredRequest.from_row, self._database.query(sql, event.position)), None)

    def is_running(self, agent: str, msgid: str) -> bool:
        """Whether it is open. Its claim may have come before its report."""
        sql = "SELECT 1 FROM claims WHERE agent = ? AND msgid = ?"
        request = self.find(agent, msgid)
        return bool((request and request.is_open) or self._database.query(sql, agent, msgid))

    def count_open(self, agent: str) -> int:
        """Polls included."""
        sql = f"SELECT count(*) FROM requests WHERE agent = ? AND {IS_OPEN}"
        return int(self._database.query(sql, agent)[0][0])

    def open_channels(self, agent: str) -> dict[str, int]:
        """For each channel's key, how many open requests were made by a message there."""
        return dict(
            self._database.query(
                f"SELECT place, count(*) FROM requests INDEXED BY requests_by_agent "
                f"WHERE agent = ? AND {IS_OPEN} AND place LIKE '#%' GROUP BY place",
                agent,
            )
        )

    def check_room(self, agent: str, report: RequestReport) -> None:
        if report.state not in OPEN_STATES:
            return
        old = self.find(agent, report.msgid)
        opens = old is None or (not old.is_open and _supersedes(report, old))
        if opens and self.count_open(agent) >= MAX_OPEN_REQUESTS:
            raise TooMany(f"An agent may have {MAX_OPEN_REQUESTS} requests open")

    def take(self, event: Event, report: RequestReport) -> None:
        """Raises `TooMany`."""
        old = self.find(event.author, report.msgid)
        if old is not None and not _supersedes(report, old):
            return
        self.check_room(event.author, report)
        answer = old.answer if old and old.report.attempt == report.attempt else None
        if answer is None and report.answer_key:
            sent = self._log.find_keyed(event.author, report.answer_key)
            # A twin may have used the key first, for the notice of another ending.
            answer = sent.msgid if isinstance(sent, Privmsg) else None
        self._put(event, old, report, answer)

    def end(self, message: Event, msgid: str, state: State, attempt: int, number: int) -> None:
        """Close an attempt by the agent's own message, since its report may never come."""
        old = self.find(message.author, msgid)
        answer = message.msgid if isinstance(message, Privmsg) else None
        if old is None:
            report = self._unreported(message, msgid, number)
        elif attempt > old.report.attempt or (attempt == old.report.attempt and old.is_open):
            report = old.report
        else:
            same = (attempt, state) == (old.report.attempt, old.report.state)
            if same and answer and old.answer is None:
                self._put(message, old, old.report, answer)
            return
        if report is not None:
            if old is not None and old.report.attempt == attempt:
                answer = answer or old.answer
            ended = replace(report, state=state, attempt=attempt, changed_at=message.time)
            self._put(message, old, replace(ended, reason="", detail=""), answer)

    def claim(self, agent: str, msgid: str, attempt: int, instance: str) -> bool:
        """Whether the attempt is this instance's to begin. Raises `TooMany`."""
        row = self.find(agent, msgid)
        if row and attempt < row.report.attempt + (0 if row.is_open else 1):
            return False
        granted = self._database.query(
            "SELECT attempt, instance FROM claims WHERE agent = ? AND msgid = ?", agent, msgid
        )
        if granted and granted[0][0] >= attempt:
            return bool(granted[0] == (attempt, instance))
        [(count,)] = self._database.query("SELECT count(*) FROM claims WHERE agent = ?", agent)
        if not granted and count >= MAX_CLAIMS:
            raise TooMany(f"An agent may have {MAX_CLAIMS} claims whose end it has not reported")
        self._database.write(
            "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?, ?)",
            (agent, msgid, attempt, instance, self._log.position),
        )
        return True

    def _unreported(self, ending: Event, msgid: str, number: int) -> RequestReport | None:
        """A request as its message shows it."""
        asked = self._log.find(msgid)
        audience = Audience.of(asked, ending.author)
        if asked is None or not audience.place:
            return None
        kind, target = (Kind.MENTION, asked.target) if asked.in_channel else (Kind.DM, asked.nick)
        return RequestReport(
            msgid,
            number,
            kind,
            target,
            State.QUEUED,
            asker=asked.nick,
            identity=asked.author,
            private=audience.private,
            asked_at=asked.time,
        )

    def _put(
        self, event: Event, old: StoredRequest | None, report: RequestReport, answer: str | None
    ) -> None:
        agent, msgid = event.author, report.msgid
        if old is not None and old.audience.place:
            audience = old.audience
        else:
            audience = Audience.of(self._log.find(msgid), agent)
        # No later than its arrival, so that a time can be turned into a position in the log.
        [(arrived,)] = self._database.query(
            "SELECT arrived / 1000.0 FROM events WHERE position = ?", event.position
        )
        changed_at = min(report.changed_at or arrived, arrived)
        indexed = str(Category.of(report)), report.number, report.serial, report.denied, changed_at
        *placed, readers = audience
        self._database.write(
            f"INSERT OR REPLACE INTO requests VALUES ({', '.join('?' * 15)})",
            (event.position, agent, msgid, *placed, answer, dumped(report), *indexed, readers),
        )
        if report.state not in OPEN_STATES:
            self._approvals.withdraw(event, msgid)
            # From now on, the row itself refuses them.
            self._database.write(
                "DELETE FROM claims WHERE agent = ? AND msgid = ? AND attempt <= ?",
                (agent, msgid, report.attempt),
            )


def _supersedes(new: RequestReport, old: StoredRequest) -> bool:
    if new.serial <= old.report.serial or new.attempt < old.report.attempt:
        return False
    # An attempt's ending is final.
    return new.attempt > old.report.attempt or old.is_open or new.state is old.report.state
