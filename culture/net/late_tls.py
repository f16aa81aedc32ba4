"""
Importing Twisted's networking without the TLS libraries, until TLS is first used.

The reactor and the endpoints import pyOpenSSL and cryptography whenever those are installed. That
is 13 MiB, a fifth of a resting agent, and most agents speak only to a server on their own machine.
Hiding the libraries would turn TLS off for good, so Twisted gets objects that forward to them.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_MODULES = (
    "OpenSSL",
    "OpenSSL.SSL",
    "twisted.internet.ssl",
    "twisted.protocols._sni",
    "twisted.protocols.tls",
)


@contextmanager
def tls_on_first_use() -> Iterator[None]:
    """For a block that imports only Twisted's own modules, which call TLS but do not extend it."""
    if "OpenSSL" not in sys.modules:
        sys.modules.update({name: _LateModule(name) for name in _MODULES})
    try:
        yield
    finally:
        _remove_late_modules()


def _remove_late_modules() -> None:
    for name in _MODULES:
        if isinstance(sys.modules.get(name), _LateModule):
            del sys.modules[name]


class _LateModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is not self:  # The block has ended.
            return getattr(import_module(self.__name__), name)
        if name.startswith("__"):
            raise AttributeError(name)
        return sys.modules.get(f"{self.__name__}.{name}") or _LateObject(self, name)


class _LateObject:
    """A class or a function of a `_LateModule`."""

    def __init__(self, module: _LateModule, name: str) -> None:
        self._module = module
        self._name = name

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._real()(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def _real(self) -> Any:
        _remove_late_modules()
        return getattr(self._module, self._name)
