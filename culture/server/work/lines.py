"""The REQUEST, APPROVAL and AGENT lines, as one viewer may see them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from culture.protocol.extensions import CHOICES, DATA
from culture.protocol.message import Message
from culture.protocol.steps import DiffReport
from culture.protocol.tags import format_tags
from culture.protocol.threads import thread_of, unmarked
from culture.protocol.work import (
    RETRIABLE,
    Choices,
    Kind,
    State,
    StepReport,
    Verdict,
    chat_tag,
    data_in,
    data_tag,
    read,
)
from culture.server.core.events import ErasedMessage, Event, TextMessage
from culture.server.store import rows
from culture.server.store.work.agents import Agent, Query, spending_by_day, tokens_by_hour
from culture.server.store.work.listing import count_open
from culture.server.store.work.records import as_served
from culture.server.store.work.rows import Audience, StoredApproval, StoredRequest
from culture.server.store.work.unread import count_unread
from culture.server.store.work.viewers import Viewer

MAX_TEXT_CHARACTERS = 300
MAX_QUESTION_CHARACTERS = 2000
DAYS = 7
# IRC allows a server 8,191 bytes of tags, and a label or a batch needs some of them.
_MAX_ROW_BYTES = 8000
_TEXTS = ("text", "answer_text", "detail", "question_text")
_FOR_THE_SERVER = ("heard", "heard_at", "answer_key", "held_until", "question_msgid")


@dataclass(frozen=True)
class Lines:
    """It touches no live state, so any thread may use it with a ``query`` of its own."""

    source: str
    viewer: Viewer
    query: Query

    def line(self, command: str, *params: str, row: dict[str, Any]) -> Message:
        return Message(command, params, data_tag(row), self.source)

    def request(self, agent: Agent, request: StoredRequest) -> Message | None:
        report, readable = request.report, self.viewer.reads(request, agent)
        if not (readable or self.viewer.owns(agent)):
            return None
        row = {key: value for key, value in asdict(report).items() if key not in _FOR_THE_SERVER}
        row.update(agent=agent.nick, server=agent.server, readable=readable)
        row.update(text=None, answer=None, answer_text=None, may=self._may(agent, request))
        row.update(question=None, question_text=None)
        if readable:
            row.update(self._texts(agent, request), **self._question(agent, request))
            is_asker = request.audience.author == self.viewer.identity
            if row["question"] and (is_asker or self.viewer.owns(agent)):
                row["may"].append("answer")
        else:
            row.update(msgid=None, target=None, detail=None)
        return self.line("REQUEST", agent.nick, str(report.number), row=_fitted(row))

    def approval(
        self, agent: Agent, approval: StoredApproval, request: StoredRequest | None
    ) -> Message | None:
        report = approval.report
        readable = request is not None and self.viewer.reads(request, agent)
        if not (readable or self.viewer.oversees(agent)):
            return None
        decides = self.viewer.owns(agent) and report.verdict is Verdict.OPEN
        row = {
            **asdict(report),
            "agent": agent.nick,
            "number": request.report.number if request else None,
            "asker": request.report.asker if request else None,
            "kind": request.report.kind if request and readable else None,
            "target": request.report.target if request and readable else None,
            "may": ["approve", "always", "deny"] if decides else [],
        }
        return self.line("APPROVAL", agent.nick, report.id, row=row)

    def step(self, agent: Agent, request: StoredRequest, step: StepReport) -> Message:
        """For a viewer who `follows` the request, as is `diff`."""
        return self._part("STEP", agent, request, step.index, as_served(step, request))

    def diff(self, agent: Agent, request: StoredRequest, part: DiffReport) -> Message:
        return self._part("DIFF", agent, request, part.part, part)

    def agent(self, agent: Agent, online: bool, now: float) -> Message:
        status = agent.status
        days = spending_by_day(self.query, agent.identity, now - DAYS * 86400)
        hours = tokens_by_hour(self.query, agent.identity, now - 86400)
        if self.viewer.is_stranger:
            status, days, hours = status and replace(status, owners=(), pid=0), {}, []
        row = {
            "agent": agent.nick,
            "server": agent.server,
            "online": online,
            "last_seen": now if online else agent.last_seen,
            "status": asdict(status) if status else None,
            "open": count_open(self.query, agent.identity),
            "unread": 0 if online else count_unread(self.query, self.viewer, agent),
            "days": [{"day": day, "spent": asdict(days[day])} for day in sorted(days)[-DAYS:]],
            "hours": hours,
            "may": ["command"] if self.viewer.owns(agent) else [],
        }
        return self.line("AGENT", agent.nick, row=row)

    def _part(
        self, command: str, agent: Agent, request: StoredRequest, ordinal: int, part: Any
    ) -> Message:
        number = request.report.number
        row = {**asdict(part), "agent": agent.nick, "number": number}
        return self.line(command, agent.nick, str(number), str(ordinal), row=row)

    def _may(self, agent: Agent, request: StoredRequest) -> list[str]:
        report, owns = request.report, self.viewer.owns(agent)
        allowed = {
            "stop": request.is_open and (owns or request.audience.author == self.viewer.identity),
            "retry": owns and report.state in RETRIABLE and report.kind is not Kind.POLL,
            "steer": owns and report.state is State.WORKING and self.viewer.reads(request, agent),
            "show": self.viewer.follows(request, agent),
            "undo": owns and not request.is_open and bool(report.changes and report.changes.files),
        }
        if report.kind is Kind.TASK:  # A job is steered, retried and undone through its task.
            allowed |= dict.fromkeys(("retry", "steer", "undo"), False)
        return [word for word in allowed if allowed[word]]

    def _texts(self, agent: Agent, request: StoredRequest) -> dict[str, str | None]:
        asked = self._message(request.report.msgid)
        answer = self._message(request.answer) if request.answer else None
        texts = {
            "text": self._start_of(asked, agent),
            "answer": request.answer,
            "answer_text": self._start_of(answer, agent),
        }
        if isinstance(asked, ErasedMessage):
            texts["detail"] = ""  # It can quote the message.
        return texts

    def _question(self, agent: Agent, request: StoredRequest) -> dict[str, Any]:
        """The question for whose answer it waits, if the agent asked it and the viewer reads it."""
        report = request.report
        waits = report.state is State.WAITING and report.question_msgid
        message = self._message(report.question_msgid) if waits else None
        if not isinstance(message, TextMessage) or message.author != agent.identity:
            return {}
        if not self._start_of(message, agent):
            return {}
        text = message.text
        question = {
            "msgid": message.msgid,
            "target": message.target,
            "thread": thread_of(text) if message.in_channel else "",
            "choices": _choices_in(message),
        }
        return {"question": question, "question_text": unmarked(text)[:MAX_QUESTION_CHARACTERS]}

    def _start_of(self, message: Event | None, agent: Agent) -> str | None:
        """Each message is judged on its own, since an agent can name any msgid in a report."""
        if not isinstance(message, TextMessage):
            return None
        heard = self.viewer.hears(Audience.of(message, agent.identity), agent)
        return message.text[:MAX_TEXT_CHARACTERS] if heard else None

    def _message(self, msgid: str) -> Event | None:
        found = self.query(f"{rows.SELECT} WHERE msgid = ?", msgid)
        return rows.from_row(found[0]) if found else None


def _choices_in(message: Event) -> dict[str, Any] | None:
    try:
        choices = read(Choices, data_in({DATA: message.tags.get(CHOICES, "")}))
    except ValueError:
        return None
    return asdict(choices) if chat_tag(CHOICES, choices) else None


def _fitted(row: dict[str, Any]) -> dict[str, Any]:
    """A control character takes seven bytes in a tag, so short texts can still be too long."""
    while len(format_tags(data_tag(row)).encode()) > _MAX_ROW_BYTES:
        longest = max(_TEXTS, key=lambda key: len(row[key] or ""))
        if not row[longest]:
            break
        row[longest] = row[longest][: len(row[longest]) // 2]
    return row
