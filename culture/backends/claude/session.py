"""One run of the Claude program."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import claude_agent_sdk as sdk
from twisted.logger import Logger

from culture.backends.claude.diagnosis import (
    explain,
    has_no_such_session,
    require_recent,
    with_login_cure,
)
from culture.backends.claude.mcp_servers import mcp_arguments
from culture.backends.claude.models import OWN_MODEL, Models
from culture.backends.claude.options import build_options
from culture.backends.claude.program import credential
from culture.backends.claude.spending import UsageMeter
from culture.backends.claude.tasks import TaskList
from culture.backends.claude.translation import asks_to_go_on, end_of, events_of
from culture.backends.common.commands import launcher
from culture.backends.common.images import LoadedImage
from culture.backends.common.sdk_session import AsyncioHost
from culture.contracts.events import Outcome, SessionStarted, Text, ToolCall, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

STDERR_LINES = 8
STDERR_LINE_CHARACTERS = 500
MODEL_CURE = "choose another model, with !model or in culture.yaml"
BUDGET_REACHED = "the program has spent what was left of budget.cost when it started"

# The SDK would print "Fatal error" at every stop. What matters of it reaches us as an exception.
logging.getLogger(sdk.__name__).addHandler(logging.NullHandler())

_Content = str | list[dict[str, Any]]

_log = Logger()


def _content(text: str, images: Sequence[LoadedImage]) -> _Content:
    sources = [{"type": "base64", "media_type": each.type, "data": each.base64} for each in images]
    blocks: list[dict[str, Any]] = [{"type": "image", "source": source} for source in sources]
    return [*blocks, {"type": "text", "text": text}] if images else text


def _report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """The SDK leaves a failed task behind when it answers a question of a program that died."""
    if not isinstance(context.get("exception"), sdk.CLIConnectionError):
        loop.default_exception_handler(context)


def _at_the_budget(result: sdk.ResultMessage, text: str) -> TurnEnd:
    """A new day may have begun since the start, so the host decides whether the turn goes on."""
    if text and result.stop_reason == "end_turn":
        return TurnEnd(Outcome.COMPLETED, text, budget_spent=True)
    return TurnEnd(Outcome.USAGE_LIMIT, text, BUDGET_REACHED, time.time() + 1, budget_spent=True)


@dataclass
class _Exchange:
    """Our messages, until the program has answered them all."""

    is_command: bool
    done: asyncio.Future[sdk.ResultMessage] = field(default_factory=asyncio.Future)
    unanswered: set[str] = field(default_factory=set)
    text: str = ""
    compacted: bool = False
    interrupted: bool = False
    text_id: str | None = None  # The id of the message that ``text`` ends in.
    text_goes_on: bool = False

    def hear(self, text: str, message_id: str | None) -> None:
        """One answer may come as several blocks of a message, or as several messages."""
        is_more = self.text_goes_on or (message_id is not None and message_id == self.text_id)
        self.text = self.text + text if is_more else text
        self.text_id, self.text_goes_on = message_id, False


class ClaudeSession:
    """The `SdkSession` of Claude Code: one process, which holds one conversation."""

    _client: sdk.ClaudeSDKClient
    _reading: asyncio.Task[str]
    _tasks: TaskList

    def __init__(self, command: list[str], settings: RunnerSettings, host: AsyncioHost) -> None:
        self._command = command
        self._settings = settings
        self._host = host
        self._stderr: deque[str] = deque(maxlen=STDERR_LINES)
        self._session_id = ""
        self._exchange: _Exchange | None = None
        self._meter = UsageMeter()
        self._is_metered = False
        self._limit: sdk.RateLimitInfo | None = None
        self._model = settings.model or OWN_MODEL
        self._models = Models(())
        self._credential = ""
        self._failed_servers: set[str] = set()

    async def open(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_report_loop_error)
        resumed = False
        if self._settings.resume and not self._settings.bare:
            try:
                await self._connect(self._settings.resume, resume=True)
                resumed = True
            except BackendError as error:
                if not has_no_such_session(error):
                    raise
        if not resumed:
            await self._connect(str(uuid4()), resume=False)
        info = await self._client.get_server_info() or {}
        require_recent(info)
        self._models = Models(info.get("models", ()))
        self._credential = credential(info.get("account", {}), self._settings.environment)
        self._reading = asyncio.create_task(self._read())
        await self._check_model()
        if resumed:
            # Its totals carry on from the last run: this calls no model, and tells us them.
            await self._converse("/cost", is_command=True)
        self._is_metered = True
        self._report_session(resumed)

    def _report_session(self, resumed: bool) -> None:
        model, offered = self._models.full_name(self._model), self._models.offered
        self._host.report(
            SessionStarted(self._session_id, resumed, model, offered, self._credential)
        )

    async def _check_model(self) -> None:
        """Have the program ask the provider about a chosen model that it does not know."""
        if self._settings.model_is_default or self._models.is_known(self._model):
            return
        try:
            await self._client.set_model(self._model)
        except Exception as error:  # The SDK raises nothing narrower.
            # Any other fault is met again by the first turn, which can wait for it to pass.
            if "not found" in str(error):
                raise BackendError(self._models.refusal(self._model)) from error

    async def _connect(self, session_id: str, resume: bool) -> None:
        self._stderr.clear()
        self._enter(session_id)
        settings = self._settings
        options = replace(
            build_options(settings, self._host, lambda: self._session_id),
            resume=session_id if resume else None,
            session_id=None if resume else session_id,
            stderr=lambda line: self._stderr.append(line[:STDERR_LINE_CHARACTERS]),
        )
        with (
            launcher(self._command, options.env, settings.state_directory) as path,
            mcp_arguments(settings) as arguments,
        ):
            options.extra_args.update(arguments)
            self._client = sdk.ClaudeSDKClient(replace(options, cli_path=path))
            try:
                await self._client.connect()
            except Exception as error:
                raise BackendError(explain(error, self._stderr)) from error

    def _enter(self, session_id: str) -> None:
        settings, self._session_id = self._settings, session_id
        self._tasks = TaskList(None if settings.bare else settings.state_directory, session_id)

    async def ended(self) -> str:
        return await asyncio.shield(self._reading)

    async def run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        exchange = await self._converse(_content(text, images), is_command=False)
        result = exchange.done.result()
        if result.is_error and result.api_error_status == 404:
            return await self._without_the_model(text)
        if result.subtype == "error_max_budget_usd":
            return _at_the_budget(result, exchange.text)
        end = end_of(result, exchange.text, self._limit, time.time())
        return with_login_cure(end, self._command)

    async def _without_the_model(self, text: str) -> TurnEnd:
        """The provider has retired the model, which the program may know nothing of."""
        if self._model != OWN_MODEL:
            self._models.withdraw(self._model)
        if self._model == OWN_MODEL or not self._settings.model_is_default:
            error = self._models.refusal(self._models.full_name(self._model))
            return TurnEnd(Outcome.NEEDS_PERSON, error=error, cure=MODEL_CURE)
        await self._client.set_model(None)
        self._model = OWN_MODEL
        self._report_session(resumed=True)
        return await self.run_turn(text, ())  # The conversation has the pictures already.

    async def steer(self, text: str) -> bool:
        # One that misses the last tool call is answered next, and our turn waits for that.
        if self._exchange is None:
            return False
        await self._send(self._exchange, text)
        return True

    async def interrupt(self) -> None:
        if self._exchange is not None:
            self._exchange.interrupted = True
            await self._client.interrupt()

    async def compact(self) -> None:
        exchange = await self._converse("/compact", is_command=True)
        if not exchange.compacted:
            raise BackendError(exchange.done.result().result or "Claude did not compact")

    async def clear(self) -> None:
        before = self._session_id
        exchange = await self._converse("/clear", is_command=True)
        if self._session_id == before:
            raise BackendError(exchange.done.result().result or "Claude did not clear")

    async def close(self) -> None:
        await self._client.disconnect()

    async def _converse(self, content: _Content, is_command: bool) -> _Exchange:
        self._exchange = exchange = _Exchange(is_command)
        try:
            await self._send(exchange, content)
            either: list[asyncio.Future[Any]] = [exchange.done, self._reading]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._exchange = None
        if not exchange.done.done():
            raise ConnectionError(self._reading.result())
        return exchange

    async def _send(self, exchange: _Exchange, content: _Content) -> None:
        message_id = str(uuid4())
        exchange.unanswered.add(message_id)

        async def messages() -> AsyncIterator[dict[str, Any]]:
            yield {
                "type": "user",
                "uuid": message_id,
                "message": {"role": "user", "content": content},
                "parent_tool_use_id": None,
                # What `verbatim_prompts` sets; that option would stop our own commands too.
                "client_composed": not exchange.is_command,
            }

        await self._client.query(messages())

    async def _read(self) -> str:
        try:
            async for message in self._client.receive_messages():
                await self._receive(message)
        except Exception as error:
            return explain(error, self._stderr)
        return explain(sdk.ProcessError("", exit_code=0), self._stderr)

    async def _receive(self, message: sdk.Message) -> None:
        exchange = self._exchange
        match message:
            case sdk.SystemMessage(subtype="init") if exchange is None or exchange.interrupted:
                # A turn begins that nobody wants, as from steering that a cancel overtook.
                await self._client.interrupt()
            case sdk.SystemMessage(subtype="init"):
                self._note_servers(message.data.get("mcp_servers", ()))
            case sdk.SystemMessage(subtype="compact_boundary") if exchange is not None:
                exchange.compacted = True
            case sdk.RateLimitEvent():
                self._limit = message.rate_limit_info
            case sdk.ResultMessage():
                self._finish(message)
            case _ if exchange is not None and not exchange.is_command:
                self._follow_turn(exchange, message)

    def _follow_turn(self, exchange: _Exchange, message: sdk.Message) -> None:
        if isinstance(message, sdk.AssistantMessage):
            self._spend(self._meter.count(message))
        elif asks_to_go_on(message) and exchange.text_id:
            exchange.text_goes_on = True
        for event in events_of(message):
            if isinstance(event, Text) and isinstance(message, sdk.AssistantMessage):
                exchange.hear(event.text, message.message_id)
            elif isinstance(event, ToolCall):
                exchange.text_id, exchange.text_goes_on = None, False
            self._host.report(event)
        if plan := self._tasks.follow(message):
            self._host.report(plan)

    def _note_servers(self, servers: Iterable[dict[str, str]]) -> None:
        """The program lists its MCP servers at the start of each turn."""
        failed = {each["name"] for each in servers if each["status"] in ("failed", "needs-auth")}
        for name in sorted(failed - self._failed_servers):
            _log.warn("The MCP server {name} has failed, so its tools are missing", name=name)
        self._failed_servers |= failed

    def _finish(self, result: sdk.ResultMessage) -> None:
        self._spend(self._meter.settle(result))
        if result.session_id != self._session_id:
            self._enter(result.session_id)
            self._report_session(resumed=False)
        exchange = self._exchange
        if exchange is None:
            return
        if result.user_message_uuids is not None:
            exchange.unanswered.difference_update(result.user_message_uuids)
        elif result.origin is None:
            exchange.unanswered.clear()
        if not exchange.unanswered:
            self._exchange = None
            exchange.done.set_result(result)

    def _spend(self, usage: Usage) -> None:
        if self._is_metered and usage != Usage():
            self._host.report(usage)
