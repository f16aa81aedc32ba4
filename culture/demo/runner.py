"""The demo's runner: Claude's own, beside a scripted model that starts and stops with it."""

from collections.abc import Mapping
from dataclasses import replace

from twisted.internet.defer import Deferred
from twisted.python.components import proxyForInterface
from zope.interface import implementer

from culture.backends.claude.backend import ClaudeBackend
from culture.contracts.events import RunnerEvent, SessionStarted, Usage
from culture.contracts.interfaces import IRunner, IRunnerHost
from culture.contracts.settings import RunnerSettings
from culture.demo.script import demo_script
from culture.net.interfaces import IReactor
from culture.scripted_model.endpoint import ScriptedModel
from culture.scripted_model.environment import claude_environment


@implementer(IRunnerHost)
class _FreeOfCharge(proxyForInterface(IRunnerHost, "_host")):  # type: ignore[misc]
    """Keeps the script's made-up tokens out of budgets, and its model and key out of status."""

    def report(self, event: RunnerEvent) -> None:
        if isinstance(event, SessionStarted):
            self._host.report(SessionStarted(event.session_id, event.resumed))
        elif not isinstance(event, Usage):
            self._host.report(event)


@implementer(IRunner)
class DemoRunner(proxyForInterface(IRunner, "_claude")):  # type: ignore[misc]
    def __init__(self, reactor: IReactor, settings: RunnerSettings, host: IRunnerHost) -> None:
        self._model = ScriptedModel(reactor, demo_script, remember=0)
        self._create = lambda environment: ClaudeBackend().create_runner(
            reactor,
            replace(
                settings, environment=environment, model=ClaudeBackend.default_model, cost_left=None
            ),
            _FreeOfCharge(host),
        )
        self._home = settings.state_directory / "home"
        self._claude: IRunner = self._create({})

    def start(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._start())

    def stop(self) -> Deferred[None]:
        return self._claude.stop().addCallback(lambda _: Deferred.fromCoroutine(self._model.stop()))

    async def _start(self) -> None:
        self._model.start()
        environment: Mapping[str, str] = claude_environment(self._model.url, self._home)
        self._claude = self._create(environment)
        try:
            await self._claude.start()
        except BaseException:
            await self.stop()
            raise
