"""Opening a thread in Codex's own terminal interface."""

import json

from culture.backends.codex.locating import codex_command, install_cure
from culture.backends.codex.mcp_servers import entries_without_keys
from culture.backends.codex.threads import working_config
from culture.backends.codex.user_config import read_user_config
from culture.backends.common.commands import find_program
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import TerminalCommand
from culture.contracts.settings import RunnerSettings


def terminal_command(settings: RunnerSettings) -> TerminalCommand:
    name, *words = codex_command(settings.options)
    if (path := find_program(name, settings.environment, settings.directory)) is None:
        raise BackendError(f"{name} was not found: {install_cure()}")
    if not settings.resume:
        raise BackendError("there is no session to open")
    # The thread names our permission profile, and does not open without it.
    config = working_config(settings, read_user_config(settings.environment))
    servers, keys = entries_without_keys(settings.mcp_servers)
    config |= servers
    config |= {f"shell_environment_policy.set.{name}": "" for name in keys}  # Not for the model.
    for key, value in config.items():
        words += ["-c", f"{key}={_as_toml(value)}"]
    # Codex's own daemon would hold the thread after the person has left.
    words += ["resume", "--no-daemon", "--cd", str(settings.directory)]
    if settings.model and not settings.model_is_default:
        words += ["--model", settings.model]
    return TerminalCommand((path, *words, settings.resume), {**settings.environment, **keys})


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_as_toml(key)} = {_as_toml(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(value, ensure_ascii=False)
