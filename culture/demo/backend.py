"""The demo as a backend. Its runner is imported only when an agent needs one."""

from collections.abc import Mapping
from pathlib import Path

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.claude.program import find_command
from culture.contracts.interfaces import BackendError, IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor


@implementer(IPlugin, IBackend)
class DemoBackend:
    """The real Claude program on a scripted model."""

    name = "demo"
    default_model: str | None = None
    supervisor_model: str | None = None
    option_names = frozenset({"claude_command"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        try:
            find_command(environment, options, Path.cwd())
        except BackendError as error:
            return Readiness(installed=False, logged_in=None, cure=str(error))
        return Readiness(installed=True, logged_in=True)

    def create_runner(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost
    ) -> IRunner:
        from culture.demo.runner import DemoRunner

        return DemoRunner(reactor, settings, host)
