"""Giving a running agent a new config."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.services.signals import Reloaded

if TYPE_CHECKING:
    from culture.harness.agent import Agent


class Plan(NamedTuple):
    agent: "Agent"
    settings: object  # Equal in two plans if one agent would behave as the other.


class ReloadingAgent(Service):
    """Between two turns, a new `Agent` takes the old one's place. The ledger carries all over."""

    _log = Logger()

    def __init__(
        self, first: Plan, plan_again: Callable[[], Plan], give_up: Callable[[], object]
    ) -> None:
        self._agent = first.agent
        self._wanted = first
        self._plan_again = plan_again
        self._give_up = give_up
        self._replacing: Deferred[None] | None = None

    def startService(self) -> None:
        self._agent.startService()
        super().startService()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    def hurry(self) -> None:
        self._agent.hurry()

    def reload(self) -> Reloaded:
        """Raises `ConfigError`."""
        plan = self._plan_again()
        if plan.settings == self._wanted.settings:
            self._agent.try_channels_again()
            return Reloaded("none of its settings has changed")
        self._wanted = plan
        when = "after this turn" if self._agent.is_busy else "now"
        if self._agent.has_jobs:
            when = "after its running tasks"
        if self._replacing is None or self._replacing.called:
            self._replacing = Deferred.fromCoroutine(self._replace())
        return Reloaded(f"it takes up the new settings {when}")

    async def _replace(self) -> None:
        await self._agent.wind_down()
        with self._log.failuresHandled("Taking up the new settings") as operation:
            await self._agent.stopService()
            if self.running:
                self._agent = self._wanted.agent
                self._agent.startService()
        if operation.failed:
            self._give_up()

    async def _stop(self) -> None:
        await self._agent.stopService()
        if self._replacing:
            await self._replacing
