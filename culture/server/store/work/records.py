"""The record of each request: the tables of its steps, and of the parts of its diff."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from culture.protocol.steps import MAX_STEPS, DiffReport, StepKind, StepState
from culture.protocol.work import StepReport
from culture.server.core.events import ErasedMessage, Event, MessageRedacted, RecordChanged
from culture.server.store.database import Database
from culture.server.store.history import Reader
from culture.server.store.log import EventLog
from culture.server.store.work.requests import TooMany
from culture.server.store.work.rows import StoredRequest, dumped, loaded

Part = StepReport | DiffReport

_ITS = "request = ? AND agent = ?"
_LATEST_WHOLE = f"""
    SELECT version FROM diffs WHERE {_ITS} GROUP BY version HAVING count(*) = max(parts)
    ORDER BY version DESC LIMIT 1
"""


class StepFilter(NamedTuple):
    after: int = 0  # An index.
    kind: StepKind | None = None
    last: int | None = None


def as_served(step: StepReport, request: StoredRequest) -> StepReport:
    """A daemon that was killed never reports the end of the step that it was at."""
    attempt = request.report.attempt
    is_over = step.attempt < attempt or (step.attempt == attempt and not request.is_open)
    is_cut_off = is_over and step.state is StepState.RUNNING
    return replace(step, state=StepState.CUT_OFF) if is_cut_off else step


def list_steps(
    reader: Reader, request: StoredRequest, wanted: StepFilter, cursor: tuple[int, int] | None
) -> Iterator[StepReport]:
    """Oldest first. ``cursor`` is the attempt and the index of the last that was read."""
    chosen = f"FROM steps WHERE {_ITS} AND ordinal > ? AND kind = coalesce(?, kind)"
    arguments = request.report.msgid, request.agent, wanted.after, wanted.kind
    if cursor is None and wanted.last is not None:
        newest = f"SELECT attempt, ordinal {chosen} ORDER BY attempt DESC, ordinal DESC"
        cursor = next(
            iter(reader.query(f"{newest} LIMIT 1 OFFSET ?", *arguments, wanted.last)), None
        )
    for (report,) in reader.rows(
        f"SELECT report {chosen} AND (attempt, ordinal) > (?, ?) ORDER BY attempt, ordinal",
        *arguments,
        *(cursor or (0, 0)),
    ):
        yield loaded(StepReport, report)


def list_diff(
    reader: Reader, request: StoredRequest, cursor: tuple[int, int]
) -> Iterator[DiffReport]:
    """The latest whole version. If that is not the cursor's, it is given from its first part."""
    its = request.report.msgid, request.agent
    for (version,) in reader.query(_LATEST_WHOLE, *its):
        sql = f"SELECT report FROM diffs WHERE {_ITS} AND version = ? AND part > ? ORDER BY part"
        for (report,) in reader.rows(sql, *its, version, cursor[1] if cursor[0] == version else 0):
            yield loaded(DiffReport, report)


class RequestRecords:
    """A record may come before its request's row does, so it does not depend on that row."""

    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log
        log.project(MessageRedacted, self._erase)

    def is_news(self, agent: str, part: Part) -> bool:
        """Whether it would change the record. Raises `TooMany`."""
        if isinstance(self._log.find(part.request), ErasedMessage):
            return False
        if isinstance(part, StepReport):
            return self._is_new_step(agent, part)
        return self._is_new_part(agent, part)

    def commit(self, event: RecordChanged, parts: Sequence[Part]) -> None:
        """Log ``event``, and store its author's ``parts`` with it."""

        def store(stamped: list[RecordChanged]) -> None:
            for part in parts:
                if isinstance(part, StepReport):
                    self._put_step(stamped[0], part)
                else:
                    self._put_part(stamped[0], part)

        self._log.commit_all([event], store)

    def changed_by(self, event: Event) -> list[StepReport]:
        return self._steps("changed = ?", event.position)

    def running(self, request: StoredRequest) -> list[StepReport]:
        return self._steps(f"{_ITS} AND running", request.report.msgid, request.agent)

    def _steps(self, condition: str, *arguments: object) -> list[StepReport]:
        sql = f"SELECT report FROM steps WHERE {condition} ORDER BY attempt, ordinal"
        return [loaded(StepReport, report) for (report,) in self._database.query(sql, *arguments)]

    def _is_new_step(self, agent: str, step: StepReport) -> bool:
        its = step.request, agent
        for old in self._steps(
            f"{_ITS} AND attempt = ? AND ordinal = ?", *its, step.attempt, step.index
        ):
            reopens = step.state is StepState.RUNNING and old.state is not StepState.RUNNING
            return old != step and not reopens
        [(count,)] = self._database.query(f"SELECT count(*) FROM steps WHERE {_ITS}", *its)
        if count >= MAX_STEPS:
            raise TooMany(f"A request may have {MAX_STEPS} steps")
        return True

    def _is_new_part(self, agent: str, part: DiffReport) -> bool:
        return not self._database.query(
            f"SELECT 1 FROM diffs WHERE {_ITS} AND version >= ? "
            "AND (version > ? OR (part = ? AND report = ?)) LIMIT 1",
            *(part.request, agent, part.version, part.version, part.part, dumped(part)),
        )

    def _put_step(self, event: Event, step: StepReport) -> None:
        key = step.request, event.author, step.attempt, step.index
        self._database.write(
            "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (*key, step.kind, step.state is StepState.RUNNING, event.position, dumped(step)),
        )

    def _put_part(self, event: Event, part: DiffReport) -> None:
        """Two versions are kept at most: the latest whole one, and the one that is arriving."""
        its = part.request, event.author
        self._database.write(
            "INSERT OR REPLACE INTO diffs VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*its, part.version, part.part, part.parts, event.position, dumped(part)),
        )
        self._database.write(
            f"DELETE FROM diffs WHERE {_ITS} AND version < ? AND version IS NOT ({_LATEST_WHOLE})",
            (*its, part.version, *its),
        )

    def _erase(self, redaction: MessageRedacted) -> None:
        original = self._log.find(redaction.message)
        if original is not None and original.place == redaction.place:
            for table in ("steps", "diffs"):
                self._database.write(f"DELETE FROM {table} WHERE request = ?", (original.msgid,))
