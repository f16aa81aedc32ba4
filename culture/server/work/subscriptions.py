"""SUBSCRIBE WORK: each change to the tables, sent as it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.message import Message
from culture.server.core.events import SPEECH, Event
from culture.server.core.features import Feature, verb
from culture.server.core.members import ACCOUNT, Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.tables import REPORT, WorkTables, may_end_a_request
from culture.server.store.work.viewers import Viewer
from culture.server.work.lines import Lines


class Subscriptions(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        database: Database,
        network: Network,
        log: EventLog,
        tables: WorkTables,
    ) -> None:
        self._clock = clock
        self._server = server
        self._database = database
        self._network = network
        self._log = log
        self._tables = tables
        self._sessions: set[Session] = set()
        self._held: dict[Session, list[Message]] = {}
        log.listen([REPORT, *SPEECH], self._tell_of_work)
        log.listen(["CONNECT", "QUIT"], lambda event: self.tell_of_agent(event.author))

    @verb("SUBSCRIBE WORK", "Hear of each change to requests, approvals and agents.", needs=1)
    @verb("UNSUBSCRIBE WORK", "Hear no more of them.", needs=1)
    def subscribe(self, message: Message, reply: Reply) -> None:
        if message.params[0].upper() != "WORK":
            raise Fail(message.command, "INVALID_PARAMS", text=f"Usage: {message.command} WORK")
        if message.command == "SUBSCRIBE":
            self._sessions.add(reply.session)
        else:
            self._sessions.discard(reply.session)

    def ended(self, session: Session, reason: str) -> None:
        self._sessions.discard(session)

    @contextmanager
    def held(self, reply: Reply) -> Iterator[None]:
        """Changes wait until a page has been sent, or its older rows would replace them."""
        self._held[reply.session] = []
        try:
            yield
            reply.finish()
        finally:
            Reply(self._server, reply.session).send(self._held.pop(reply.session))

    def tell_of_agent(self, identity: str) -> None:
        """Send the AGENT line, if the identity is on the roster."""
        if not (self._sessions and identity.startswith(ACCOUNT)):
            return
        if agent := self._tables.roster.find(identity):
            online = identity in self._network.members
            for session, lines in self._subscribers():
                self._send(session, [lines.agent(agent, online, wall_time(self._clock))])

    def _tell_of_work(self, event: Event) -> None:
        if not (self._sessions and (event.kind == REPORT or may_end_a_request(event))):
            return
        if (agent := self._tables.roster.find(event.author)) is None:
            return
        requests = self._tables.requests
        request = requests.changed_by(event)
        approvals = [
            (approval, requests.find(agent.identity, approval.report.request))
            for approval in self._tables.approvals.changed_by(event)
        ]
        for session, lines in self._subscribers():
            shown = [lines.request(agent, request)] if request else []
            shown += [lines.approval(agent, *each) for each in approvals]
            self._send(session, [line for line in shown if line is not None])
        if request or event.data.get("type") in ("STATUS", "SPENDING"):
            self.tell_of_agent(agent.identity)

    def _subscribers(self) -> Iterator[tuple[Session, Lines]]:
        for session in list(self._sessions):
            assert session.member is not None
            viewer = Viewer.live(session.member, self._network.channels, self._log.position)
            yield session, Lines(self._server, viewer, self._database.query)

    def _send(self, session: Session, lines: list[Message]) -> None:
        if session in self._held:
            self._held[session] += lines
        else:
            Reply(self._server, session).send(lines)
