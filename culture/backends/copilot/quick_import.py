"""
Importing the Copilot SDK in less than half the time.

The SDK has a generated dataclass for each message of its protocol, about 2,000 in all. Making their
methods is most of its import, and a session uses a few dozen. So each class gets its methods when
its first instance is made (``make bench ARGS=waking``).
"""

import dataclasses
import threading
from importlib import import_module
from typing import Any

_GENERATED = "copilot.generated."

_dataclass = dataclasses.dataclass
_unfinished: set[type] = set()
_finishing = threading.Lock()  # The SDK reads the program's output in threads.


def import_sdk() -> None:
    dataclasses.dataclass = _dataclass_on_first_use
    try:
        import_module("copilot")
    finally:
        dataclasses.dataclass = _dataclass


def _dataclass_on_first_use(kind: Any = None, /, **options: Any) -> Any:
    if kind is None:
        return lambda kind: _dataclass_on_first_use(kind, **options)
    if options or kind.__bases__ != (object,) or not kind.__module__.startswith(_GENERATED):
        _finish(kind)  # It takes over the fields of its bases.
        return _dataclass(kind, **options)
    _unfinished.add(kind)
    kind.__new__ = staticmethod(_new)
    return kind


def _new(kind: type, /, *arguments: object, **keywords: object) -> object:
    _finish(kind)
    return object.__new__(kind)


def _finish(kind: type) -> None:
    with _finishing:
        for each in _unfinished.intersection(kind.__mro__):
            _dataclass(each)
            _unfinished.remove(each)
