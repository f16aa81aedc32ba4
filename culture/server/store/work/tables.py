"""Projecting the log into the tables of work, and pruning them."""

import re
from contextlib import suppress

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.extensions import AGENT, ATTEMPT, REPLY, REQUEST, STATE
from culture.protocol.message import is_word
from culture.protocol.steps import MAX_PARTS, MAX_STEPS, PART_CHARACTERS, DiffReport
from culture.protocol.work import (
    OPEN_STATES,
    REPORT_TYPES,
    ApprovalReport,
    Report,
    RequestReport,
    SpendingReport,
    State,
    StepReport,
    fitted,
    read,
)
from culture.server.core.events import (
    ApprovalReported,
    Connected,
    Event,
    Quit,
    RequestReported,
    SpendingReported,
    StatusReported,
    TextMessage,
    WorkEvent,
)
from culture.server.core.features import whole_number
from culture.server.core.identities import ACCOUNT
from culture.server.core.naming import Naming
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.agents import Roster
from culture.server.store.work.records import RequestRecords
from culture.server.store.work.requests import Approvals, Requests, TooMany
from culture.server.store.work.rows import IS_OPEN
from culture.server.store.work.unread import forget_unread

MAX_ID_BYTES = 128
_MAX_DAY_CHARACTERS = 10
_ENDINGS = frozenset(State) - frozenset(OPEN_STATES)
_PRUNE_STEP = 200
_PART = re.compile(f"[A-Za-z0-9+/=]{{0,{PART_CHARACTERS}}}")
_OF_AN_OPEN_REQUEST = (
    f"EXISTS (SELECT 1 FROM requests WHERE agent = {{}}.agent AND msgid = request AND {IS_OPEN})"
)
_KEYS = {
    "requests": "changed",
    "approvals": "ordinal",
    "claims": "agent, msgid",
    "spending": "agent, hour",
    "steps": "rowid",
    "diffs": "rowid",
}
_NEVER_PRUNED = {
    "requests": IS_OPEN,
    "approvals": "open",
    "claims": "EXISTS (SELECT 1 FROM requests WHERE agent = claims.agent AND msgid = claims.msgid)",
    "spending": "0",
    "steps": _OF_AN_OPEN_REQUEST.format("steps"),
    "diffs": _OF_AN_OPEN_REQUEST.format("diffs"),
}


def read_report(name: str, value: object) -> Report:
    """A report of the type called ``name``, from its JSON. Raises `ValueError`."""
    if name not in REPORT_TYPES:
        raise ValueError(f"the type must be one of {', '.join(REPORT_TYPES)}")
    report = read(REPORT_TYPES[name], value)
    match report:
        case RequestReport() if not (is_id(report.msgid) and report.attempt):
            raise ValueError("msgid must be one short word, and attempt at least 1")
        case ApprovalReport() if not (is_id(report.id) and is_id(report.request)):
            raise ValueError("id and request must each be one short word")
        case SpendingReport() if len(report.day) > _MAX_DAY_CHARACTERS:
            raise ValueError("day must be a date such as 2027-01-15")
        case StepReport() | DiffReport() if not is_id(report.request):
            raise ValueError("request must be one short word")
        case StepReport() if not (report.attempt and 1 <= report.index <= MAX_STEPS):
            raise ValueError(f"attempt must be at least 1, and index from 1 to {MAX_STEPS}")
        case StepReport():
            return fitted(report)  # Its defaults can make it longer than what was sent.
        case DiffReport() if not 1 <= report.part <= report.parts <= MAX_PARTS:
            raise ValueError(f"part must be from 1 to parts, and parts at most {MAX_PARTS}")
        case DiffReport() if not _PART.fullmatch(report.data):
            raise ValueError(f"data must be at most {PART_CHARACTERS} characters of base64")
    return report


def is_id(text: str) -> bool:
    return is_word(text) and text.isprintable() and len(text.encode()) <= MAX_ID_BYTES


def may_end_a_request(message: Event) -> bool:
    return ATTEMPT in message.tags and AGENT in message.tags


class WorkTables:
    """They take an event in the same way whether its author is here or on a linked server."""

    def __init__(
        self, clock: IReactorTime, database: Database, log: EventLog, naming: Naming
    ) -> None:
        self.roster = Roster(database, naming)
        self.approvals = Approvals(database)
        self.requests = Requests(database, log, self.approvals)
        self.records = RequestRecords(database, log)
        self._clock = clock
        self._database = database
        self._log = log
        log.project(
            (RequestReported, ApprovalReported, StatusReported, SpendingReported), self._take_report
        )
        log.project(TextMessage, self._take_ending)
        log.project((Connected, Quit), self._mark_seen)

    def check_room(self, agent: str, report: Report) -> None:
        """Raises `TooMany` if the report would be dropped for that reason."""
        if isinstance(report, RequestReport):
            self.requests.check_room(agent, report)
        elif isinstance(report, ApprovalReport):
            self.approvals.check_room(agent, report)

    def prune(self) -> bool:
        """Delete a few rows that are older than the log, or whose agent has been removed."""
        [(first,)] = self._database.query("SELECT min(position) FROM events")
        horizon = first or self._log.position + 1
        for table, kept in _NEVER_PRUNED.items():
            if self._delete(table, f"changed < ? AND NOT ({kept})", horizon):
                return True
        if (removed := self.roster.removed()) is None:
            return False
        if not any(self._delete(table, "agent = ?", removed) for table in _KEYS):
            forget_unread(self._database, removed)
            self._database.write("DELETE FROM agents WHERE identity = ?", (removed,))
        return True

    def _delete(self, table: str, condition: str, argument: object) -> bool:
        key = _KEYS[table]
        found = self._database.query(
            f"SELECT {key} FROM {table} WHERE {condition} LIMIT ?", argument, _PRUNE_STEP
        )
        if found:
            places = ", ".join("?" * len(found[0]))
            self._database.write(f"DELETE FROM {table} WHERE ({key}) = ({places})", *found)
        return bool(found)

    def _take_report(self, event: WorkEvent) -> None:
        agent = event.author
        if "@" in agent and agent.startswith(ACCOUNT) and not self.roster.find(agent):
            self.roster.learn(event.origin, event.tags.get("account", event.nick), agent)
        if not self.roster.find(agent):
            return
        with suppress(TooMany):
            match event:
                case RequestReported():
                    self.roster.raise_serial(agent, event.report.serial)
                    self.roster.note_heard(agent, event.report)
                    self.requests.take(event, event.report)
                case ApprovalReported():
                    self.roster.raise_serial(agent, event.report.serial)
                    request = self.requests.find(agent, event.report.request)
                    self.approvals.take(event, event.report, request)
                case StatusReported():
                    self.roster.set_status(agent, event.report)
                case SpendingReported():
                    self.roster.add_spending(agent, event.report, event.position)

    def _take_ending(self, message: Event) -> None:
        if not may_end_a_request(message):
            return
        tags = message.tags
        attempt, state = whole_number(tags[ATTEMPT]), tags.get(STATE)
        if attempt and state in _ENDINGS and REPLY in tags and self.roster.find(message.author):
            number = whole_number(tags.get(REQUEST, "")) or 0
            self.requests.end(message, tags[REPLY], State(state), attempt, number)

    def _mark_seen(self, event: Event) -> None:
        if event.author.startswith(ACCOUNT):
            # A QUIT may be stored late: after a fault, or when a link is back.
            now = wall_time(self._clock)
            seen = min(event.time, now) if isinstance(event, Quit) else now
            self.roster.mark_seen([event.author], seen)
