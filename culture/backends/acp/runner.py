"""Running turns in an ACP program."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from twisted.internet.defer import Deferred, gatherResults, succeed

from culture.backends.acp.briefing import DENIED, SUMMARISE, Briefing
from culture.backends.acp.dialects import acp_command, dialect_of
from culture.backends.acp.sessions import Sessions
from culture.backends.acp.spending import Spending
from culture.backends.acp.tool_calls import tool_detail, tool_name
from culture.backends.acp.transcript import Transcript
from culture.backends.common.jsonrpc import Json
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import Launch
from culture.backends.common.query import Query
from culture.backends.common.rpc_runner import COMPACT_SECONDS, RpcRunner
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.events import (
    Decision,
    Outcome,
    PermissionRequest,
    RunnerEvent,
    SessionStarted,
    TurnEnd,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings

WATCH_SECONDS = 2.0

Report = Callable[[RunnerEvent], None]


class AcpRunner(RpcRunner):
    _session_id = ""
    _briefing: Briefing
    _spending: Spending

    def __init__(self, reactor: Any, settings: RunnerSettings, host: IRunnerHost) -> None:
        super().__init__(reactor, settings, host)
        command = acp_command(settings.options)
        self._dialect = dialect_of(command)
        # A bare session finds no project instructions in an empty folder.
        directory = settings.state_directory / "empty" if settings.bare else settings.directory
        self._launch = Launch(command, settings.environment, directory, self._dialect.install_cure)
        self._query = Query(reactor, settings.state_directory)
        self._sessions = Sessions(self._rpc, settings, self._dialect, directory)
        # Updates that come between prompts, such as a loaded session's replay, go nowhere.
        self._transcript: Transcript | None = None
        self._announces_compact = False
        self._rpc.listeners["session/update"] = self._updated
        self._rpc.responders["session/request_permission"] = self._permission_requested

    def steer(self, text: str) -> Deferred[bool]:
        return succeed(False)

    def stop(self) -> Deferred[None]:
        stopping = [super().stop(), Deferred.fromCoroutine(self._query.stop())]
        return gatherResults(stopping).addCallback(lambda _: None)

    async def _open(self) -> None:
        settings = self._settings
        if settings.bare:
            self._launch.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        launch = await self._dialect.prepare(self._reactor, self._launch, settings, self._query)
        await self._program.start(launch)
        await self._sessions.initialize()
        if settings.resume and not settings.bare and await self._sessions.resume(settings.resume):
            await self._enter(settings.resume, resumed=True)
        else:
            await self._enter(await self._sessions.create())

    async def _enter(self, session_id: str, resumed: bool = False) -> None:
        settings = self._settings
        notes = SessionNotes(None if settings.bare else settings.state_directory, session_id)
        self._spending = Spending(self._host.report, notes, await self._dialect.tokens(session_id))
        role = "" if self._dialect.takes_system_prompt else settings.system_prompt
        self._briefing = Briefing(role, notes)
        self._session_id = session_id
        self._host.report(SessionStarted(session_id, resumed))

    async def _run_turn(self, text: str) -> TurnEnd:
        end, denial = await self._converse(text, self._host.report)
        # Some programs end the turn at a denial, which would leave the asker with nothing.
        if denial and not self._cancelled and end.outcome in (Outcome.COMPLETED, Outcome.CANCELLED):
            end, _ = await self._converse(DENIED.format(denial), self._host.report)
            if not end.text and not end.error:
                return TurnEnd(Outcome.FAILED, error=f"permission was denied for {denial}")
        return end

    async def _converse(
        self, text: str, report: Report, timeout: float | None = None
    ) -> tuple[TurnEnd, str]:
        transcript = Transcript(report)
        end = await self._send(self._briefing.parts(text), transcript, timeout)
        if end.outcome is Outcome.COMPLETED:
            self._briefing.delivered()
        return end, transcript.denial

    async def _send(
        self, parts: list[str], transcript: Transcript, timeout: float | None
    ) -> TurnEnd:
        blocks = [{"type": "text", "text": part} for part in parts]
        prompt = {"sessionId": self._session_id, "prompt": blocks}
        over = Milestone(self._reactor)
        watching = Deferred.fromCoroutine(self._watch_turn(over))
        self._transcript = transcript
        try:
            answer = await self._rpc.request("session/prompt", prompt, timeout)
            transcript.end_message()
        finally:
            self._transcript = None
            over.reach()
            stall = await watching
            if self._ended is None:
                self._spending.note_total_tokens(await self._dialect.tokens(self._session_id))
        self._spending.note_turn(answer.get("usage") or {})
        if stall:
            return replace(stall, text=transcript.answer)
        return transcript.turn_end(answer["stopReason"])

    async def _watch_turn(self, over: Milestone) -> TurnEnd | None:
        """Count tokens as they are spent, and cut short a wait that the host should do instead."""
        stall = None
        while not await over.wait(WATCH_SECONDS):
            self._spending.note_total_tokens(await self._dialect.tokens(self._session_id))
            stall = stall or await self._dialect.stall(self._session_id)
            if stall and not over.reached:
                self._interrupt()
        return stall

    def _interrupt(self) -> None:
        self._rpc.notify("session/cancel", {"sessionId": self._session_id})

    async def _compact(self) -> None:
        is_native = self._dialect.compacts or self._announces_compact
        if is_native:
            end = await self._send(["/compact"], Transcript(_ignore), COMPACT_SECONDS)
            self._briefing.compacted()
        else:
            end, _ = await self._converse(SUMMARISE, _ignore, COMPACT_SECONDS)
        if end.outcome is not Outcome.COMPLETED:
            raise BackendError(end.error or f"compaction was {end.outcome}")
        # OpenCode ends a compaction that failed like any other, but for the missing summary.
        if not end.text and not self._announces_compact:
            raise BackendError("the model gave no summary")
        if not is_native:
            await self._clear()
            self._briefing.hand_over(end.text)

    async def _clear(self) -> None:
        old = self._session_id
        await self._enter(await self._sessions.create())
        await self._sessions.close(old)

    def _updated(self, params: Json) -> None:
        match update := params["update"]:
            case {"sessionUpdate": "available_commands_update", "availableCommands": commands}:
                self._announces_compact = any(command["name"] == "compact" for command in commands)
            case _ if self._transcript is None or params["sessionId"] != self._session_id:
                pass
            case {"sessionUpdate": "usage_update"}:
                self._briefing.note_context(update["used"])
                self._spending.note_total_cost(update.get("cost"))
            case _:
                self._transcript.update(update)

    async def _permission_requested(self, params: Json) -> Json:
        decision = await self._decide(params["toolCall"])
        # Never "always": each use is the host's to decide.
        kind = "allow_once" if decision and decision.allowed else "reject_once"
        for option in params["options"] if decision else ():
            if option["kind"] == kind:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        return {"outcome": {"outcome": "cancelled"}}

    async def _decide(self, asked: Json) -> Decision | None:
        if (transcript := self._transcript) is None:
            return None
        call = transcript.note_call(asked, announce=True)
        if self._dialect.host_tool(asked) in {tool.name for tool in self._settings.tools}:
            return Decision(True)
        request = PermissionRequest(tool_name(call), tool_detail(call))
        decision = await self._ask_permission(request)
        if decision and not decision.allowed:
            transcript.end_message()
            why = f" ({decision.reason})" if decision.reason else ""
            transcript.denial = f"{request.tool}: {request.detail}{why}"
        return decision


def _ignore(event: RunnerEvent) -> None:
    """A summary is no message."""
