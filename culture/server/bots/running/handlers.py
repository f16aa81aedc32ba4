"""A bot's own Python: loading it, and calling it so that its faults stay its own."""

import sys
import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from inspect import isawaitable, iscoroutinefunction
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from types import ModuleType
from typing import Any

import txaio
from twisted.internet.defer import CancelledError, Deferred, DeferredLock, TimeoutError, succeed
from twisted.internet.interfaces import IReactorTime
from twisted.python.failure import Failure

from culture.config.document import read_text
from culture.config.problems import ConfigError, Problem
from culture.net.interfaces import IReactor

Handler = Callable[[Mapping[str, Any]], object]

TIMEOUT_SECONDS = 30


class BotFault(Exception):
    """A run failed. The message is for the bot's owner."""


class Interrupted(BotFault):
    """A run was cut short through no fault of its own, and may be tried again."""


class HandlerFile:
    """
    A ``handler.py``, imported in a thread of its own.

    A plain function is called in that thread too, one run at a time, so that what the module
    opened stays in one thread. A coroutine awaits Deferreds, so it runs in the reactor.
    """

    def __init__(self, reactor: IReactor, path: Path) -> None:
        self.fault: str | None = None  # Why it could not be loaded.
        self.stuck = False  # Whether the thread is still in a run that was given up on.
        self._clock = reactor
        self._handler: Handler | None = None
        self._closed = False
        self._users = 0
        self._turns = DeferredLock()
        self._waiting: list[Deferred[None]] = []
        self._thread = HandlerThread(reactor, f"bot-{path.parent.name}")
        self._thread.run(lambda: load_handler(path)).addBoth(self._imported)

    @property
    def loading(self) -> bool:
        return self._handler is None and self.fault is None

    def loaded(self) -> Deferred[None]:
        """Fires when the import has ended, well or not, or the handler is closed."""
        if self._closed or not self.loading:
            return succeed(None)
        self._waiting.append(Deferred(self._waiting.remove))
        return self._waiting[-1]

    def close(self) -> None:
        """Runs that have begun, or wait for their turn, go on."""
        self._closed = True
        self._wake()
        self._end_if_unused()

    async def call(self, fields: Mapping[str, Any]) -> str | None:
        """Raises `BotFault`."""
        self._users += 1
        try:
            await self.loaded().addTimeout(TIMEOUT_SECONDS, self._clock)
            if (handler := self._handler) is None:
                raise Interrupted("its handler was not loaded")
            if iscoroutinefunction(handler):
                return await call_handler(self._clock, handler, fields)
            async with self._turns:
                if self.stuck:
                    raise Interrupted("its handler is still in a run that timed out")
                return await call_handler(self._clock, handler, fields, self._in_thread)
        except TimeoutError:
            raise BotFault(f"its handler is not imported after {TIMEOUT_SECONDS} seconds") from None
        except CancelledError:
            raise Interrupted("its handler was stopped") from None
        finally:
            self._users -= 1
            self._end_if_unused()

    async def _in_thread(self, job: Callable[[], object]) -> object:
        def ended(result: object) -> object:
            self.stuck = False
            return result

        # In a list, since a Deferred cannot be the result of another.
        running = self._thread.run(lambda: [job()]).addBoth(ended)
        waiting: Deferred[Any] = Deferred(lambda _: setattr(self, "stuck", True))
        running.addBoth(lambda result: None if waiting.called else waiting.callback(result))
        [result] = await waiting
        return await result if isawaitable(result) else result

    def _imported(self, result: Handler | Failure) -> None:
        if isinstance(result, Failure):
            self.fault = result.getErrorMessage() or "its handler could not be imported"
        else:
            self._handler = result
        self._wake()

    def _wake(self) -> None:
        while self._waiting:
            self._waiting.pop(0).callback(None)

    def _end_if_unused(self) -> None:
        if self._closed and not self._users:
            self._thread.close()


def load_handler(path: Path) -> Handler:
    """Raises `ConfigError`."""
    source = read_text(path).encode()
    module = ModuleType(f"culture_bot_{path.parent.name}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        # Not imported: cached bytecode can hide an edit that was made within the same second.
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        raise ConfigError([Problem(path, error.lineno, error.msg)]) from None
    except (Exception, SystemExit) as error:
        raise ConfigError([Problem(path, _last_line(error, str(path)), _named(error))]) from None
    handler: Handler | None = vars(module).get("handle")
    if not callable(handler):
        raise ConfigError([Problem(path, None, "needs a function `def handle(fields):`")])
    return handler


async def call_handler(
    clock: IReactorTime,
    handler: Handler,
    fields: Mapping[str, Any],
    run: Callable[[Callable[[], object]], object] | None = None,
) -> str | None:
    """With no ``run`` to make the call, it is made in the reactor. Raises `BotFault`."""
    txaio.use_twisted()
    try:
        # A copy, as other bots are given the same fields.
        running = (
            txaio.as_future(run, lambda: handler(deepcopy(fields)))
            if run
            else txaio.as_future(handler, deepcopy(fields))
        )
        text = await _abandonable(running).addTimeout(TIMEOUT_SECONDS, clock)
    except TimeoutError:
        raise BotFault(f"its handler timed out; the limit is {TIMEOUT_SECONDS} seconds") from None
    except CancelledError:
        raise Interrupted("its handler was stopped") from None
    except (Exception, SystemExit) as error:
        code = getattr(handler, "__code__", None)
        line = _last_line(error, code.co_filename) if code else None
        where = f" at line {line}" if line else ""
        raise BotFault(f"its handler raised {_named(error)}{where}") from None
    if text is not None and not isinstance(text, str):
        raise BotFault(f"its handler must return text or None, not {type(text).__name__}")
    return text


def _abandonable(running: Deferred[object]) -> Deferred[object]:
    """Cancelling this ends the wait, even if the handler catches the cancellation and goes on."""
    outcome: Deferred[object] = Deferred(lambda _: running.cancel())
    running.addBoth(lambda result: None if outcome.called else outcome.callback(result))
    return outcome


def _named(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()


def _last_line(error: BaseException, file: str) -> int | None:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((frame.lineno for frame in frames if frame.filename == file), None)


class HandlerThread:
    """Twisted's pools join their threads at exit. This one may never end, so it is a daemon."""

    def __init__(self, reactor: IReactor, name: str) -> None:
        self._reactor = reactor
        self._jobs: SimpleQueue[tuple[Callable[[], object], Deferred[Any]] | None] = SimpleQueue()
        Thread(target=self._work, name=name, daemon=True).start()

    def run(self, job: Callable[[], object]) -> Deferred[Any]:
        outcome: Deferred[Any] = Deferred()
        self._jobs.put((job, outcome))
        return outcome

    def close(self) -> None:
        """The thread ends after the jobs that it has."""
        self._jobs.put(None)

    def _work(self) -> None:
        for job, outcome in iter(self._jobs.get, None):
            try:
                result = job()
            except BaseException:
                result = Failure()
            self._reactor.callFromThread(outcome.callback, result)
