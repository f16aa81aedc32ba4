"""The acp backend's descriptor."""

from collections.abc import Mapping
from pathlib import Path

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.common.commands import find_program
from culture.contracts.interfaces import BackendError, IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.optional import IAttachable, TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor


@implementer(IPlugin, IBackend, IAttachable)
class AcpBackend:
    """The plugin for any program that speaks the Agent Client Protocol."""

    name = "acp"
    default_model: str | None = None
    supervisor_model: str | None = None
    option_names = frozenset({"acp_command"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        from culture.backends.acp.dialects import acp_command, dialect_of

        try:
            command = acp_command(options)
        except BackendError as error:
            return Readiness(False, None, str(error))
        dialect = dialect_of(command)
        if find_program(command[0], environment, Path.cwd()) is None:
            return Readiness(False, None, f"{command[0]} was not found: {dialect.install_cure}")
        logged_in = dialect.is_logged_in(environment)
        cure = "" if logged_in else dialect.login_cure
        return Readiness(True, logged_in, cure, dialect.credential(environment))

    def create_runner(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost
    ) -> IRunner:
        from culture.backends.acp.runner import AcpRunner

        return AcpRunner(reactor, settings, host)

    def terminal_command(self, settings: RunnerSettings) -> TerminalCommand:
        from culture.backends.acp.dialects import acp_command, dialect_of

        name, *arguments = command = acp_command(settings.options)
        dialect = dialect_of(command)
        if (program := find_program(name, settings.environment, settings.directory)) is None:
            raise BackendError(f"{name} was not found: {dialect.install_cure}")
        try:
            return dialect.terminal_command([program, *arguments], settings)
        except OSError as error:
            raise BackendError(str(error)) from error
