"""Running turns in an ACP program."""

from collections.abc import Sequence
from dataclasses import replace

from twisted.internet.defer import Deferred

from culture.backends.acp.dialects import acp_command, dialect_of
from culture.backends.acp.late_text import LateTextCollector
from culture.backends.acp.models import Models
from culture.backends.acp.preamble import DENIED, SUMMARISE, Preamble
from culture.backends.acp.sessions import AUTHENTICATION_REQUIRED, SessionOpener
from culture.backends.acp.spending import UsageMeter
from culture.backends.acp.tool_calls import tool_detail
from culture.backends.acp.transcript import Transcript
from culture.backends.common.failures import LOGIN_CURE, classify_failure
from culture.backends.common.images import LoadedImage
from culture.backends.common.jsonrpc import Json, RpcError
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import Invocation, ShortCommand
from culture.backends.common.received_files import is_own_file
from culture.backends.common.rpc_runner import RpcRunner
from culture.backends.common.session_notes import SessionNotes
from culture.contracts.events import (
    Decision,
    LateText,
    Outcome,
    PermissionRequest,
    RunnerEvent,
    SessionStarted,
    Text,
    TurnEnd,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor

WATCH_SECONDS = 2.0
LATE_TEXT_SECONDS = 10.0
STOP_DELAY_SECONDS = 2.0


class AcpRunner(RpcRunner):
    """One run of an ACP program, with one session open."""

    _session_id = ""
    _preamble: Preamble
    _meter: UsageMeter

    def __init__(self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost) -> None:
        super().__init__(reactor, settings, host)
        command = acp_command(settings.options)
        self._dialect = dialect_of(command)
        self._image_limits = self._dialect.image_limits
        # A bare session finds no project instructions in an empty folder.
        directory = settings.state_directory / "empty" if settings.bare else settings.directory
        self._invocation = Invocation(
            command, settings.environment, directory, lambda: self._dialect.install_cure
        )
        self._helper = ShortCommand(reactor, settings.state_directory)
        self._sessions = SessionOpener(self._rpc, settings, self._dialect, directory)
        self._models = Models(self._rpc, settings)
        self._late_text = LateTextCollector(reactor)
        # Set while a prompt is open.
        self._transcript: Transcript | None = None
        self._announces_compact = False
        self._rpc.listeners["session/update"] = self._updated
        self._rpc.responders["session/request_permission"] = self._permission_requested

    async def _steer(self, text: str) -> bool:
        return False

    async def _shut_down(self) -> None:
        # A program may be stopped as soon as its turn is over.
        if self._job is None and not self._crashed:
            await self._late_text.quiet(STOP_DELAY_SECONDS)
        self._late_text.close()
        await super()._shut_down()
        await self._helper.stop()

    async def _open(self) -> None:
        settings = self._settings
        if settings.bare:
            self._invocation.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        invocation = await self._dialect.prepare(
            self._reactor, self._invocation, settings, self._helper
        )
        await self._start_program(invocation)
        await self._sessions.initialize()
        if settings.resume and not settings.bare:
            session = await self._sessions.resume(settings.resume)
            if session is not None:
                await self._enter(session, resumed=True)
                return
        await self._enter(await self._sessions.create())

    async def _enter(self, session: Json, resumed: bool = False) -> None:
        settings, session_id, models = self._settings, session["sessionId"], self._models
        await models.choose(session)
        notes = SessionNotes(None if settings.bare else settings.state_directory, session_id)
        self._meter = UsageMeter(self._host.report, notes, await self._dialect.tokens(session_id))
        role = "" if self._dialect.takes_system_prompt else settings.system_prompt
        self._preamble = Preamble(role, notes)
        self._session_id = session_id
        credential = self._sessions.method_used or self._dialect.credential(
            settings.environment, models.current
        )
        self._host.report(
            SessionStarted(session_id, resumed, models.current, models.offered, credential)
        )

    async def _run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        try:
            return await self._answer(text, images if self._sessions.takes_images else ())
        except RpcError as error:
            status = 401 if error.code == AUTHENTICATION_REQUIRED else self._status_of(error)
            status = await self._dialect.provider_status(self._session_id) or status
            end = classify_failure(str(error), wall_time(self._reactor), status)
        if end.cure == LOGIN_CURE:
            return replace(end, cure=self._dialect.login_cure)
        if status == 404 and self._models.is_unlisted:
            # Gemini CLI takes any name, and leaves it to the provider to refuse it.
            return replace(end, error=self._models.refusal(self._models.current, end.error))
        return end

    async def _answer(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        end, denial = await self._converse(text, images)
        # Some programs end the turn at a denial, which would leave the asker with nothing.
        if denial and not self._cancelled and end.outcome in (Outcome.COMPLETED, Outcome.CANCELLED):
            end, _ = await self._converse(DENIED.format(denial))
            if not end.text and not end.error:
                return TurnEnd(Outcome.FAILED, error=f"permission was denied for {denial}")
        return end

    async def _converse(
        self, text: str, images: Sequence[LoadedImage] = (), is_turn: bool = True
    ) -> tuple[TurnEnd, str]:
        transcript = Transcript(self._host.report if is_turn else _ignore, self._dialect)
        end = await self._send(self._preamble.parts(text), transcript, is_turn, images)
        if end.outcome is Outcome.COMPLETED:
            self._preamble.delivered()
        return end, transcript.denial

    async def _send(
        self,
        parts: list[str],
        transcript: Transcript,
        is_turn: bool,
        images: Sequence[LoadedImage] = (),
    ) -> TurnEnd:
        await self._wait_for_quiet()
        if self._ended is not None:
            raise self._ended
        if self._cancelled:
            return TurnEnd(Outcome.CANCELLED)
        blocks = [{"type": "text", "text": part} for part in parts]
        blocks += [{"type": "image", "mimeType": each.type, "data": each.base64} for each in images]
        prompt = {"sessionId": self._session_id, "prompt": blocks}
        over = Milestone(self._reactor)
        watching = Deferred.fromCoroutine(self._watch_turn(over))
        self._transcript = transcript
        try:
            answer = await self._rpc.request("session/prompt", prompt, timeout=None)
            # What comes before we return is still in time for the answer.
            self._late_text.collect(transcript)
        except RpcError:
            self._late_text.collect(Transcript(_ignore))
            raise
        finally:
            self._transcript = None
            over.reach()
            stall = await watching
            if self._ended is None:
                self._meter.note_total_tokens(await self._dialect.tokens(self._session_id))
        self._meter.note_turn(answer.get("usage") or {})
        is_cut_short = self._cancelled or stall is not None
        if not (is_cut_short or (is_turn and transcript.ends_with_text)):
            # The answer is missing, or is a summary for our own use, so it is worth a wait.
            await self._wait_for_quiet()
        transcript.end_message()
        is_wanted = is_turn and not is_cut_short
        self._late_text.redirect(Transcript(self._report_late if is_wanted else _ignore))
        if stall:
            return replace(stall, text=transcript.answer)
        return transcript.turn_end(answer["stopReason"])

    async def _wait_for_quiet(self) -> None:
        with self._time_limit(LATE_TEXT_SECONDS, "went on talking after its turn"):
            await self._late_text.quiet()

    def _report_late(self, event: RunnerEvent) -> None:
        if isinstance(event, Text):
            self._host.report(LateText(event.text))

    async def _watch_turn(self, over: Milestone) -> TurnEnd | None:
        """Count tokens as they are spent, and cut short a wait that the host should do instead."""
        stall = None
        while not await over.wait(WATCH_SECONDS):
            self._meter.note_total_tokens(await self._dialect.tokens(self._session_id))
            stall = stall or await self._dialect.stall(self._session_id)
            if stall and not over.reached:
                await self._interrupt()
        return stall

    async def _interrupt(self) -> None:
        self._rpc.notify("session/cancel", {"sessionId": self._session_id})

    async def _compact(self) -> None:
        is_native = self._dialect.compacts or self._announces_compact
        if is_native:
            end = await self._send(["/compact"], Transcript(_ignore), is_turn=False)
            self._preamble.compacted()
        else:
            end, _ = await self._converse(SUMMARISE, is_turn=False)
        if end.outcome is not Outcome.COMPLETED:
            raise BackendError(end.error or f"compaction was {end.outcome}")
        # OpenCode ends a compaction that failed like any other, but for the missing summary.
        if not end.text and not self._announces_compact:
            raise BackendError("the model gave no summary")
        if not is_native:
            await self._clear()
            self._preamble.hand_over(end.text)

    async def _clear(self) -> None:
        await self._wait_for_quiet()
        old = self._session_id
        await self._enter(await self._sessions.create())
        await self._sessions.close(old)

    def _updated(self, params: Json) -> None:
        match update := params["update"]:
            case {"sessionUpdate": "available_commands_update", "availableCommands": commands}:
                self._announces_compact = any(command["name"] == "compact" for command in commands)
            case _ if params["sessionId"] != self._session_id:
                pass
            case _ if self._transcript is None:
                self._late_text.update(update)
            case {"sessionUpdate": "usage_update"}:
                self._preamble.note_context(update["used"])
                self._meter.note_total_cost(update.get("cost"))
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
        if self._dialect.asks_early:
            await transcript.announcement(asked["toolCallId"], self._reactor)
            if transcript is not self._transcript:
                return None
        arguments = transcript.arguments_of(asked["toolCallId"])
        # OpenCode asks about a path outside the project as if the call were of no known kind.
        kind = transcript.kind_of(asked["toolCallId"]) or asked.get("kind")
        call = transcript.note_call(asked, announce=True)
        if self._dialect.host_tool(asked) in {tool.name for tool in self._settings.tools}:
            return Decision(True)
        paths = [str(location.get("path")) for location in call.get("locations") or ()]
        is_reading = kind in ("read", "search") and paths
        if is_reading and all(is_own_file(self._settings, path) for path in paths):
            return Decision(True)
        name = self._dialect.tool_name(call)
        detail, home = tool_detail(call, name), self._invocation.directory
        place = self._dialect.command_directory(call, arguments)
        if place and home / place != home:
            detail += f" (in {home / place})"
        request = PermissionRequest(name, detail, self._dialect.change(call, arguments))
        decision = await self._host.permit(request)
        if decision and not decision.allowed:
            transcript.end_message()
            why = f" ({decision.reason})" if decision.reason else ""
            transcript.denial = f"{request.tool}: {request.detail}{why}"
        return decision


def _ignore(event: RunnerEvent) -> None:
    """For text that answers nobody: a summary, or the rest of a turn that was cut short."""
