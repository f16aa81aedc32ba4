"""The plugin's descriptor."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from twisted.plugin import IPlugin
from zope.interface import implementer

from culture.backends.claude import program
from culture.contracts.interfaces import IBackend, IRunner, IRunnerHost, Readiness
from culture.contracts.optional import IAttachable, TerminalCommand
from culture.contracts.settings import RunnerSettings
from culture.net.interfaces import IReactor

if TYPE_CHECKING:
    from culture.backends.common.sdk_session import AsyncioHost, SdkSession

SESSION_FACTORY = f"{__name__}:session"


@implementer(IPlugin, IBackend, IAttachable)
class ClaudeBackend:
    """The plugin for Claude Code."""

    name = "claude"
    default_model: str | None = "claude-opus-4-6"
    supervisor_model: str | None = "claude-sonnet-4-6"
    option_names = frozenset({"claude_command"})

    def check(self, environment: Mapping[str, str], options: Mapping[str, object]) -> Readiness:
        return program.check(environment, options)

    def create_runner(
        self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost
    ) -> IRunner:
        from culture.backends.common.sdk_runner import SdkRunner

        return SdkRunner(reactor, settings, host, SESSION_FACTORY)

    def terminal_command(self, settings: RunnerSettings) -> TerminalCommand:
        return program.terminal_command(settings)


def session(settings: RunnerSettings, host: "AsyncioHost") -> "AbstractContextManager[SdkSession]":
    """The `SessionFactory`, which only the SDK's process calls."""
    command = program.find_command(settings.environment, settings.options, settings.directory)

    from culture.backends.claude.tool_server import import_sdk

    import_sdk()

    from culture.backends.claude.session import ClaudeSession

    return nullcontext(ClaudeSession(command, settings, host))
