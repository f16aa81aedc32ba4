"""Who is given a request's steps and its diff."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from culture.protocol.names import fold
from culture.protocol.numerics import NO_RECORD, OWN_LINKS_ONLY
from culture.protocol.work import Kind
from culture.server.core.identities import ACCOUNT, is_local_account
from culture.server.core.members import Member
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Fail
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.work.agents import Agent, agent_named
from culture.server.store.work.rows import StoredRequest
from culture.server.store.work.tables import WorkTables
from culture.server.store.work.viewers import Viewer


class Links(Protocol):
    """How this server and another trust each other."""

    def is_own(self, server: str) -> bool:
        """Whether this server gives that one `own` trust."""

    def sends_records(self, server: str) -> bool:
        """Whether each gives the other `own` trust."""


@dataclass(frozen=True)
class RecordAccess:
    """It looks at live state, so it is for the reactor's thread only."""

    naming: Naming
    network: Network
    log: EventLog
    directory: Directory
    tables: WorkTables
    links: Callable[[], Links]
    # Whether an agent has a job for a task of which the request with that msgid was another job.
    shares_task: Callable[[str, str], bool]

    def find(
        self, command: str, options: dict[str, Any], member: Member, reader: str | None
    ) -> tuple[Agent, StoredRequest]:
        """The request that ``options`` name, if its record is for both readers. Raises `Fail`."""
        if "agent" not in options or ("number" in options) == ("msgid" in options):
            why = "Give agent=<nick>, and either number=<n> or msgid=<msgid>"
            raise Fail(command, "INVALID_PARAMS", text=why)
        agent = agent_named(self.tables.roster.all(), self.naming, options["agent"])
        request = self._request(agent, options) if agent else None
        if not (agent and request and self.allows(agent, request, member, reader)):
            why = "There is no such request, or its record is only for its asker and owners"
            raise Fail(command, NO_RECORD, text=why)
        links, home = self.links(), (reader or "").partition("@")[2]
        if not (is_local_account(agent.identity) or links.sends_records(agent.server)):
            raise self._not_own(command, agent.server)
        if home and not links.is_own(home):
            raise self._not_own(command, home)
        return agent, request

    def allows(
        self, agent: Agent, request: StoredRequest, member: Member, reader: str | None
    ) -> bool:
        members = [member] if reader is None else [member, self._member(reader)]
        is_a_job = request.report.kind is Kind.TASK
        return all(
            self._viewer(each).follows(request, agent)
            or (is_a_job and self.shares_task(each.identity, request.report.msgid))
            for each in members
        )

    def has_reader_on(self, server: str, agent: Agent, request: StoredRequest) -> bool:
        """Whether an owner of the agent who lives on ``server`` may read the request."""
        owners = filter(None, map(self.directory.find, agent.status.owners if agent.status else ()))
        return any(
            self.allows(agent, request, self._member(owner.identity), None)
            for owner in owners
            if owner.identity.partition("@")[2] == fold(server)
        )

    def _request(self, agent: Agent, options: dict[str, Any]) -> StoredRequest | None:
        if "msgid" in options:
            return self.tables.requests.find(agent.identity, options["msgid"])
        return self.tables.requests.numbered(agent.identity, options["number"])

    def _viewer(self, member: Member) -> Viewer:
        return Viewer.live(member, self.network.channels, self.log.position)

    def _member(self, identity: str) -> Member:
        """Someone who is offline keeps their account and their seats."""
        nick, _, member = self.directory.by_identity(identity)
        if member is not None:
            return member
        account = nick if identity.startswith(ACCOUNT) and nick != "*" else None
        is_agent = self.tables.roster.find(identity) is not None
        return Member(identity, nick, "*", "*", "", "", account=account, agent=is_agent)

    def _not_own(self, command: str, server: str) -> Fail:
        why = (
            "Steps and diffs cross only `own` links, "
            f"and the link between {self.naming.server} and {server} is not one"
        )
        return Fail(command, OWN_LINKS_ONLY, text=why)
