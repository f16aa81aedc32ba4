"""Running turns in an ACP program."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from twisted.internet.defer import Deferred, gatherResults, succeed

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.sessions import Sessions
from culture.backends.acp.tool_calls import tool_detail, tool_name
from culture.backends.acp.transcript import Transcript, read_usage
from culture.backends.common.jsonrpc import Json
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
    Usage,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings

MAX_FOLLOW_UPS = 5

_ROLE = "<instructions>\nThese replace any earlier instructions.\n\n{}\n</instructions>"
_SUMMARY = "<summary>\nThe conversation so far:\n\n{}\n</summary>"
_SUMMARISE = (
    "Summarise this conversation for yourself, so that you can go on from the summary alone: "
    "who asked for what, what is done, and what is still open. Use no tools."
)
_DENIED = "Permission was denied for:\n{}\nGo on without it, or say what you could not do."
_LOOKS_LIKE_A_COMMAND = re.compile(r"[\s\ufeff]*[/$!]")


class AcpRunner(RpcRunner):
    def __init__(
        self,
        reactor: Any,
        settings: RunnerSettings,
        host: IRunnerHost,
        command: Sequence[str],
        dialect: Dialect,
    ) -> None:
        super().__init__(reactor, settings, host)
        # A bare session finds no project instructions in an empty folder.
        directory = settings.state_directory / "empty" if settings.bare else settings.directory
        self._launch = Launch(command, settings.environment, directory, dialect.install_cure)
        self._dialect = dialect
        self._query = Query(reactor, settings.state_directory)
        self._sessions = Sessions(self._rpc, settings, dialect, directory)
        self._session_id = ""
        self._notes = SessionNotes(None, "")
        # Updates that come between prompts, such as a loaded session's replay, go nowhere.
        self._transcript: Transcript | None = None
        self._compacts = dialect.compacts
        self._knows_role = False
        self._context_used = 0
        self._rpc.listeners["session/update"] = self._updated
        self._rpc.responders["session/request_permission"] = self._permission_requested

    def steer(self, text: str) -> Deferred[bool]:
        return succeed(False)

    def stop(self) -> Deferred[None]:
        stopping = [super().stop(), Deferred.fromCoroutine(self._query.stop())]
        return gatherResults(stopping).addCallback(lambda _: None)

    async def _open(self) -> None:
        if self._settings.bare:
            self._launch.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        launch = await self._dialect.prepare(self._launch, self._settings, self._query)
        await self._program.start(launch)
        await self._sessions.initialize()
        resume = None if self._settings.bare else self._settings.resume
        if resume and await self._sessions.resume(resume):
            self._enter(resume, resumed=True)
        else:
            self._enter(await self._sessions.create())

    def _enter(self, session_id: str, resumed: bool = False, summary: str = "") -> None:
        self._session_id = session_id
        directory = None if self._settings.bare else self._settings.state_directory
        self._notes = SessionNotes(directory, session_id)
        if summary:
            self._notes.set("summary", summary)
        self._knows_role, self._context_used = False, 0
        self._host.report(SessionStarted(session_id, resumed))

    async def _run_turn(self, text: str) -> TurnEnd:
        transcript, reason = await self._converse(text, self._host.report)
        answer = transcript.answer
        # A denial can end a turn on the spot, and ACP has no way to pass its reason on.
        for _ in range(MAX_FOLLOW_UPS):
            if self._cancelled or not transcript.denials or reason not in ("end_turn", "cancelled"):
                break
            follow_up = _DENIED.format("\n".join(transcript.denials))
            transcript, reason = await self._converse(follow_up, self._host.report)
            answer = transcript.answer or answer
            if not transcript.answer and not transcript.denials:
                return TurnEnd(Outcome.FAILED, answer, follow_up.rpartition("\n")[0])
        return _turn_end(reason, answer, transcript.denials)

    async def _converse(
        self, text: str, report: Callable[[RunnerEvent], None], timeout: float | None = None
    ) -> tuple[Transcript, str]:
        """Send ``text`` as plain text, after whatever the model has yet to be told."""
        parts = [f"Message:\n{text}" if _LOOKS_LIKE_A_COMMAND.match(text) else text]
        if summary := self._notes.get("summary", ""):
            parts.insert(0, _SUMMARY.format(summary) + "\n\n")
        role = "" if self._dialect.takes_system_prompt else self._settings.system_prompt
        if role and not self._knows_role:
            parts.insert(0, _ROLE.format(role) + "\n\n")
        knew_role, self._knows_role = self._knows_role, True
        reason = ""
        try:
            transcript, reason = await self._send(parts, report, timeout)
        finally:
            # A program may drop from its history a prompt that it did not see through.
            self._knows_role &= knew_role or reason == "end_turn"
        if summary and reason == "end_turn":
            self._notes.set("summary", "")
        return transcript, reason

    async def _send(
        self, parts: list[str], report: Callable[[RunnerEvent], None], timeout: float | None
    ) -> tuple[Transcript, str]:
        blocks = [{"type": "text", "text": part} for part in parts]
        transcript = self._transcript = Transcript(report)
        try:
            prompt = {"sessionId": self._session_id, "prompt": blocks}
            answer = await self._rpc.request("session/prompt", prompt, timeout)
        finally:
            self._transcript = None
        transcript.end_message()
        if (usage := read_usage(answer.get("usage") or {})) != Usage():
            self._host.report(usage)
        return transcript, answer["stopReason"]

    def _interrupt(self) -> None:
        self._rpc.notify("session/cancel", {"sessionId": self._session_id})

    async def _compact(self) -> None:
        if self._compacts:
            transcript, reason = await self._send(["/compact"], _ignore, COMPACT_SECONDS)
            self._knows_role = False
        else:
            transcript, reason = await self._converse(_SUMMARISE, _ignore, COMPACT_SECONDS)
        # OpenCode ends a compaction that failed like any other, but for the missing summary.
        silent = not transcript.answer and (self._dialect.compacts or not self._compacts)
        if reason != "end_turn" or silent:
            raise BackendError(f"the model gave no summary ({reason})")
        if not self._compacts:
            await self._clear(transcript.answer)

    async def _clear(self, summary: str = "") -> None:
        old = self._session_id
        self._enter(await self._sessions.create(), summary=summary)
        await self._sessions.close(old)

    def _updated(self, params: Json) -> None:
        match update := params["update"]:
            case {"sessionUpdate": "available_commands_update", "availableCommands": commands}:
                self._compacts |= any(command["name"] == "compact" for command in commands)
            case _ if self._transcript is None or params["sessionId"] != self._session_id:
                pass
            case {"sessionUpdate": "usage_update"}:
                self._usage_updated(update)
            case _:
                self._transcript.update(update)

    def _usage_updated(self, update: Json) -> None:
        used = update.get("used") or 0
        if used < self._context_used:  # The program has compacted by itself.
            self._knows_role = False
        self._context_used = used
        match update.get("cost"):
            # The total for the session, earlier runs included.
            case {"amount": int(total) | float(total), "currency": "USD"}:
                if (cost := total - self._notes.get("cost", 0)) > 0:
                    self._host.report(Usage(cost=cost))
                if cost:
                    self._notes.set("cost", total)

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
            transcript.denials.append(f"{request.tool}: {request.detail}{why}")
        return decision


def _ignore(event: RunnerEvent) -> None:
    """A summary is no message."""


def _turn_end(reason: str, answer: str, denials: list[str]) -> TurnEnd:
    match reason:
        case _ if denials:
            return TurnEnd(Outcome.FAILED, answer, f"permission was denied for {denials[-1]}")
        case "end_turn":
            return TurnEnd(Outcome.COMPLETED, answer)
        case "cancelled":
            return TurnEnd(Outcome.CANCELLED, answer)
        case "max_tokens" if not answer:
            return TurnEnd(Outcome.CONTEXT_FULL, error="the context window is full")
    words = {
        "max_tokens": "the model ran out of tokens",
        "max_turn_requests": "the program stopped a turn that looped or took too many steps",
        "refusal": "the model refused to go on",
    }
    return TurnEnd(Outcome.FAILED, answer, words.get(reason, f"the turn stopped: {reason}"))
