"""Copilot's list of things to do, which is a table in the session's database."""

import asyncio
from collections.abc import Callable

import copilot
from twisted.logger import Logger

from culture.backends.common.plans import plan_of
from culture.contracts.events import Plan

READ_SECONDS = 5.0

_log = Logger()


class TodoReader:
    """Reads the table when the program says that it has changed, one read at a time."""

    def __init__(self, report: Callable[[Plan], None]) -> None:
        self._report = report
        self._reported = Plan(())
        self._is_stale = False
        self._reading: asyncio.Task[None] | None = None

    def changed(self, session: copilot.CopilotSession) -> None:
        self._is_stale = True
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read(session))

    async def finish(self) -> None:
        """Wait for the last change to be reported."""
        if self._reading is not None:
            await self._reading

    async def _read(self, session: copilot.CopilotSession) -> None:
        while self._is_stale:
            self._is_stale = False
            try:
                async with asyncio.timeout(READ_SECONDS):
                    rows = (await session.rpc.plan.read_sql_todos()).rows
            except Exception as error:  # The SDK raises nothing narrower.
                _log.warn("Could not read Copilot's plan: {error!r}", error=error)
                return
            plan = plan_of((row.title or row.description or row.id, row.status) for row in rows)
            if plan != self._reported:
                self._reported = plan
                self._report(plan)
