"""One run of the Copilot program."""

import asyncio
import logging
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import copilot
from copilot import rpc
from copilot import session_events as events
from copilot.session import Attachment

from culture.backends.common.commands import in_new_session
from culture.backends.common.failures import classify_failure
from culture.backends.common.images import LoadedImage
from culture.backends.common.sdk_session import AsyncioHost
from culture.backends.copilot.cut_messages import CutMessages
from culture.backends.copilot.models import NOT_YET_CHOSEN, model_on_github, offered_models
from culture.backends.copilot.options import session_options
from culture.backends.copilot.output_tails import OutputTails
from culture.backends.copilot.program import CopilotSetup
from culture.backends.copilot.todos import TodoReader
from culture.backends.copilot.translation import event_of, failure_of
from culture.contracts.events import Outcome, RunnerEvent, SessionStarted, Text, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings

PING_SECONDS = 2.0
# How long a turn stays open for a background command after the model has had its say.
BACKGROUND_SECONDS = 300.0
ABORT_SECONDS = 10.0
# How long the program may wait out a rate limit inside a turn. It would wait for hours.
RATE_LIMIT_SECONDS = 45.0
MAX_REASON_CHARACTERS = 2000

# The SDK would print a traceback for each error that it also raises.
logging.getLogger(copilot.__name__).addHandler(logging.NullHandler())


@dataclass
class _Turn:
    todos: TodoReader
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    # Our messages that the program has not yet taken up. A count, as it may take one up
    # before it tells us the message's id.
    waiting: int = 0
    model_is_idle: bool = False
    all_is_idle: bool = False
    aborted: bool = False
    text: str = ""
    cut_messages: CutMessages = field(default_factory=CutMessages)
    tails: OutputTails = field(default_factory=OutputTails)
    failure: TurnEnd | None = None
    # The refusal that the program is waiting to try again after.
    rate_limit: TurnEnd | None = None

    @property
    def patience(self) -> float | None:
        if self.rate_limit is not None:
            return RATE_LIMIT_SECONDS
        return BACKGROUND_SECONDS if self.model_is_idle else None

    @property
    def is_over(self) -> bool:
        return self.all_is_idle and (self.waiting <= 0 or self.aborted or self.failure is not None)


class Client(copilot.CopilotClient):
    """
    The SDK's client, for a program that is running already: see `early_start.py`.

    The SDK offers that only over TCP, so a private method is replaced. Should the SDK stop calling
    it, these options start a second program, which works as well.
    """

    def __init__(
        self, setup: CopilotSetup, settings: RunnerSettings, process: subprocess.Popen[bytes]
    ) -> None:
        path, *arguments = in_new_session(setup.command)
        super().__init__(
            connection=copilot.RuntimeConnection.for_stdio(path=path, args=arguments),
            working_directory=str(settings.directory),
            env=setup.environment,
            base_directory=str(setup.base_directory) if setup.base_directory else None,
            github_token=None if setup.provider else setup.token,
            use_logged_in_user=not (setup.token or setup.provider),
        )
        self._started_early = process

    async def _start_cli_server(self) -> None:
        self._process = self._cli_process = self._started_early


