"""SUBSCRIBE WORK and SUBSCRIBE STEPS: each change to the tables, sent as it is stored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.server.core.events import (
    Connected,
    Event,
    Quit,
    RecordChanged,
    SpendingReported,
    StatusReported,
    TextMessage,
    WorkEvent,
)
from culture.server.core.features import Feature, verb
from culture.server.core.identities import ACCOUNT
from culture.server.core.members import Member, Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.access import RecordAccess
from culture.server.store.work.records import as_served
from culture.server.store.work.tables import WorkTables, may_end_a_request
from culture.server.store.work.viewers import Viewer
from culture.server.work.lines import Lines
from culture.server.work.options import read_options

MAX_FOLLOWED = 16  # Requests, for each session.


class Subscriptions(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        database: Database,
        network: Network,
        log: EventLog,
        tables: WorkTables,
        access: RecordAccess,
    ) -> None:
        self.access = access
        self._clock = clock
        self._server = server
        self._database = database
        self._network = network
        self._log = log
        self._tables = tables
        self._sessions: set[Session] = set()
        # By the agent's identity and the request's msgid, each with its reader.
        self._followed: dict[Session, dict[tuple[str, str], str | None]] = {}
        self._held: dict[Session, list[Message]] = {}
        log.listen(WorkEvent, self._changed)
        log.listen(TextMessage, self._said)
        log.listen((Connected, Quit), lambda event: self.tell_of_agent(event.author))

    @verb("SUBSCRIBE WORK|STEPS [<key>=<value> ...]", "Hear of each change to the work.", needs=1)
    @verb("UNSUBSCRIBE WORK|STEPS [<key>=<value> ...]", "Hear no more of them.", needs=1)
    def subscribe(self, message: Message, reply: Reply) -> None:
        subject = message.params[0].upper()
        if subject == "STEPS":
            self._follow(replace(message, params=message.params[1:]), reply)
        elif subject != "WORK":
            usage = (
                f"Usage: {message.command} WORK, or {message.command} STEPS agent=<nick> number=<n>"
            )
            raise Fail(message.command, "INVALID_PARAMS", text=usage)
        elif message.command == "SUBSCRIBE":
            self._sessions.add(reply.session)
        else:
            self._sessions.discard(reply.session)

    def ended(self, session: Session, reason: str) -> None:
        self._sessions.discard(session)
        self._followed.pop(session, None)

    @contextmanager
    def held(self, reply: Reply) -> Iterator[None]:
        """Changes wait until a page has been sent, or its older rows would replace them."""
        self._held[reply.session] = []
        try:
            yield
            reply.finish()
        finally:
            Reply(self._server, reply.session).send(self._held.pop(reply.session))

    def tell(self, lines_for: Callable[[Member], list[Message]]) -> None:
        """Send each who follows the work the lines that are for them."""
        for session in list(self._sessions):
            assert session.member is not None
            self._send(session, lines_for(session.member))

    def tell_of_agent(self, identity: str) -> None:
        """Send the AGENT line, if the identity is on the roster."""
        if not (self._sessions and identity.startswith(ACCOUNT)):
            return
        if agent := self._tables.roster.find(identity):
            online = identity in self._network.members
            for session, lines in self._with_lines(self._sessions):
                self._send(session, [lines.agent(agent, online, wall_time(self._clock))])

    def _follow(self, message: Message, reply: Reply) -> None:
        command, options, reader = message.command, read_options(message), message.tags.get(READER)
        if command == "UNSUBSCRIBE" and not options:
            self._followed.pop(reply.session, None)
            return
        agent, request = self.access.find(command, options, reply.member, reader)
        followed = self._followed.setdefault(reply.session, {})
        key = agent.identity, request.report.msgid
        if command == "UNSUBSCRIBE":
            followed.pop(key, None)
        elif key in followed or len(followed) < MAX_FOLLOWED:
            followed[key] = reader
        else:
            raise Fail(command, "LIMIT_EXCEEDED", text=f"{MAX_FOLLOWED} requests at most")

    def _said(self, message: TextMessage) -> None:
        if message.tags and may_end_a_request(message):
            self._changed(message)

    def _changed(self, event: Event) -> None:
        if self._followed:
            self._tell_of_steps(event)
        if self._sessions:
            self._tell_of_work(event)

    def _tell_of_steps(self, event: Event) -> None:
        tables = self._tables
        if isinstance(event, RecordChanged):
            request = tables.requests.find(event.author, event.request)
        else:
            request = tables.requests.changed_by(event)
        if request is None or (agent := tables.roster.find(request.agent)) is None:
            return
        key = request.agent, request.report.msgid
        if not (sessions := [each for each in self._followed if key in self._followed[each]]):
            return
        if isinstance(event, RecordChanged):
            steps = tables.records.changed_by(event)
        else:
            steps = [s for s in tables.records.running(request) if as_served(s, request) != s]
        for session, lines in self._with_lines(sessions):
            assert session.member is not None
            # Rights can be lost after the subscription was made.
            if self.access.allows(agent, request, session.member, self._followed[session][key]):
                self._send(session, [lines.step(agent, request, step) for step in steps])

    def _tell_of_work(self, event: Event) -> None:
        if (agent := self._tables.roster.find(event.author)) is None:
            return
        requests = self._tables.requests
        request = requests.changed_by(event)
        approvals = [
            (approval, requests.find(agent.identity, approval.report.request))
            for approval in self._tables.approvals.changed_by(event)
        ]
        for session, lines in self._with_lines(self._sessions):
            shown = [lines.request(agent, request)] if request else []
            shown += [lines.approval(agent, *each) for each in approvals]
            self._send(session, [line for line in shown if line is not None])
        if request or isinstance(event, StatusReported | SpendingReported):
            self.tell_of_agent(agent.identity)

    def _with_lines(self, sessions: Iterable[Session]) -> Iterator[tuple[Session, Lines]]:
        for session in list(sessions):
            assert session.member is not None
            viewer = Viewer.live(session.member, self._network.channels, self._log.position)
            yield session, Lines(self._server, viewer, self._database.query)

    def _send(self, session: Session, lines: list[Message]) -> None:
        if session in self._held:
            self._held[session] += lines
        else:
            Reply(self._server, session).send(lines)
