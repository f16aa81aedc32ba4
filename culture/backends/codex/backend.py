"""The codex backend's descriptor."""

import subprocess
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.codex.locating import INSTALL_CURE, codex_command, login_cure
from culture.backends.common.commands import find_program
from culture.contracts.interfaces import BackendError, IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.settings import RunnerSettings

CHECK_SECONDS = 20


@implementer(IPlugin, IBackend)
class CodexBackend:
    """The plugin for Codex."""

    name = "codex"
    default_model: str | None = None
    supervisor_model: str | None = None
    option_names = frozenset({"codex_command"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        try:
            name, *arguments = codex_command(options)
        except BackendError as error:
            return Readiness(False, None, str(error))
        if (path := find_program(name, environment, Path.cwd())) is None:
            return Readiness(False, None, f"{name} was not found: {INSTALL_CURE}")
        if _has_own_provider(environment):
            return Readiness(True, None)
        try:
            status = subprocess.run(
                [path, *arguments, "login", "status"],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=CHECK_SECONDS,
            ).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            return Readiness(False, None, f"{name} does not run ({error}): {INSTALL_CURE}")
        return Readiness(True, status == 0, login_cure([name, *arguments]) if status else "")

    def create_runner(self, reactor: Any, settings: RunnerSettings, host: IRunnerHost) -> IRunner:
        from culture.backends.codex.runner import CodexRunner

        return CodexRunner(reactor, settings, host, codex_command(settings.options))


def _has_own_provider(environment: Mapping[str, str]) -> bool:
    home = environment.get("CODEX_HOME") or f"{environment.get('HOME', '')}/.codex"
    try:
        config = tomllib.loads(Path(home, "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return False
    return bool(config.get("model_provider", "openai") != "openai")
