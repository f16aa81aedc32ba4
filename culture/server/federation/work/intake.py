"""Taking a peer's rows into the tables of work. It is believed about its own agents alone."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

from culture.config.mesh import Trust
from culture.protocol.addressing import may_name_someone
from culture.protocol.names import fold
from culture.protocol.work import (
    SpendingReport,
    Verdict,
    fitted,
)
from culture.server.core.events import Connected, Event, Privmsg, RecordChanged
from culture.server.core.identities import ACCOUNT
from culture.server.core.network import Network
from culture.server.federation.sending.sharing import reach_of
from culture.server.federation.wire import checks as c
from culture.server.federation.wire import shapes
from culture.server.federation.wire.frames import Work
from culture.server.federation.wire.names import home_of, localised, speaks_for
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.work.agents import Agent
from culture.server.store.work.copies import Copies
from culture.server.store.work.records import Part
from culture.server.store.work.requests import TooMany
from culture.server.store.work.tables import read_report

Refusals = Callable[[], AbstractContextManager[None]]

# A report fits in a tag, and escapes can triple its size in a frame.
_MAX_REPORT_BYTES = 2**14


def _report(name: str) -> c.Check:
    def check(value: Any) -> Any:
        try:
            report = c.any_object(_MAX_REPORT_BYTES)(value)
            return fitted(read_report(name, report))
        except ValueError as error:
            raise c.Malformed(str(error)) from None

    return check


_AGENT = c.fields(
    {"agent": shapes.identity, "name": shapes.nick},
    seen=c.optional(shapes.seconds),
    status=c.optional(_report("STATUS")),
)
_REQUEST = c.fields(
    {"agent": shapes.identity, "report": _report("REQUEST")}, answer=c.optional(shapes.msgid)
)
_APPROVAL = c.fields({"agent": shapes.identity, "report": _report("APPROVAL")})
_SPENDING = c.fields({"agent": shapes.identity, "report": _report("SPENDING")})
_STEP = c.fields({"agent": shapes.identity, "report": _report("STEP")})
_DIFF = c.fields({"agent": shapes.identity, "report": _report("DIFF")})


class WorkIntake:
    """Its methods may raise `StorageFault`."""

    def __init__(
        self,
        server: str,
        database: Database,
        network: Network,
        log: EventLog,
        copies: Copies,
        agent_changed: Callable[[str], None],
    ) -> None:
        """``agent_changed`` is given the identity of an agent whose roster entry has changed."""
        self._server = server
        self._database = database
        self._network = network
        self._log = log
        self._copies = copies
        self._agent_changed = agent_changed

    def follow(self) -> None:
        """Read the peers' events too. A server with no links is spared that."""
        self._log.project(Connected, self._meet)
        self._log.project(Privmsg, self._place)

    def take(self, peer: str, trust: Trust, work: Work, refusals: Refusals) -> None:
        def rows(check: c.Check, packed: Iterable[Any]) -> list[dict[str, Any]]:
            taken = []
            for each in packed:
                with refusals():
                    taken.append(_own(peer, check(each)))
            return taken

        entries, requests = rows(_AGENT, work.agents), rows(_REQUEST, work.requests)
        approvals, spending = rows(_APPROVAL, work.approvals), rows(_SPENDING, work.spending)
        if trust == "restricted":
            entries = [_bare(each) for each in entries if self._is_seated(each["agent"])]
            requests = [each for each in requests if self._is_shared(peer, each["report"].msgid)]
            approvals = [
                each for each in approvals if self._is_shared(peer, each["report"].request)
            ]
            spending = []
        with self._database.transaction():
            agents = self._take_roster(peer, entries, spending, work.since)
        if work.since is not None:
            self._end_the_rest(agents, requests, approvals)
        # Requests first, since one that closes withdraws its approvals.
        self._adopt(self._request_event(agents, each) for each in requests)
        self._adopt(
            self._copies.approvals.event_for(agents[each["agent"]], each["report"])
            for each in approvals
            if each["agent"] in agents
        )
        for identity in agents:
            self._agent_changed(identity)

    def take_records(self, peer: str, work: Work, refusals: Refusals) -> None:
        """The steps and diffs of a peer that has `own` trust."""
        records = self._copies.records
        news: defaultdict[tuple[str, str], list[Part]] = defaultdict(list)
        for check, packed in (_STEP, work.steps), (_DIFF, work.diffs):
            for each in packed:
                with refusals(), suppress(TooMany):
                    row = _own(peer, check(each))
                    if records.is_news(row["agent"], row["report"]):
                        news[row["agent"], row["report"].request].append(row["report"])
        for (agent, msgid), parts in news.items():
            records.commit(RecordChanged(peer, agent, {}, request=msgid, origin=peer), parts)

    def keep_only(self, peer: str, identities: Container[str]) -> None:
        """Take the rest of a peer's agents off the roster."""
        for identity in self._copies.roster.of_server(peer):
            if identity not in identities:
                self._copies.roster.forget(identity)

    def forget_former_peers(self, peers: Container[str]) -> None:
        """``peers`` has the folded names of the present ones."""
        for server in self._copies.roster.servers():
            if fold(server) not in peers:
                self.keep_only(server, ())

    def _meet(self, arrival: Connected) -> None:
        """A peer of a version with no tables tells of its agents only in this way."""
        name, identity, roster = arrival.account, arrival.author, self._copies.roster
        is_agent = name and arrival.agent and identity.startswith(ACCOUNT)
        if is_agent and home_of(identity) and not roster.find(identity):
            roster.learn(arrival.origin, str(name), identity)
            roster.mark_seen([identity], arrival.time)

    def _place(self, message: Privmsg) -> None:
        from_a_peer = message.origin != self._server and message.recipient is None
        if from_a_peer and may_name_someone(message.text):
            self._copies.requests.place(message)

    def _is_seated(self, identity: str) -> bool:
        return any(identity in each.settings.regulars for each in self._network.channels.values())

    def _is_shared(self, peer: str, msgid: str) -> bool:
        """Whether a message is in a channel that a restricted peer has been given."""
        message = self._log.find(msgid)
        if message is None or not message.in_channel:
            return False
        reach = reach_of(self._network, message.target)
        return reach.includes(peer, "restricted")

    def _take_roster(
        self,
        peer: str,
        entries: list[dict[str, Any]],
        spending: list[dict[str, Any]],
        since: int | None,
    ) -> dict[str, Agent]:
        roster, agents = self._copies.roster, {}
        if since is not None:
            self.keep_only(peer, {entry["agent"] for entry in entries})
        hours: defaultdict[str, list[SpendingReport]] = defaultdict(list)
        for each in spending:
            hours[each["agent"]].append(each["report"])
        for entry in entries:
            identity = entry["agent"]
            roster.learn(peer, entry["name"], identity)
            if agent := roster.find(identity):
                agents[identity] = agent
                roster.copy(identity, entry.get("seen") or agent.last_seen, entry.get("status"))
                roster.copy_spending(identity, hours[identity], since, self._log.position)
        return agents

    def _end_the_rest(
        self,
        agents: dict[str, Agent],
        requests: list[dict[str, Any]],
        approvals: list[dict[str, Any]],
    ) -> None:
        """What a whole state leaves out is not open: its server was restored, or withholds it."""
        msgids: defaultdict[str, set[str]] = defaultdict(set)
        for each in requests:
            msgids[each["agent"]].add(each["report"].msgid)
        asked = {(each["agent"], each["report"].request, each["report"].id) for each in approvals}
        table = self._copies.approvals
        for identity, agent in agents.items():
            self._adopt(
                table.event_for(agent, replace(each.report, verdict=Verdict.WITHDRAWN))
                for each in table.open_of(identity)
                if (identity, each.report.request, each.report.id) not in asked
            )
            self._copies.requests.drop_open(identity, but=msgids[identity])

    def _request_event(self, agents: dict[str, Agent], row: dict[str, Any]) -> Event | None:
        if (agent := agents.get(row["agent"])) is None:
            return None
        report = replace(row["report"], identity=localised(row["report"].identity, self._server))
        return self._copies.requests.event_for(agent, report, row.get("answer"))

    def _adopt(self, events: Iterable[Event | None]) -> None:
        if news := list(filter(None, events)):
            self._log.commit_all(news)


def _own(peer: str, row: dict[str, Any]) -> dict[str, Any]:
    identity = row["agent"]
    is_its = identity.startswith(ACCOUNT) and home_of(identity) == fold(peer)
    c.require(is_its, f"{identity} is not its agent")
    c.require("name" not in row or speaks_for(peer, row["name"]), "an agent has another's nick")
    return row


def _bare(entry: dict[str, Any]) -> dict[str, Any]:
    return {"agent": entry["agent"], "name": entry["name"]}
