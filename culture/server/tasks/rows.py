"""A task as a row for clients."""

from dataclasses import asdict
from typing import Any

from culture.protocol.tags import format_tags
from culture.protocol.tasks import JobKind, tasks_channel
from culture.protocol.work import Spending, data_tag
from culture.server.core.tasks import ACTIONS, ENDED, Task, TaskError
from culture.server.store.work.requests import Requests
from culture.server.tasks.channel import thread_name
from culture.server.tasks.workforce import Workforce

Row = dict[str, Any]

# IRC allows a server 8,191 bytes of tags. A label, a batch and `may` need some of them.
_MAX_ROW_BYTES = 7800
_LISTS = ("tests_deleted", "tests_skipped", "config_changed")


def task_row(server: str, task: Task, workforce: Workforce, requests: Requests) -> Row:
    """Its ``may`` is for an owner who may steer it."""
    found = [requests.find(job.identity, job.msgid) for job in task.jobs]
    latest = None
    if task.jobs:
        number = found[-1].report.number if found[-1] else None
        latest = {"agent": task.jobs[-1].agent, "number": number, "msgid": task.jobs[-1].msgid}
    cause, detail = workforce.why_it_waits(task) or (task.cause, task.detail)
    row = {
        "server": server,
        "number": task.number,
        "title": task.title,
        "state": task.state,
        "cause": cause,
        "detail": detail,
        "pending": task.pending,
        "repository": task.repository,
        "owner": task.owner,
        "to": task.to or None,
        "after": list(task.after),
        "agent": task.agent or None,
        "agents": list(dict.fromkeys(job.agent for job in task.jobs if job.kind is JobKind.WORK)),
        "attempts": task.attempts,
        "evidence": task.evidence and asdict(task.evidence),
        "review": task.review and asdict(task.review),
        "spent": asdict(sum((each.report.spent for each in found if each), Spending())),
        "channel": tasks_channel(server),
        "thread": thread_name(task.number),
        "request": latest,
        "diff": task.diff and {"agent": task.diff.agent, "msgid": task.diff.msgid},
        "added_at": task.added_at,
        "changed_at": task.changed_at,
        "may": _may(task),
    }
    return _fitted(row)


def _may(task: Task) -> list[str]:
    words = [] if task.state in ENDED else ["answer"]
    for word, action in ACTIONS.items():
        try:
            words += [word] * (action(task, task.owner) != task)
        except TaskError:
            continue
    return words


def _fitted(row: Row) -> Row:
    """Each report fits in a tag, but a row holds the words of several."""
    evidence = row["evidence"] or {}
    places = [(row, "detail"), (row["review"], "comment"), (evidence.get("check"), "output")]
    places += [(evidence.get("check"), "command"), (row, "repository"), (row, "cause")]
    places += [(row, "agents"), *((evidence, name) for name in _LISTS)]
    while len(format_tags(data_tag(row)).encode()) > _MAX_ROW_BYTES:
        holder, key = max((each for each in places if each[0]), key=lambda e: len(str(e[0][e[1]])))
        keep = len(holder[key]) * 3 // 4
        holder[key] = holder[key][-keep:] if key == "output" and keep else holder[key][:keep]
    return row