class CopilotSession:
    """The `SdkSession` of Copilot: one process, with one session open."""

    _session: copilot.CopilotSession

    def __init__(
        self,
        setup: CopilotSetup,
        process: subprocess.Popen[bytes],
        settings: RunnerSettings,
        host: AsyncioHost,
    ) -> None:
        self._setup = setup
        self._settings = settings
        self._offered: tuple[str, ...] = ()
        self._host = host
        self._options = {**session_options(setup, settings, host), "on_event": self._receive}
        self._turn: _Turn | None = None
        self._is_open = False
        self._client = Client(setup, settings, process)

    async def open(self) -> None:
        try:
            await self._client.start()
            if self._setup.provider is None:
                self._offered = await offered_models(self._client)
                self._options["model"] = model_on_github(self._settings, self._offered)
            if not await self._resume():
                await self._create()
        except BackendError:
            raise
        except Exception as error:
            raise BackendError(f"copilot did not start: {_reason(error)}") from error
        self._is_open = True

    async def _resume(self) -> bool:
        session_id = self._settings.resume
        if not session_id or self._settings.bare:
            return False
        try:
            session = await self._client.resume_session(session_id, **self._options)
        except Exception as error:
            # The error's code is the same for every failure.
            if f"Session not found: {session_id}" in str(error):
                return False
            raise
        await self._adopt(session, resumed=True)
        return True

    async def _create(self) -> None:
        await self._adopt(await self._client.create_session(**self._options), resumed=False)

    async def _adopt(self, session: copilot.CopilotSession, resumed: bool) -> None:
        model = (await session.rpc.model.get_current()).model_id or ""
        if self._offered and model not in self._offered:
            model = NOT_YET_CHOSEN
        self._session = session
        self._host.report(
            SessionStarted(
                session.session_id, resumed, model, self._offered, self._setup.credential
            )
        )

    async def ended(self) -> str:
        # The SDK tells of the program's death only to a request.
        while True:
            try:
                await self._client.ping()
            except Exception as error:
                return f"copilot ended: {_reason(error)}"
            await asyncio.sleep(PING_SECONDS)

    async def run_turn(self, text: str, images: Sequence[LoadedImage]) -> TurnEnd:
        self._turn = turn = _Turn(TodoReader(self._host.report), waiting=1)
        try:
            await self._session.send(text, attachments=list(map(_attachment, images)) or None)
            while not turn.is_over:
                turn.changed.clear()
                try:
                    async with asyncio.timeout(turn.patience):
                        await turn.changed.wait()
                except TimeoutError:
                    failure = turn.rate_limit or turn.failure
                    await self._give_up(turn)
                    return failure or TurnEnd(Outcome.COMPLETED, turn.text)
        finally:
            self._turn = None
            await turn.todos.finish()
        if turn.aborted:
            return TurnEnd(Outcome.CANCELLED, turn.text)
        return turn.failure or TurnEnd(Outcome.COMPLETED, turn.text)

    async def _give_up(self, turn: _Turn) -> None:
        """The news of an abort can follow its reply, and would then end the next turn."""
        await self.interrupt()
        with suppress(TimeoutError):
            async with asyncio.timeout(ABORT_SECONDS):
                while not turn.all_is_idle:
                    turn.changed.clear()
                    await turn.changed.wait()

    async def steer(self, text: str) -> bool:
        turn = self._turn
        if turn is None or turn.is_over:
            return False
        turn.waiting += 1
        try:
            await self._session.send(text, mode="immediate")
        except Exception:
            turn.waiting -= 1
            turn.changed.set()
            raise
        return True

    async def interrupt(self) -> None:
        if self._turn is None:
            return
        await self._session.abort()
        # An abort leaves background commands running.
        for task in (await self._session.rpc.tasks.list()).tasks:
            if task.status is rpc.TaskStatus.RUNNING:
                await self._session.rpc.tasks.cancel(rpc.TasksCancelRequest(task.id))

    async def compact(self) -> None:
        try:
            result = await self._session.rpc.history.compact()
        except Exception as error:
            raise BackendError(f"Copilot did not compact: {_reason(error)}") from error
        if not result.success:
            raise BackendError("Copilot did not compact")

    async def clear(self) -> None:
        old = self._session
        await self._create()
        await self._leave(old)

    async def close(self) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open:
            with suppress(Exception):
                await self._leave(self._session)
        await self._client.force_stop()

    async def _leave(self, session: copilot.CopilotSession) -> None:
        await session.disconnect()
        if self._settings.bare:
            await self._client.delete_session(session.session_id)

    def _receive(self, event: events.SessionEvent) -> None:
        translated = event_of(event)
        if self._turn is not None:
            translated = self._turn.tails.completed(event, translated)
        if self._turn is not None and not event.agent_id:
            translated = self._turn.cut_messages.completed(event, translated)
        if translated is not None and (self._turn is not None or isinstance(translated, Usage)):
            self._host.report(translated)
        turn = self._turn
        if turn is not None and isinstance(event.data, events.SessionTodosChangedData):
            turn.todos.changed(self._session)
        if turn is not None and not event.agent_id:
            self._follow_turn(turn, event, translated)

    def _follow_turn(
        self, turn: _Turn, event: events.SessionEvent, translated: RunnerEvent | None
    ) -> None:
        match data := event.data:
            case events.UserMessageData() if not data.source or data.source == "user":
                turn.waiting -= 1
                turn.all_is_idle = False
            case events.AssistantTurnStartData():
                turn.model_is_idle = turn.all_is_idle = False
                turn.failure = None
            case events.ModelCallFailureData(status_code=429):
                words = data.error_message or "429 Too Many Requests"
                turn.rate_limit = classify_failure(words, time.time(), 429)
            case (
                events.AssistantMessageDeltaData()
                | events.AssistantStreamingDeltaData()
                | events.AssistantUsageData()
            ) if turn.rate_limit:
                turn.rate_limit = None
            case events.AssistantIdleData():
                turn.model_is_idle = True
            case events.SessionIdleData():
                turn.all_is_idle, turn.aborted = True, bool(data.aborted)
            case events.SessionErrorData():
                turn.failure = failure_of(data, time.time())
            case _:
                if isinstance(translated, Text):
                    turn.text = translated.text
                return
        turn.changed.set()


def _attachment(image: LoadedImage) -> Attachment:
    name = image.path.name
    return {"type": "blob", "data": image.base64, "mimeType": image.type, "displayName": name}


def _reason(error: Exception) -> str:
    """The SDK puts the program's whole stderr in its errors."""
    reason = str(error).strip()
    half = MAX_REASON_CHARACTERS // 2
    return reason if len(reason) <= 2 * half else f"{reason[:half]} ... {reason[-half:]}"
