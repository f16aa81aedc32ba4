"""Handling the webhook requests that are stored for one bot."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater

from culture.server.bots.defining.templates import child
from culture.server.bots.running.handlers import BotFault, Interrupted
from culture.server.bots.running.running_bot import Loop, Occasion, Overrun, RunningBot
from culture.server.bots.webhooks.outbound import HOPS
from culture.server.bots.webhooks.payloads import BadPayload, webhook_fields
from culture.server.core.secrets import same_secret
from culture.server.store.deliveries import Deliveries, Delivery
from culture.sqlite import StorageFault

# Without a bound, a delivery that kills the server would do so at every start.
MAX_TRIES = 5

# Where it was posted, or why it failed, or None if it still waits.
Result = list[str] | BotFault | None


class Inbox:
    """One at a time, in order. A delivery is removed only after its run, which posts by its id."""

    def __init__(self, clock: IReactorTime, deliveries: Deliveries) -> None:
        self.deliveries = deliveries
        self._clock = clock
        self._draining = False
        self._watchers: dict[str, Deferred[Result]] = {}

    def watch(self, id: str, seconds: float) -> Deferred[Result]:
        """How a delivery ends, or None if that is not known within ``seconds``."""
        result = self._watchers[id] = Deferred[Result](lambda _: self._tell(id, None))
        return result.addTimeout(seconds, self._clock)

    async def drain(self, running: RunningBot) -> None:
        """Until none is left or the bot cannot go on. What is left waits for the next call."""
        if self._draining:
            return
        self._draining = True
        try:
            while running.takes_deliveries:
                if (handler := running.bot.handler_file) and handler.loading:
                    await handler.loaded()
                    continue
                running.check(Occasion({}))  # Before a large body is read for nothing.
                if (first := self.deliveries.first()) is None:
                    break
                self._tell(first[1].id, await self._handle(running, *first))
                await deferLater(self._clock, 0)
        except (Overrun, Interrupted):
            pass
        except StorageFault as fault:
            running.complain(str(fault))
        finally:
            self._draining = False
            for id in list(self._watchers):
                self._tell(id, None)

    def _tell(self, id: str, result: Result) -> None:
        if watcher := self._watchers.pop(id, None):
            watcher.callback(result)

    async def _handle(self, running: RunningBot, position: int, delivery: Delivery) -> Result:
        result: Result
        try:
            result = await self._run(running, position, delivery)
        except BotFault as fault:
            if isinstance(fault, Overrun | Interrupted) and not isinstance(fault, Loop):
                raise
            running.complain(str(fault))
            result = fault
        self.deliveries.remove(position)
        return result

    async def _run(self, running: RunningBot, position: int, delivery: Delivery) -> list[str]:
        secret, signature = running.bot.trigger.secret, delivery.unchecked
        if signature and not (secret and is_signed(secret, signature, delivery.body)):
            raise BotFault("it dropped a delivery whose signature does not match its secret")
        if delivery.tries >= MAX_TRIES:
            raise BotFault(f"it dropped a delivery whose run was cut short {MAX_TRIES} times")
        try:
            fields = webhook_fields(delivery.body, delivery.headers)
        except BadPayload as error:
            raise BotFault(f"it dropped a delivery, as {error}") from None
        if why_skipped(running, fields, delivery.id):
            return []
        occasion = Occasion(fields, hops_of(fields), delivery=delivery.id)
        self.deliveries.set_tries(position, delivery.tries + 1)
        running.admit(occasion)
        try:
            return await running.run(occasion)
        except StorageFault:
            with suppress(StorageFault):
                self.deliveries.set_tries(position, delivery.tries)
            raise


def is_signed(secret: str, signature: str, body: bytes) -> bool:
    expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    return same_secret(signature.lower(), expected)


def why_skipped(running: RunningBot, fields: Mapping[str, Any], id: str | None) -> str | None:
    if fields["headers"].get("x-github-event") == "ping":
        return "a ping"
    if not running.bot.wants(fields):
        return "the filter is false"
    if id is not None and id in running.delivered:
        return "this delivery was posted already"
    return None


def hops_of(fields: Mapping[str, Any]) -> int:
    hops = child(fields["body"], HOPS)
    return max(0, hops) if isinstance(hops, int) else 0
