"""Finding the Claude program, and whether it is logged in, without importing its SDK."""

import json
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from culture.backends.common.commands import command_option, find_program
from culture.contracts.interfaces import BackendError, Readiness

CHECK_SECONDS = 60
INSTALL = "run: pip install 'txculture[claude]'"


def find_command(
    environment: Mapping[str, str], options: Mapping[str, object], directory: Path
) -> list[str]:
    sdk = find_spec("claude_agent_sdk")
    if sdk is None or sdk.origin is None:
        raise BackendError(f"the Claude Agent SDK is not installed; {INSTALL}")
    bundled = Path(sdk.origin).with_name("_bundled") / "claude"
    default = str(bundled) if bundled.is_file() else "claude"
    name, *arguments = command_option(options, "claude_command", [default])
    path = find_program(name, environment, directory)
    if path is None:
        raise BackendError(f"{name} was not found; set claude_command to the Claude Code program")
    return [path, *arguments]


def check(environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
    try:
        command = find_command(environment, options, Path.cwd())
    except BackendError as error:
        return Readiness(installed=False, logged_in=None, cure=str(error))
    try:
        status = subprocess.run(
            # A key in the user's own settings does not count: an agent does not load them.
            [*command, "--setting-sources=", "auth", "status"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=CHECK_SECONDS,
        )
        logged_in = bool(json.loads(status.stdout)["loggedIn"])
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return Readiness(installed=True, logged_in=None)
    return Readiness(True, logged_in, cure="" if logged_in else login_cure(command))


def login_cure(command: Sequence[str]) -> str:
    return f"set ANTHROPIC_API_KEY, or run: {shlex.join(command)} auth login"
