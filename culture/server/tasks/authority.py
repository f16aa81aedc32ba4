"""Who the owners of the backlog are, and whose authority an agent borrows."""

import re
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from culture.protocol.addressing import is_command, names_in
from culture.protocol.extensions import AGENT, CHAIN, RESTRICTED
from culture.protocol.names import fold
from culture.protocol.threads import unmarked
from culture.server.core.events import Event, Privmsg
from culture.server.core.identities import ACCOUNT
from culture.server.core.tasks import Task, TaskError
from culture.server.store.accounts import Accounts
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.tasks import StoredTasks
from culture.server.store.work.tables import WorkTables
from culture.server.tasks.workforce import WorkerPresence, Workforce

# How many agents may have passed it on, and the person and the message that began it.
_CHAIN = re.compile(r"(?P<hops>[0-9]{1,9}),(?P<account>[^,]{1,100}),(?P<root>.{1,200})")


class NotAllowed(TaskError):
    """The one who asks lacks the right."""


class Chain(NamedTuple):
    """How an agent came to add a task."""

    root: str
    hops: int  # 0 for an owner's own words, in a command.


class Behalf(NamedTuple):
    """The owner for whom an agent acts, and how the work came to it."""

    identity: str  # An owner's.
    chain: Chain


class Authority:
    def __init__(
        self,
        log: EventLog,
        accounts: Accounts,
        directory: Directory,
        tables: WorkTables,
        store: StoredTasks,
        presence: WorkerPresence,
        linked: Callable[[], set[str]],
    ) -> None:
        """``linked`` gives the owners of `own` peers."""
        self._log = log
        self._accounts = accounts
        self._directory = directory
        self._tables = tables
        self._store = store
        self._presence = presence
        self._linked = linked

    def owners(self) -> dict[str, str]:
        """Each owner's account, by identity. Those whom an agent here names are among them."""
        owners = {account.identity: account.name for account in self._accounts.owners()}
        statuses = filter(None, (agent.status for agent in self._presence.agents()))
        for name in self._linked().union(*(status.owners for status in statuses)):
            party = self._directory.find(name)
            if party is None or not party.identity.startswith(ACCOUNT):
                continue
            account = (party.member.account if party.member else party.nick) or ""
            if fold(account) == fold(name) and not self._tables.roster.find(party.identity):
                owners[party.identity] = account
        return owners

    def account(self, identity: str) -> str:
        """An owner's folded account. Raises `NotAllowed` for anyone else."""
        if (account := self.owners().get(identity)) is None:
            raise NotAllowed("Tasks are for owners. Log in to an owner's account.")
        return fold(account)

    def behalf(self, agent: str, msgid: str | None) -> Behalf:
        """For whom an agent of this server acts. Raises `NotAllowed`."""
        found = self._of_job(agent, msgid) or self._of_message(agent, msgid) if msgid else None
        identities = {fold(account): identity for identity, account in self.owners().items()}
        known = self._tables.roster.find(agent)
        its_owners = known.status.owners if known and known.status else ()
        if found is None or found[0] not in identities or found[0] not in its_owners:
            raise NotAllowed("An agent can do that only while it works for one of its owners.")
        return Behalf(identities[found[0]], found[1])

    def _of_job(self, agent: str, msgid: str) -> tuple[str, Chain] | None:
        assignment = self._store.assignment(msgid)
        if not (assignment and assignment.identity == agent and self._store.held_by(assignment)):
            return None
        job = assignment.job
        if match := _CHAIN.fullmatch(job.chain):
            return job.owner, Chain(match["root"], int(match["hops"]) + 1)
        return job.owner, Chain(f"task-{job.backlog}-{job.tasks[0]}", 1)

    def _of_message(self, agent: str, msgid: str) -> tuple[str, Chain] | None:
        message = self._log.find(msgid)
        if not isinstance(message, Privmsg) or RESTRICTED in message.tags:
            return None
        if not self._was_heard_by(agent, message):
            return None
        is_running = self._tables.requests.is_running(agent, msgid)
        if AGENT in message.tags:
            match = _CHAIN.fullmatch(message.tags.get(CHAIN, ""))
            if match is None or not is_running:
                return None
            return fold(match["account"]), Chain(match["root"], int(match["hops"]) + 1)
        account = fold(message.tags.get("account", ""))
        if is_running:
            return account, Chain(msgid, 1)
        return (account, Chain(msgid, 0)) if self._is_a_command_to(agent, message) else None

    def _is_a_command_to(self, agent: str, message: Privmsg) -> bool:
        text = unmarked(message.text)
        if not is_command(text, direct=not message.in_channel):
            return False
        named = (self._directory.find(name.text) for name in islice(names_in(text), 1))
        return not message.in_channel or any(each and each.identity == agent for each in named)

    def _was_heard_by(self, agent: str, message: Event) -> bool:
        member = self._directory.by_identity(agent).member
        channel = member.channels.get(message.place) if member else None
        hidden = channel.hidden_until(agent) if channel else None
        return message.recipient == agent or (hidden is not None and hidden < message.position)


def commands(account: str, task: Task, workforce: Workforce) -> bool:
    """Whether an owner may steer a task: it is theirs, or they own each agent that may have it."""
    nick = task.to or task.agent
    workers = [each for each in workforce.of(task.repository) if nick in ("", each.nick)]
    return account == task.owner or all(account in each.owners for each in workers)
