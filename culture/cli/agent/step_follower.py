"""``culture agent show --follow``: printing a request's steps until it ends."""

import json
from itertools import count

from culture.cli.agent.record_text import ending, heading, step_text
from culture.cli.connection.work_connection import WorkConnection
from culture.cli.connection.work_tables import Row
from culture.cli.errors import CommandError
from culture.cli.terminal import warn
from culture.client.errors import Disconnected
from culture.protocol.message import Message
from culture.protocol.steps import StepState
from culture.protocol.work import OPEN_STATES, StepReport, data_in, read

# An answer ends its request, and the steps that sum up the turn can come just after it.
LINGER_SECONDS = 1


class StepFollower:
    """After each connection it lists the steps again, and prints only what is news."""

    def __init__(self, server: WorkConnection, request: Row, as_json: bool) -> None:
        self._server = server
        self._request = request
        self._as_json = as_json
        self._its = {"agent": request["agent"], "msgid": request["msgid"]}
        self._printed: dict[tuple[int, int], StepState] = {}
        self._online = True

    async def follow(self) -> None:
        for connections in count():
            try:
                await self._catch_up(is_first=not connections)
                await self._listen()
                break
            except Disconnected as error:
                warn(f"{error}; trying again")
                await self._server.reconnect()
        self._print("request", self._request, ending(self._request))

    async def _catch_up(self, is_first: bool) -> None:
        server = self._server
        await server.subscribe("WORK")
        await server.subscribe("STEPS", **self._its)
        for row in await server.rows("AGENTS", agent=self._its["agent"]):
            self._take_agent(row)
        self._take_request(await server.rows("REQUESTS", 1, **self._its))
        if is_first:
            self._print("request", self._request, heading(self._request, self._online))
        for row in await server.rows("STEPS", None, **self._its):
            self._take_step(row)

    async def _listen(self) -> None:
        while self._is_open:
            self._take(await self._server.change())
            if not self._is_open:
                await self._server.pause(LINGER_SECONDS)
                await self._catch_up(is_first=False)

    def _take(self, line: Message) -> None:
        row = data_in(line.tags)
        if row["agent"] != self._its["agent"]:
            return
        if line.command == "STEP":
            self._take_step(row)
        elif line.command == "AGENT":
            self._take_agent(row)
        elif row["number"] == self._request["number"] and row["msgid"] in (
            self._its["msgid"],
            None,
        ):
            self._take_request([row])

    @property
    def _is_open(self) -> bool:
        return self._request["state"] in OPEN_STATES

    def _take_request(self, rows: list[Row]) -> None:
        if not (rows and "show" in rows[0]["may"]):
            raise CommandError("the request has gone, or you may no longer see its steps")
        self._request = rows[0]

    def _take_agent(self, row: Row) -> None:
        if self._online and not row["online"] and self._is_open:
            warn(f"{row['agent']} is offline; waiting for it to come back")
        self._online = row["online"]

    def _take_step(self, row: Row) -> None:
        step = read(StepReport, row)
        before = self._printed.get(key := (step.attempt, step.index))
        if before is None or step.state not in (before, StepState.RUNNING):
            self._printed[key] = step.state
            self._print("step", row, step_text(step, was_begun=before is not None))

    def _print(self, kind: str, row: Row, text: str) -> None:
        print(json.dumps({"type": kind, **row}) if self._as_json else text, flush=True)
