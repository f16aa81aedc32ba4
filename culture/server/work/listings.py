"""REQUESTS, REQUESTCOUNTS, APPROVALS, AGENTS, STEPS and DIFFS: the work, a page at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.work import Spending, State
from culture.server.core.features import Feature, verb
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.history import END, History, Reader
from culture.server.store.log import EventLog
from culture.server.store.work.access import RecordAccess
from culture.server.store.work.agents import Agent, agent_named, list_agents, spending_by_day
from culture.server.store.work.listing import (
    Counts,
    RequestFilter,
    count_requests,
    find_request,
    list_approvals,
    list_by_serial,
    list_requests,
)
from culture.server.store.work.records import StepFilter, list_diff, list_steps
from culture.server.store.work.viewers import Viewer
from culture.server.work.lines import Lines
from culture.server.work.options import DEFAULT_LIMIT, MAX_LIMIT, read_options
from culture.server.work.subscriptions import Subscriptions

LAST_PAGE = "*"

# A line, and the cursor that leads to those after it.
_Entry = tuple[Message | None, str]
_Listing = Callable[[Reader, Lines, list[Agent]], Iterable[_Entry]]


class Listings(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        naming: Naming,
        network: Network,
        log: EventLog,
        history: History,
        subscriptions: Subscriptions,
        access: RecordAccess,
    ) -> None:
        self._access = access
        self._subscriptions = subscriptions
        self._clock = clock
        self._naming = naming
        self._network = network
        self._log = log
        self._history = history

    @verb("REQUESTS [<key>=<value> ...]", "List the requests to agents, newest change first.")
    async def requests(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        by_serial = "after_serial" in options
        if by_serial and not reply.member.agent:
            raise Fail("REQUESTS", "AGENT_REQUIRED", text="after_serial is for an agent's own rows")
        wanted = RequestFilter(
            options.get("state", frozenset(State)),
            options.get("polls", by_serial or "msgid" in options or "number" in options),
            options.get("denied", False),
            options.get("since", 0),
            options.get("msgid"),
            options.get("number"),
            options.get("jobs", True),
        )
        cursor = options.get("cursor", (options.get("after_serial"), END))
        # One more than the page, to learn whether there is another.
        limit = options.get("limit", DEFAULT_LIMIT) + 1

        def listing(reader: Reader, lines: Lines, agents: list[Agent]) -> Iterator[_Entry]:
            viewer, named = lines.viewer, {agent.identity: agent for agent in agents}
            if not by_serial:
                found = list_requests(reader, viewer, agents, wanted, cursor[1], limit)
            elif viewer.identity in named:
                found = list_by_serial(reader, viewer.identity, wanted, cursor, limit)
            else:
                found = []
            for each in found:
                agent = named[each.agent]
                # The msgid of a request is hidden with its message, so it must not find the row.
                if wanted.msgid is None or viewer.reads(each, agent):
                    serial = f"{each.report.serial}-" if by_serial else ""
                    yield lines.request(agent, each), f"{serial}{each.changed}"

        await self._send_page(message, reply, options, listing)

    @verb("REQUESTCOUNTS [agent=<nick>] [since=<time>]", "Count each agent's requests.")
    async def request_counts(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        since = options.get("since", 0)
        viewer = self._viewer(reply)

        def count(reader: Reader) -> list[Message]:
            lines, agents = Lines(reply.server, viewer, reader.query), self._agents(reader, options)
            counts = count_requests(reader, viewer, agents, since)
            jobs = options.get("jobs", True)
            return [_count_line(lines, each, counts[each.identity], since, jobs) for each in agents]

        for line in await self._history.read(count):
            reply.send([line])
        reply.line("REQUESTCOUNTSEND")

    @verb("APPROVALS [<key>=<value> ...]", "List the actions that wait for an owner.")
    async def approvals(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        only_open, before = options.get("state", True), options.get("cursor", END)

        def listing(reader: Reader, lines: Lines, agents: list[Agent]) -> Iterator[_Entry]:
            named = {agent.identity: agent for agent in agents}
            for each in list_approvals(reader, named.keys(), only_open, before):
                request = find_request(reader.query, each.agent, each.report.request)
                yield lines.approval(named[each.agent], each, request), str(each.ordinal)

        await self._send_page(message, reply, options, listing)

    @verb("AGENTS [<key>=<value> ...]", "List every agent, online or not.")
    async def agents(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        online, now = set(self._network.members), wall_time(self._clock)

        def listing(reader: Reader, lines: Lines, agents: list[Agent]) -> Iterator[_Entry]:
            for agent in agents:
                if fold(agent.nick) > options.get("cursor", ""):
                    yield lines.agent(agent, agent.identity in online, now), fold(agent.nick)

        await self._send_page(message, reply, options, listing)

    @verb("STEPS agent=<nick> number=<n> [<key>=<value> ...]", "List a request's steps.")
    async def steps(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        agent, request = self._access.find("STEPS", options, reply.member, message.tags.get(READER))
        wanted = StepFilter(options.get("after", 0), options.get("kind"), options.get("last"))
        if wanted.last:
            options.setdefault("limit", min(wanted.last, MAX_LIMIT))

        def listing(reader: Reader, lines: Lines, agents: list[Agent]) -> Iterator[_Entry]:
            for step in list_steps(reader, request, wanted, options.get("cursor")):
                yield lines.step(agent, request, step), f"{step.attempt}-{step.index}"

        await self._send_page(message, reply, options, listing)

    @verb("DIFFS agent=<nick> number=<n> [<key>=<value> ...]", "List the parts of its diff.")
    async def diffs(self, message: Message, reply: Reply) -> None:
        options = read_options(message)
        agent, request = self._access.find("DIFFS", options, reply.member, message.tags.get(READER))

        def listing(reader: Reader, lines: Lines, agents: list[Agent]) -> Iterator[_Entry]:
            for part in list_diff(reader, request, options.get("cursor", (0, 0))):
                yield lines.diff(agent, request, part), f"{part.version}-{part.part}"

        await self._send_page(message, reply, options, listing)

    async def _send_page(
        self, message: Message, reply: Reply, options: dict[str, Any], listing: _Listing
    ) -> None:
        viewer = self._viewer(reply)

        def read(reader: Reader) -> tuple[list[Message], str]:
            lines = Lines(reply.server, viewer, reader.query)
            entries = listing(reader, lines, self._agents(reader, options))
            return fill_page(entries, options.get("limit", DEFAULT_LIMIT), self._history.page_bytes)

        with self._subscriptions.held(reply):
            page, cursor = await self._history.read(read)
            for line in page:
                reply.send([line])
            reply.line(f"{message.command}END", cursor)

    def _viewer(self, reply: Reply) -> Viewer:
        return Viewer.frozen(reply.member, self._network.channels, self._log.position)

    def _agents(self, reader: Reader, options: dict[str, Any]) -> list[Agent]:
        """All of them, or the one that is asked for."""
        agents = list_agents(reader.query, self._naming)
        if (nick := options.get("agent")) is None:
            return agents
        return [agent] if (agent := agent_named(agents, self._naming, nick)) else []


def fill_page(entries: Iterable[_Entry], limit: int, room: int) -> tuple[list[Message], str]:
    """Up to ``limit`` lines, fewer if they would crowd the send queue, but never none."""
    page: list[Message] = []
    last = LAST_PAGE
    for line, cursor in entries:
        if line is None:
            continue
        room -= len(line.encode())
        if len(page) == limit or (page and room < 0):
            return page, last
        page.append(line)
        last = cursor
    return page, LAST_PAGE


def _count_line(lines: Lines, agent: Agent, counts: Counts, since: float, jobs: bool) -> Message:
    states: Counter[State] = Counter()
    polls: Counter[State] = Counter()
    for category, count in counts.requests.items():
        if category.is_listed and (jobs or not category.job):
            states[category.state] += count
        if category.poll:
            polls[category.state] += count
    days = {} if lines.viewer.is_stranger else spending_by_day(lines.query, agent.identity, since)
    row = {
        "agent": agent.nick,
        "states": states,
        "denied": counts.denied,
        "polls": polls.total(),
        "failed_polls": polls[State.FAILED],
        "spent": asdict(sum(days.values(), Spending())),
    }
    return lines.line("REQUESTCOUNT", agent.nick, row=row)
