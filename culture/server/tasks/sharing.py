"""Sending this server's tasks to its `own` peers, and keeping theirs."""

from collections.abc import Callable, Iterable, Iterator

from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.internet.task import LoopingCall
from twisted.logger import Logger

from culture.protocol.names import fold
from culture.protocol.tasks import TaskState, tasks_channel
from culture.protocol.work import Kind
from culture.server.actions.rooms import occupants
from culture.server.core.events import RequestReported, TasksChanged, TextMessage
from culture.server.core.features import Feature
from culture.server.core.identities import SYSTEM, is_local_account
from culture.server.core.members import Member
from culture.server.core.tasks import ENDED, Task
from culture.server.federation.mesh import Mesh
from culture.server.federation.wire.names import home_of, speaks_for
from culture.server.store.accounts import Accounts
from culture.server.store.task_copies import TaskCopies, TaskCopy
from culture.server.store.work.agents import Roster
from culture.server.tasks.authority import commands
from culture.server.tasks.backlog import MAX_OPEN_TASKS, Backlog
from culture.server.tasks.channel import TasksChannel, task_of
from culture.server.tasks.rows import Row
from culture.sqlite import StorageFault

RECENT_TASKS = 500  # Besides all that are open, a whole state has this many that have ended.
# `culture user` changes the owners from another process.
CHECK_SECONDS = 2
_OPEN = frozenset(TaskState) - frozenset(ENDED)
_log = Logger()


