"""``POST /<name>``."""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from twisted.web.resource import IResource, Resource
from twisted.web.server import NOT_DONE_YET

from culture.server.bots.running.handlers import BotFault
from culture.server.bots.running.running_bot import Loop, Occasion, Overrun, RunningBot
from culture.server.bots.running.triggers import Bots
from culture.server.bots.webhooks.inbox import hops_of, is_signed, why_skipped
from culture.server.bots.webhooks.payloads import BadPayload, harmless_headers, webhook_fields
from culture.server.core.callers import IN_CLEAR, Caller
from culture.server.core.origins import Origins
from culture.server.core.secrets import same_secret
from culture.server.store.deliveries import Delivery
from culture.sqlite import StorageFault

# GitHub waits 10 seconds for an answer, and never sends again.
ANSWER_SECONDS = 5
_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key", "webhook-id", "x-delivery-id")
_RETRY_SECONDS = 10
_FROM_A_STRANGER = "agents ignore what another OS user posts, unless the bot has a trigger.secret"


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        super().__init__(why)
        self.status = status


class WebRoot(Resource):
    """A POST to any path that has no page of its own is a webhook."""

    def __init__(self, webhooks: "Webhooks") -> None:
        super().__init__()
        self._webhooks = webhooks

    def getChildWithDefault(self, path: bytes, request: Any) -> IResource:
        if request.method == b"POST" and path not in self.children:
            return self._webhooks
        return super().getChildWithDefault(path, request)  # type: ignore[no-any-return]


class Webhooks(Resource):
    isLeaf = True

    def __init__(self, bots: Bots, origins: Origins, caller_of: Callable[[Any], Caller]) -> None:
        super().__init__()
        self._bots = bots
        self._origins = origins
        self._caller_of = caller_of
        self._in_hand: set[tuple[str, str]] = set()

    def render_POST(self, request: Any) -> int:
        self._bots.tasks.start(self._answer(request))
        return NOT_DONE_YET

    async def _answer(self, request: Any) -> None:
        gone = request.notifyFinish().addErrback(lambda failure: None)
        status = HTTPStatus.INTERNAL_SERVER_ERROR
        answer: dict[str, object] = {"ok": False, "error": "see the server's log"}
        try:
            answer = {"ok": True, **await self._receive(request)}
            status = HTTPStatus.ACCEPTED if "queued" in answer else HTTPStatus.OK
        except _Refused as refusal:
            status, answer["error"] = refusal.status, str(refusal)
        except StorageFault:
            status, answer["error"] = HTTPStatus.SERVICE_UNAVAILABLE, "it could not be stored"
        finally:
            if not gone.called:
                _respond(request, status, answer)

    async def _receive(self, request: Any) -> dict[str, object]:
        headers = {
            name.decode("latin-1"): value.decode(errors="replace")
            for name, value in request.getAllHeaders().items()
        }
        caller = self._caller_of(request)
        if "authorization" in headers and not caller.may_send_secrets:
            raise _Refused(HTTPStatus.FORBIDDEN, IN_CLEAR)
        body = request.content.read()
        name = request.path.strip(b"/").decode(errors="replace")
        delivery = next(filter(None, map(headers.get, _DELIVERY_HEADERS)), None)
        stored = Delivery(delivery or secrets.token_hex(16), harmless_headers(headers), body)
        if self._bots.stopped:
            raise _Refused(HTTPStatus.SERVICE_UNAVAILABLE, "the server is stopping")
        if self._bots.open:
            self._bots.refresh()  # So that a new secret holds at once.
        signature = headers.get("x-hub-signature-256")
        if signature and self._bots.roster.is_out_of_order(name):
            self._store(name, replace(stored, unchecked=signature))
            return {"queued": True, "warning": f"see `culture bot inspect {name}`"}
        running = self._find(name)
        stranger = False
        if secret := running.bot.trigger.secret:
            _check_secret(secret, headers, body)
        else:
            peer = request.getClientAddress()
            self._check_local(caller, headers)
            stranger = not await request.site.peers.is_own_user(peer, request.getHost())
        try:
            fields = webhook_fields(body, headers)
        except BadPayload as error:
            raise _Refused(HTTPStatus.BAD_REQUEST, str(error)) from None
        if why := why_skipped(running, fields, delivery):
            return {"skipped": why}
        if secret:
            return await self._queue(running, stored)
        if not self._bots.open:
            raise _Refused(HTTPStatus.SERVICE_UNAVAILABLE, "the server is stopping")
        occasion = Occasion(fields, hops_of(fields), stranger=stranger, delivery=delivery)
        answer: dict[str, object] = {"posted": await self._run(running, occasion)}
        return answer | {"warning": _FROM_A_STRANGER} if stranger else answer

    async def _queue(self, running: RunningBot, delivery: Delivery) -> dict[str, object]:
        """A run that ends soon is answered with its result."""
        inbox = self._bots.inbox(running.bot.name)
        if delivery.id in inbox.deliveries:
            raise _Refused(HTTPStatus.CONFLICT, "this delivery is being posted now")
        self._store(running.bot.name, delivery)
        watching = inbox.watch(delivery.id, ANSWER_SECONDS)
        self._bots.tasks.start(inbox.drain(running))
        result = await watching
        if isinstance(result, BotFault):
            raise _refusal(running, result)
        return {"queued": True} if result is None else {"posted": result}

    def _store(self, name: str, delivery: Delivery) -> None:
        if not self._bots.inbox(name).deliveries.add(delivery):
            why = "too many deliveries wait"
            if running := self._bots.roster.get(name):
                running.complain(f"it refused a delivery, as {why}")
            raise _Refused(HTTPStatus.SERVICE_UNAVAILABLE, why)

    def _find(self, name: str) -> RunningBot:
        running = self._bots.roster.get(name)
        if self._bots.roster.is_out_of_order(name):
            raise _Refused(HTTPStatus.SERVICE_UNAVAILABLE, f"see `culture bot inspect {name}`")
        if running is None or running.bot.trigger.type != "webhook":
            raise _Refused(HTTPStatus.NOT_FOUND, "no bot takes webhooks at this path")
        return running

    def _check_local(self, caller: Caller, headers: Mapping[str, str]) -> None:
        if not caller.loopback:
            why = "from another machine or through a proxy"
        elif "origin" in headers or "sec-fetch-site" in headers:
            why = "from a web page"
        elif not self._origins.is_own(headers.get("host", "")):
            why = "under another host name"
        elif "x-hub-signature-256" in headers or "authorization" in headers:
            why = "with a signature or a token"  # Its sender counts on a check.
        else:
            return
        raise _Refused(HTTPStatus.FORBIDDEN, f"this bot needs a trigger.secret to be reached {why}")

    async def _run(self, running: RunningBot, occasion: Occasion) -> list[str]:
        name = running.bot.name
        ticket = (name, occasion.delivery or "")
        if occasion.delivery is not None and ticket in self._in_hand:
            raise _Refused(HTTPStatus.CONFLICT, "this delivery is being posted now")
        self._in_hand.add(ticket)
        try:
            running.admit(occasion)
            return await running.run(occasion)
        except BotFault as fault:
            running.complain(str(fault))
            raise _refusal(running, fault) from None
        finally:
            self._in_hand.discard(ticket)


