"""The codex backend's descriptor."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.codex.locating import codex_command, credential_name, install_cure, login_cure
from culture.backends.codex.user_config import provider_credential, read_user_config
from culture.backends.common.commands import find_program
from culture.contracts.interfaces import BackendError, IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.optional import IAttachable, TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

CHECK_SECONDS = 20

_LOGIN_WORDS = {b"ChatGPT": "chatgpt", b"API key": "apiKey"}


@implementer(IPlugin, IBackend, IAttachable)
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
            return Readiness(False, None, f"{name} was not found: {install_cure()}")
        if credential := provider_credential(read_user_config(environment)):
            return Readiness(True, None, credential=credential)
        try:
            status = subprocess.run(
                [path, *arguments, "login", "status"],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=CHECK_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Readiness(False, None, f"{name} does not run ({error}): {install_cure()}")
        if status.returncode:
            return Readiness(True, False, login_cure([name, *arguments]))
        # Its own words are not passed on: they hold a part of the key.
        said = status.stdout + status.stderr
        kinds = (kind for words, kind in _LOGIN_WORDS.items() if words in said)
        return Readiness(True, True, credential=credential_name(next(kinds, "")))

    def create_runner(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost
    ) -> IRunner:
        from culture.backends.codex.runner import CodexRunner

        return CodexRunner(reactor, settings, host, codex_command(settings.options))

    def terminal_command(self, settings: RunnerSettings) -> TerminalCommand:
        from culture.backends.codex.terminal import terminal_command

        return terminal_command(settings)
