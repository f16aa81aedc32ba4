"""The plugin's descriptor."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.copilot import program
from culture.contracts.interfaces import IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.optional import IAttachable, TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

if TYPE_CHECKING:
    from culture.backends.common.sdk_session import AsyncioHost, SdkSession

SESSION_FACTORY = f"{__name__}:session"


@implementer(IPlugin, IBackend, IAttachable)
class CopilotBackend:
    """The plugin for GitHub Copilot."""

    name = "copilot"
    default_model: str | None = "gpt-4.1"
    supervisor_model: str | None = "gpt-4.1"
    option_names = frozenset({"copilot_command", "isolate_home", "skill_directories"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        return program.check(environment, options)

    def create_runner(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost
    ) -> IRunner:
        from culture.backends.common.sdk_runner import SdkRunner

        remove_home = partial(program.remove_home, settings)
        return SdkRunner(reactor, settings, host, SESSION_FACTORY, clean_up=remove_home)

    def terminal_command(self, settings: RunnerSettings) -> TerminalCommand:
        return program.terminal_command(settings)


@contextmanager
def session(settings: RunnerSettings, host: "AsyncioHost") -> "Iterator[SdkSession]":
    """The `SessionFactory`, which only the SDK's process calls."""
    from culture.backends.copilot.early_start import start_program
    from culture.backends.copilot.quick_import import import_sdk

    with program.prepared(settings) as setup:
        process = start_program(setup, settings)
        import_sdk()

        from culture.backends.copilot.session import CopilotSession

        yield CopilotSession(setup, process, settings, host)