class SharedTasks(Feature):
    """It is the links' `TaskSharing`."""

    def __init__(
        self,
        clock: IReactorTime,
        backlog: Backlog,
        mesh: Mesh,
        copies: TaskCopies,
        accounts: Accounts,
        roster: Roster,
        channel_of: Callable[[str], TasksChannel],
    ) -> None:
        """``channel_of`` gives this server's copy of another's tasks channel."""
        # Called with a peer's name and those of its rows that have changed.
        self.on_change: list[Callable[[str, list[TaskCopy]], None]] = []
        self.copies = copies
        self._clock = clock
        self._backlog = backlog
        self._mesh = mesh
        self._network = mesh.replica.network
        self._accounts = accounts
        self._roster = roster
        self._channel_of = channel_of
        self._unsent: set[int] = set()
        self._sending: IDelayedCall | None = None
        self._circumstances: object = None
        self._partners: set[str] | None = None
        self._checks = LoopingCall(self._check)
        self._checks.clock = clock
        backlog.dispatcher.on_change.append(lambda tasks: self._note(t.number for t in tasks))
        mesh.once_active(lambda: backlog.log.listen(RequestReported, self._reported))

    def start(self) -> None:
        self._checks.start(CHECK_SECONDS)

    def stop(self) -> None:
        self._checks.stop()
        self._cancel_sending()

    def is_in_use(self) -> bool:
        return bool(self._backlog.store.word)

    def offer(self, peer: str, numbers: Iterable[int] | None) -> Iterator[TaskCopy]:
        backlog, store = self._backlog, self._backlog.store
        if numbers is None:
            tasks = [*self._open_tasks(), *store.latest_ended(RECENT_TASKS)]
        else:
            tasks = store.find_all(sorted(numbers))
        owners = map(fold, backlog.authority.owners().values())
        theirs = sorted(each for each in owners if speaks_for(peer, each))
        workforce = backlog.presence.workforce()
        for task, row in zip(tasks, backlog.rows(tasks), strict=True):
            yield TaskCopy(row, [each for each in theirs if commands(each, task, workforce)])

    def open_channel(self, peer: str) -> None:
        if not self._has_channel(peer):
            self._keep_channel(peer, self.readers(peer))

    def take(self, peer: str, copies: list[TaskCopy], *, whole: bool) -> None:
        if news := self.copies.take(peer, copies, whole=whole):
            for observer in self.on_change:
                observer(peer, news)

    def readers(self, peer: str) -> dict[str, str]:
        """The accounts here that are owners of a peer's backlog, by identity."""
        agents = (each for each in self._roster.all() if home_of(each.identity) == fold(peer))
        named = {name for agent in agents if agent.status for name in agent.status.owners}
        found = (
            self._accounts.find(name) for name in named if speaks_for(self._backlog.server, name)
        )
        people = (each for each in (*self._accounts.owners(), *found) if each and not each.agent)
        return {each.identity: each.name for each in people}

    def may_read(self, peer: str, identity: str) -> bool:
        """Its owners may, wherever they are, and so may this server's agents."""
        if not is_local_account(identity):
            return home_of(identity) == fold(peer) and identity in self._backlog.authority.owners()
        return identity in self.readers(peer) or self._roster.find(identity) is not None

    def send_changes(self) -> None:
        """Mark in the log the rows that have changed. Raises `StorageFault`."""
        self._cancel_sending()
        if self._unsent:
            numbers = tuple(sorted(self._unsent))
            self._backlog.log.commit(
                TasksChanged(self._backlog.server, SYSTEM, {}, numbers=numbers)
            )
            self._unsent.clear()

    def _note(self, numbers: Iterable[int]) -> None:
        # A server that becomes a partner later is sent a whole state.
        if self._mesh.partners() and self._checks.running:
            self._unsent.update(numbers)
            self._sending = self._sending or self._clock.callLater(0, self._check)

    def _cancel_sending(self) -> None:
        if self._sending is not None and self._sending.active():
            self._sending.cancel()
        self._sending = None

    def _reported(self, event: RequestReported) -> None:
        """A task's row has the numbers and the spending of its jobs' requests."""
        line = (
            self._backlog.log.find(event.report.msgid) if event.report.kind is Kind.TASK else None
        )
        if (
            isinstance(line, TextMessage)
            and self._backlog.channel.has(line)
            and (number := task_of(line))
        ):
            self._note([number])

    def _check(self) -> None:
        try:
            self._follow_partners()
            if self._partners and self.is_in_use():
                self._follow_workforce()
            self.send_changes()
        except StorageFault as fault:
            self._cancel_sending()
            _log.debug("Cannot share tasks now: {fault}", fault=fault)

    def _follow_partners(self) -> None:
        """Keep the owners seated in each partner's channel, and nothing of a former one's."""
        partners = set(map(fold, self._mesh.partners()))
        if partners != self._partners:
            self.copies.keep_only(partners)
            for channel in list(self._network.channels.values()):
                if channel.settings.kept and channel.key not in self._network.task_channels:
                    self._channel_of(channel.key[1:].rpartition(".")[0]).keep({}, set())
            self._partners = partners
        for peer in filter(self._has_channel, partners):
            self._keep_channel(peer, self.readers(peer))

    def _follow_workforce(self) -> None:
        """Why a task waits, and who may steer it, can change while the task does not."""
        workforce = self._backlog.presence.workforce()
        agents = [
            (each.nick, each.workplace, each.owners, each.online, each.held_until > workforce.now)
            for each in workforce.workers.values()
        ]
        circumstances = agents, self._backlog.authority.owners()
        if circumstances != self._circumstances:
            self._unsent.update(task.number for task in self._open_tasks())
            self._circumstances = circumstances

    def _open_tasks(self) -> list[Task]:
        return self._backlog.store.page(0, MAX_OPEN_TASKS, _OPEN)

    def _has_channel(self, peer: str) -> bool:
        channel = self._network.channel_named(tasks_channel(peer))
        return channel is not None and channel.settings.kept

    def _keep_channel(self, peer: str, readers: dict[str, str]) -> None:
        """The peer says which of its own members are in it."""
        channel = self._network.channel_named(tasks_channel(peer))
        seated = occupants(channel) if channel else set()
        theirs = {each for each in seated if home_of(each) == fold(peer)}
        self._channel_of(peer).keep(readers, theirs)


def shown_to(member: Member, copy: TaskCopy) -> Row:
    steers = not member.agent and fold(member.account or "") in copy.steered_by
    return copy.row if steers else {**copy.row, "may": []}
