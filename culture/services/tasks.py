"""Wiring the backlog of tasks."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.tasks import tasks_channel
from culture.server.bots.system.channel import system_member
from culture.server.store.task_copies import TaskCopies
from culture.server.store.tasks import Workplaces
from culture.server.tasks.authority import Authority
from culture.server.tasks.backlog import Backlog
from culture.server.tasks.channel import TasksChannel
from culture.server.tasks.dispatch import Dispatcher
from culture.server.tasks.files import TaskFiles
from culture.server.tasks.forwarding import PROCEDURE, Forwarding
from culture.server.tasks.jobs import Jobs
from culture.server.tasks.scheduled import ScheduledTasks
from culture.server.tasks.sharing import SharedTasks
from culture.server.tasks.verbs import TaskVerbs
from culture.server.tasks.workforce import Attendance

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


class TaskParts(NamedTuple):
    backlog: Backlog
    jobs: Jobs
    verbs: TaskVerbs
    shared: SharedTasks
    scheduled: ScheduledTasks


def channel_for_tasks(chat: "ChatServer", server: str) -> TasksChannel:
    return TasksChannel(
        tasks_channel(server),
        system_member(chat.config.name),
        chat.network,
        chat.log,
        chat.directory,
        chat.admission,
        chat.config.limits.line_bytes,
    )


def add_tasks(chat: "ChatServer", clock: IReactorTime) -> TaskParts:
    server, log, directory, store = chat.config.name, chat.log, chat.directory, chat.stored_tasks
    now, requests = partial(wall_time, clock), chat.work.requests
    workplaces, linked = Workplaces(chat.database), chat.mesh.replica.owners.theirs
    attendance = Attendance(now, chat.work.roster, workplaces, store, directory.full_name)
    authority = Authority(log, chat.accounts, directory, chat.work, store, attendance, linked)
    channel = channel_for_tasks(chat, server)
    channel_of = partial(channel_for_tasks, chat)
    files = TaskFiles(server, log, store, chat.files.records, chat.attachments, channel_of)
    owners = authority.owners
    dispatcher = Dispatcher(clock, log, store, requests, attendance, channel, files, owners)
    backlog = Backlog(
        server,
        now,
        log,
        directory,
        requests,
        store,
        attendance,
        authority,
        channel,
        dispatcher,
        files,
    )
    shared = SharedTasks(
        clock,
        backlog,
        chat.mesh,
        TaskCopies(chat.database),
        chat.accounts,
        chat.work.roster,
        channel_of,
    )
    forwarding = Forwarding(backlog, chat.mesh, shared, chat.disk.synced)
    chat.mesh.replica.procedures[PROCEDURE] = forwarding.serve
    verbs = TaskVerbs(
        chat.name,
        chat.network,
        backlog,
        forwarding,
        chat.subscriptions,
        chat.history.page_bytes,
        chat.disk.synced,
    )
    shared.on_change.append(verbs.push_copies)
    chat.table.add(verbs, shared)
    jobs = Jobs(now, store, attendance, dispatcher)
    return TaskParts(backlog, jobs, verbs, shared, ScheduledTasks(backlog, forwarding))
