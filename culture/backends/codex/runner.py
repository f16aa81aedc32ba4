"""Running turns in Codex."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture import __version__
from culture.backends.codex.approvals import Approvals
from culture.backends.codex.locating import credential_name, install_cure, login_cure
from culture.backends.codex.models import offered_models, own_model, with_offered_model
from culture.backends.codex.questions import Questions
from culture.backends.codex.restrictions import restrictions_in
from culture.backends.codex.threads import resume_thread, start_thread, tell_model
from culture.backends.codex.turn import Turn, turn_end
from culture.backends.codex.user_config import provider_credential
from culture.backends.common.failures import LOGIN_CURE
from culture.backends.common.images import MAX_TOTAL_BYTES, ImageLimits, LoadedImage
from culture.backends.common.jsonrpc import Json, Listener, RpcError
from culture.backends.common.milestone import Milestone
from culture.backends.common.program import Invocation
from culture.backends.common.rpc_runner import RpcRunner
from culture.contracts.events import (
    Outcome,
    Remark,
    RunnerEvent,
    SessionStarted,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError, IRunnerHost
from culture.contracts.settings import RunnerSettings, ToolReply
from culture.net.clock import wall_time
from culture.net.interfaces import IReactor

MAX_MODELS = 1000

_HELLO = {
    "clientInfo": {"name": "culture", "version": __version__},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": [
            "item/agentMessage/delta",
            "item/commandExecution/outputDelta",
            "item/reasoning/summaryTextDelta",
            "turn/diff/updated",
        ],
    },
}

_log = Logger()


class CodexRunner(RpcRunner):
    """One run of ``codex app-server``, with one thread open."""

    _image_limits = ImageLimits(MAX_TOTAL_BYTES)  # It shrinks them.

    def __init__(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost, command: Sequence[str]
    ) -> None:
        super().__init__(reactor, settings, host)
        self._command = command
        self._thread_id = ""
        self._turn: Turn | None = None
        self._limits: Json = {}
        self._totals: dict[str, Json] = {}
        self._subagent_turns: dict[str, str] = {}  # Those that are running, by thread.
        self._config: Json = {}  # The user's own.
        self._offered_models: tuple[str, ...] = ()
        self._credential = ""
        self._uses_login = False
        self._questions = Questions(self._host.ask, self.steer)
        self._approvals = Approvals(
            settings, self._host.permit, self._find_item, self._explain_denial
        )
        self._rpc.responders |= {
            **self._approvals.responders,
            "item/tool/call": self._call_tool,
            "item/tool/requestUserInput": self._questions.answer_request,
        }
        self._rpc.listeners |= {
            "turn/started": self._turn_started,
            "item/started": self._for_turn(Turn.item_started),
            "item/completed": self._for_turn(Turn.item_completed),
            "turn/plan/updated": self._for_turn(Turn.plan_updated),
            "turn/completed": self._turn_completed,
            "thread/tokenUsage/updated": self._usage_updated,
            "account/rateLimits/updated": self._limits_updated,
            "warning": _log_warning,
            "configWarning": _log_warning,
        }

    async def _open(self) -> None:
        settings, command = self._settings, [*self._command, "app-server"]
        invocation = Invocation(command, settings.environment, settings.directory, install_cure)
        await self._start_program(invocation)
        await self._rpc.request("initialize", _HELLO)
        self._rpc.notify("initialized", {})
        where = {"cwd": str(settings.directory)}
        config = self._config = (await self._rpc.request("config/read", where))["config"]
        self._approvals.restrictions = restrictions_in(config)
        await self._check_login()
        listing = {"includeHidden": True, "limit": MAX_MODELS}
        catalog = (await self._rpc.request("model/list", listing))["data"]
        # The catalog is OpenAI's, whoever the provider is.
        if self._uses_login and not config.get("openai_base_url"):
            self._offered_models = offered_models(catalog)
            settings = self._settings = with_offered_model(settings, catalog)
        if settings.resume and not settings.bare:
            # Given no model, a thread would keep the one that it last had.
            named = replace(settings, model=settings.model or own_model(config, catalog))
            if opened := await resume_thread(self._rpc, named, config):
                self._enter(opened, resumed=True)
                return
        self._enter(await start_thread(self._rpc, settings, config))

    async def _check_login(self) -> None:
        login = await self._rpc.request("account/read", {})
        self._uses_login = login["requiresOpenaiAuth"]
        if account := login.get("account"):
            self._credential = credential_name(account["type"])
        elif self._uses_login:
            raise BackendError(f"Codex is not logged in: {login_cure(self._command)}")
        else:
            self._credential = provider_credential(self._config)

    def _enter(self, opened: Json, resumed: bool = False) -> None:
        self._thread_id = opened["thread"]["id"]
        self._host.report(
            SessionStarted(
                self._thread_id, resumed, opened["model"], self._offered_models, self._credential
            )
        )

    async def _run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        self._questions.forget()
        try:
            end = await self._send(text, images)
            # The model may end its turn to wait for an answer. The request is not over then.
            while end.outcome is Outcome.COMPLETED and self._questions.are_open:
                if end.text and not self._cancelled:
                    self._host.report(Remark(end.text))
                answers = await self._questions.late_answers()
                if self._ended is not None:
                    raise self._ended
                if not answers or self._cancelled:
                    break
                end = await self._send(answers)
        finally:
            self._host.accepts_questions = False
            for thread_id, turn_id in list(self._subagent_turns.items()):
                await self._stop_subagent(thread_id, turn_id)
        if self._cancelled or end.outcome is Outcome.CANCELLED:
            await self._end_commands(self._thread_id)  # An interrupt leaves them running.
        if end.cure == LOGIN_CURE and self._uses_login:
            return replace(end, cure=login_cure(self._command))
        return end

    async def _send(self, text: str, images: Sequence[LoadedImage] = ()) -> TurnEnd:
        items = [{"type": "localImage", "path": str(image.path)} for image in images]
        items.append({"type": "text", "text": text})
        params = {"input": items, "effort": self._settings.thinking}
        return await self._follow("turn/start", params, self._host.report)

    async def _stop_subagent(self, thread_id: str, turn_id: str) -> None:
        with suppress(BackendError):  # It may just have ended.
            await self._rpc.request("turn/interrupt", {"threadId": thread_id, "turnId": turn_id})
            await self._end_commands(thread_id)

    async def _compact(self) -> None:
        end = await self._follow("thread/compact/start", {}, lambda event: None)
        if end.outcome is not Outcome.COMPLETED:
            raise BackendError(end.error or f"compaction was {end.outcome}")

    async def _follow(
        self, method: str, params: Json, report: Callable[[RunnerEvent], None]
    ) -> TurnEnd:
        """Start a turn with ``method``, and wait for its end."""
        ask = self._questions.ask_meanwhile if self._host.can_ask_people else None
        turn = self._turn = Turn(self._thread_id, Milestone(self._reactor), report, ask)
        try:
            await self._rpc.request(method, {"threadId": self._thread_id, **params})
            await turn.over.wait()
        finally:
            self._turn = None
        if self._ended is not None:
            raise self._ended
        return turn_end(turn.account, turn.answer, self._limits, wall_time(self._reactor))

    async def _clear(self) -> None:
        await self._end_commands(self._thread_id)
        old = self._thread_id
        self._enter(await start_thread(self._rpc, self._settings, self._config))
        self._totals.clear()
        with suppress(RpcError):
            await self._rpc.request("thread/unsubscribe", {"threadId": old})

    async def _end_commands(self, thread_id: str) -> None:
        await self._rpc.request("thread/backgroundTerminals/clean", {"threadId": thread_id})

    async def _steer(self, text: str) -> bool:
        turn = self._turn
        if turn is None or turn.id is None:
            return False
        addition = {"expectedTurnId": turn.id, "input": [{"type": "text", "text": text}]}
        await self._rpc.request("turn/steer", {"threadId": turn.thread_id, **addition})
        return True

    async def _interrupt(self) -> None:
        if (turn := self._turn) and turn.id:
            which = {"threadId": turn.thread_id, "turnId": turn.id}
            asked = Deferred.fromCoroutine(self._rpc.request("turn/interrupt", which))
            asked.addErrback(lambda failure: failure.trap(BackendError))  # It may just have ended.

    async def _shut_down(self) -> None:
        if self._turn is not None:
            self._turn.over.reach()
        self._host.withdraw_questions()
        await super()._shut_down()

    def _turn_started(self, params: Json) -> None:
        thread_id, turn_id = params["threadId"], params["turn"]["id"]
        if thread_id != self._thread_id:
            self._subagent_turns[thread_id] = turn_id
            if not self._host.accepts_questions:  # Its parent's turn has ended already.
                Deferred.fromCoroutine(self._stop_subagent(thread_id, turn_id))
        elif self._turn:
            self._turn.started(params)

    def _turn_completed(self, params: Json) -> None:
        self._subagent_turns.pop(params["threadId"], None)
        if self._turn:
            self._turn.ended(params)

    def _for_turn(self, handler: Callable[[Turn, Json], None]) -> Listener:
        return lambda params: handler(self._turn, params) if self._turn else None

    def _find_item(self, item_id: str) -> Json | None:
        return self._turn.open_items.get(item_id) if self._turn else None

    async def _explain_denial(self, reason: str) -> None:
        """An answer to Codex has no room for a reason."""
        with suppress(BackendError):
            await tell_model(self._rpc, self._thread_id, f"Why it was denied: {reason}")

    async def _call_tool(self, params: Json) -> Json:
        name, arguments = params["tool"], params["arguments"]
        # A resumed thread still offers the tools that it was started with.
        if name not in {tool.name for tool in self._settings.tools}:
            reply = ToolReply(f"there is no tool {name}", failed=True)
        elif not isinstance(arguments, dict):
            reply = ToolReply("the arguments must be an object", failed=True)
        else:
            reply = await self._host.call_tool(name, arguments)
        content = [{"type": "inputText", "text": reply.text}]
        return {"success": not reply.failed, "contentItems": content}

    def _usage_updated(self, params: Json) -> None:
        total, last = params["tokenUsage"]["total"], params["tokenUsage"]["last"]
        before = self._totals.get(params["threadId"])
        self._totals[params["threadId"]] = total
        # The figures are repeated after a resume, and whenever the rate limits change.
        is_working = (self._turn and self._turn.id) or params["threadId"] in self._subagent_turns
        if total != before and is_working:
            cached = last["cachedInputTokens"]
            self._host.report(Usage(last["inputTokens"] - cached, last["outputTokens"], cached))

    def _limits_updated(self, params: Json) -> None:
        # An update leaves out what it does not know.
        self._limits |= {key: value for key, value in params["rateLimits"].items() if value}


def _log_warning(params: Json) -> None:
    words = filter(None, map(params.get, ("message", "summary", "details")))
    _log.warn("Codex warns: {words}", words=" ".join(words))
