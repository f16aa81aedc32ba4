"""Finding the Claude program, and whether it is logged in, without importing its SDK."""

import json
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from culture.backends.common.commands import command_option, find_program
from culture.config.installation import extra_command
from culture.contracts.interfaces import BackendError, Readiness
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings

CHECK_SECONDS = 60
# Its memory belongs to the directory, so every session there would be told it.
NO_MEMORY = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}


def find_command(
    environment: Mapping[str, str], options: Mapping[str, object], directory: Path
) -> list[str]:
    sdk = find_spec("claude_agent_sdk")
    if sdk is None or sdk.origin is None:
        raise BackendError(f"the Claude Agent SDK is not installed; run: {extra_command('claude')}")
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
        account = json.loads(status.stdout)
        logged_in = bool(account["loggedIn"])
    except (OSError, subprocess.TimeoutExpired, ValueError, LookupError, TypeError):
        return Readiness(installed=True, logged_in=None)
    if not logged_in:
        return Readiness(installed=True, logged_in=False, cure=login_cure(command))
    return Readiness(installed=True, logged_in=True, credential=credential(account, environment))


def credential(account: Mapping[str, object], environment: Mapping[str, str]) -> str:
    """The one that wins, of those in ``auth status`` or in a running program's ``account``."""
    if (provider := account.get("apiProvider") or "firstParty") != "firstParty":
        return f"the credentials for {provider}"
    if environment.get("ANTHROPIC_AUTH_TOKEN"):
        return "ANTHROPIC_AUTH_TOKEN"
    for source in (account.get("apiKeySource"), account.get("tokenSource")):
        if source not in (None, "none", "claude.ai"):
            return str(source)
    if environment.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "CLAUDE_CODE_OAUTH_TOKEN"
    is_login = "claude.ai" in (account.get("authMethod"), account.get("tokenSource"))
    return "a claude.ai login" if is_login or account.get("subscriptionType") else ""


def login_cure(command: Sequence[str]) -> str:
    return (
        "set ANTHROPIC_API_KEY, or a cloud's variables such as CLAUDE_CODE_USE_BEDROCK (an agent "
        "takes no env or apiKeyHelper from ~/.claude/settings.json), "
        f"or run: {shlex.join(command)} auth login"
    )


def terminal_command(settings: RunnerSettings) -> TerminalCommand:
    if not settings.resume:
        raise BackendError("there is no session to open")
    command = find_command(settings.environment, settings.options, settings.directory)
    command.append(f"--resume={settings.resume}")
    # Otherwise it goes on with the session's last model, even if our default has been retired.
    if settings.model and not settings.model_is_default:
        command.append(f"--model={settings.model}")
    return TerminalCommand(tuple(command), {**settings.environment, **NO_MEMORY})