def _refusal(running: RunningBot, fault: BotFault) -> _Refused:
    if isinstance(fault, Loop):  # A 429 asks to be tried again, which cannot help.
        return _Refused(HTTPStatus.UNPROCESSABLE_ENTITY, str(fault))
    if isinstance(fault, Overrun):
        return _Refused(HTTPStatus.TOO_MANY_REQUESTS, str(fault))
    why = f"the bot failed; see `culture bot inspect {running.bot.name}`"
    return _Refused(HTTPStatus.INTERNAL_SERVER_ERROR, why)


def _check_secret(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    signature = headers.get("x-hub-signature-256")
    if scheme.lower() == "bearer" and same_secret(token.strip(), secret):
        return
    if signature is None:
        why = "send the bot's secret as a bearer token, or sign the body in X-Hub-Signature-256"
        raise _Refused(HTTPStatus.UNAUTHORIZED, why)
    if not is_signed(secret, signature, body):
        raise _Refused(HTTPStatus.UNAUTHORIZED, "the signature does not match the bot's secret")


def _respond(request: Any, status: HTTPStatus, answer: object) -> None:
    body = f"{json.dumps(answer)}\n".encode()
    request.setResponseCode(int(status))
    request.setHeader("content-type", "application/json")
    request.setHeader("content-length", str(len(body)))
    if status is HTTPStatus.UNAUTHORIZED:
        request.setHeader("www-authenticate", "Bearer")
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        request.setHeader("retry-after", str(_RETRY_SECONDS))
    request.write(body)
    request.finish()
