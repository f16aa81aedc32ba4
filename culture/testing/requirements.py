"""Skipping a test whose program or extra is missing, with the command that installs it."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from unittest import SkipTest

import culture
from culture.config.installation import extra_command

# Each coding program's npm package, and its executable under node_modules.
_NPM_PROGRAMS = {
    "copilot": ("@github/copilot", "@github/copilot-*/copilot"),
    "gemini": ("@google/gemini-cli", "@google/gemini-cli/bundle/gemini.js"),
    "opencode": ("opencode-ai", "opencode-*/bin/opencode"),
}

_EXTRA_MODULES = {
    "claude": "claude_agent_sdk",
    "codex": "codex_cli_bin",
    "copilot": "copilot",
    "dev": "supervisor",
    "nats": "nats",
    "otel": "opentelemetry",
}


def programs_directory() -> Path:
    """The npm prefix that holds the coding programs installed for the tests."""
    checkout = Path(culture.__file__).resolve().parent.parent
    return Path(os.environ.get("CULTURE_TEST_PROGRAMS") or checkout / ".programs")


def require_program(name: str, install: str | None = None) -> Path:
    """
    Find a program, or skip the test.

    A coding program is taken only from `programs_directory`, because one on the PATH may be
    someone's own, with their login. Any other, such as an IRC client, is taken from the PATH.
    """
    if name in _NPM_PROGRAMS:
        package, pattern = _NPM_PROGRAMS[name]
        prefix = programs_directory()
        if paths := sorted((prefix / "node_modules").glob(pattern), key=lambda p: len(str(p))):
            return paths[0]
        raise _missing(name, f"npm install --ignore-scripts --prefix {prefix} {package}")
    if found := shutil.which(name):
        return Path(found)
    raise _missing(name, install or f"apt-get install {name}")


def require_axe() -> Path:
    """The script of axe-core, which checks a page's accessibility."""
    script = programs_directory() / "page/node_modules/axe-core/axe.min.js"
    if not script.exists():
        raise _missing("axe-core", "make page-tools")
    return script


def require_libfaketime() -> Path:
    """The library that gives a process a wall clock of its own, in its build for threads."""
    for found in Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"):
        return found
    raise _missing("libfaketime", "apt-get install libfaketime")


def require_extra(extra: str) -> None:
    """Skip the test unless this extra of txculture is installed."""
    if find_spec(_EXTRA_MODULES[extra]) is None:
        raise _missing(f"the {extra} extra", extra_command(extra))


def _missing(what: str, install: str) -> Exception:
    message = f"{what} is not installed; run: {install}"
    if os.environ.get("CULTURE_TEST_STRICT") == "1":
        return AssertionError(message)
    return SkipTest(message)
