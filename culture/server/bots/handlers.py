"""A bot's own Python: loading it, and calling it so that its faults stay its own."""

import sys
import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from types import ModuleType
from typing import Any

import txaio
from twisted.internet.defer import CancelledError, Deferred, TimeoutError
from twisted.internet.interfaces import IReactorTime

from culture.config.document import read_text
from culture.config.problems import ConfigError, Problem

Handler = Callable[[Mapping[str, Any]], object]

TIMEOUT_SECONDS = 30


class BotFault(Exception):
    """A run failed. The message is for the bot's owner."""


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
    clock: IReactorTime, handler: Handler, fields: Mapping[str, Any]
) -> str | None:
    """Raises `BotFault`."""
    txaio.use_twisted()
    try:
        # A copy, as other bots are given the same fields.
        running = txaio.as_future(handler, deepcopy(fields))
        text = await _abandonable(running).addTimeout(TIMEOUT_SECONDS, clock)
    except TimeoutError:
        raise BotFault(f"its handler timed out; the limit is {TIMEOUT_SECONDS} seconds") from None
    except CancelledError:
        raise BotFault("its handler was stopped") from None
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
