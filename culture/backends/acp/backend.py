"""The acp backend's descriptor."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.gemini import Gemini
from culture.backends.acp.opencode import OpenCode
from culture.backends.acp.runner import AcpRunner
from culture.backends.common.commands import command_option, find_program
from culture.contracts.interfaces import BackendError, IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.settings import RunnerSettings

DEFAULT_COMMAND = ("opencode", "acp")
_LAUNCHERS = frozenset({"bun", "bunx", "env", "nice", "node", "npx", "pnpm"})


@implementer(IPlugin, IBackend)
class AcpBackend:
    name = "acp"
    default_model: str | None = None
    supervisor_model: str | None = None
    option_names = frozenset({"acp_command"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        try:
            command = command_option(options, "acp_command", DEFAULT_COMMAND)
        except BackendError as error:
            return Readiness(False, None, str(error))
        dialect = dialect_of(command)
        if find_program(command[0], environment, Path.cwd()) is None:
            return Readiness(False, None, f"{command[0]} was not found: {dialect.install_cure}")
        logged_in = dialect.is_logged_in(environment)
        return Readiness(True, logged_in, "" if logged_in else dialect.login_cure)

    def create_runner(self, reactor: Any, settings: RunnerSettings, host: IRunnerHost) -> IRunner:
        command = command_option(settings.options, "acp_command", DEFAULT_COMMAND)
        return AcpRunner(reactor, settings, host, command, dialect_of(command))


def dialect_of(command: Sequence[str]) -> Dialect:
    names = [Path(word).name for word in command]
    for name in names if names[0] in _LAUNCHERS else names[:1]:
        if re.fullmatch(r"opencode(-ai)?(@.+|\.exe)?", name) and "acp" in command:
            return OpenCode()
        if re.fullmatch(r"gemini(-cli)?(@.+|\.js)?", name):
            return Gemini()
    return Dialect()
