"""The lines of the tasks channel: those that are jobs, and those in a task's thread."""

import re
from dataclasses import replace

from culture.harness.places import Place
from culture.harness.requests.chains import Chain
from culture.harness.requests.request import Request
from culture.protocol.chat import Chat
from culture.protocol.extensions import DATA, JOB
from culture.protocol.tasks import Job
from culture.protocol.threads import THREAD, unmarked
from culture.protocol.work import Kind, data_in, read

_TASK_THREAD = re.compile(r"task-([0-9]{1,15})", re.IGNORECASE)


def job_in(chat: Chat) -> Job | None:
    """Only the agent's own server can set the tag. Raises `ValueError` if it is unreadable."""
    return read(Job, data_in({DATA: chat.tags[JOB]})) if JOB in chat.tags else None


def job_request(chat: Chat, job: Job) -> Request:
    """It is done with the rights of the task's owner, whoever added the task."""
    chain = Chain.from_tag(job.chain) or Chain(chat.msgid)
    return Request(
        chat.msgid,
        Kind.TASK,
        Place.of(chat),
        chat.target,
        job.title or unmarked(chat.text),
        replace(chain, account=job.owner or None),
        author=job.owner or chat.sender,
        account=job.owner or None,
        for_owner=True,
        thread=chat.tags.get(THREAD, ""),
        job=job,
    )


def task_of_thread(chat: Chat) -> int | None:
    match = _TASK_THREAD.fullmatch(chat.tags.get(THREAD, ""))
    return int(match[1]) if match else None
