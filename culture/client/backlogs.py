"""The backlogs of a server and of its ``own`` peers as one, and waiting for a change in them."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from culture.client.errors import Refused
from culture.client.work import Row
from culture.protocol.names import fold
from culture.protocol.tasks import Cause
from culture.protocol.work import OPEN_STATES

# An agent may be away for this long, as after a restart of its server, without ending a wait.
ABSENCE_SECONDS = 5
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0
_NUMBERS_IN_A_LINE = 200


@dataclass(frozen=True)
class Backlogs:
    """It reads through ``listing``, so its user decides what a lost connection means."""

    clock: IReactorTime
    server: str
    listing: Callable[..., Awaitable[list[Row]]]  # All the rows for a verb and its filters.

    async def rows(self, server: str | None = None, **filters: object) -> list[Row]:
        """The rows of ``TASKS`` from one server or, with None, from all."""
        found = await self.listing("TASKS", server=server or self.server, **filters)
        if server is None:
            others = {fold(agent["server"]) for agent in await self.listing("AGENTS")}
            for other in sorted(others - {fold(self.server)}):
                with suppress(Refused):  # Only an `own` link shares a backlog.
                    found += await self.listing("TASKS", server=other, **filters)
        return found

    async def wait(self, rows: Iterable[Row], wish: str, seconds: float) -> str:
        """Until each task's ``wish`` is granted or refused. Gives the reason if that is not so."""
        deadline, pause = self.clock.seconds() + seconds, _FIRST_PAUSE_SECONDS
        jobs_seen: set[str] = set()
        for row in (each for each in rows if each["pending"] == wish):
            last_agent_at = self.clock.seconds()
            while now := await self._unsettled(row, wish, jobs_seen):
                if now["cause"] != Cause.NO_AGENT:
                    last_agent_at = self.clock.seconds()
                elif self.clock.seconds() >= last_agent_at + ABSENCE_SECONDS:
                    return f"{now['detail']} This waits, and is done when an agent is online."
                if self.clock.seconds() >= deadline:
                    return f"This is not done after {seconds:g} seconds, and goes on by itself."
                await deferLater(self.clock, pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        return ""

    async def _unsettled(self, row: Row, wish: str, jobs_seen: set[str]) -> Row | None:
        """A job may tell of the other tasks that it changed after its own, so its end counts."""
        for now in await self.rows(row["server"], number=row["number"]):
            if now["pending"] == wish:
                return now
            if (job := now["request"]) and not now["pending"] and job["msgid"] not in jobs_seen:
                requests = await self.listing("REQUESTS", agent=job["agent"], msgid=job["msgid"])
                is_running = any(request["state"] in OPEN_STATES for request in requests)
                if is_running and await self._is_online(job["agent"]):
                    return now
                jobs_seen.add(job["msgid"])
        return None

    async def _is_online(self, agent: str) -> bool:
        return any(row["online"] for row in await self.listing("AGENTS", agent=agent))


def in_batches(rows: Iterable[Row]) -> Iterable[tuple[str, list[int]]]:
    """The tasks as a server and its numbers, lowest first, few enough for one command."""
    names = sorted({(row["server"], row["number"]) for row in rows})
    for server, its in groupby(names, itemgetter(0)):
        numbers = [number for _, number in its]
        for start in range(0, len(numbers), _NUMBERS_IN_A_LINE):
            yield server, numbers[start : start + _NUMBERS_IN_A_LINE]
