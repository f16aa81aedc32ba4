"""What an agent has to say, kept until the server has stored it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from twisted.application.service import Service
from twisted.internet.defer import Deferred, FirstError, gatherResults
from twisted.internet.defer import TimeoutError as TimedOut
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.client import actions
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.events import ConnectionChanged, Events, MessageRefused, OutboxEmptied
from culture.harness.places import Address, ReplyTo
from culture.harness.store.store import Store
from culture.harness.store.write_queue import WriteQueue
from culture.harness.timer import Timer
from culture.protocol.extensions import APPROVAL, KEY, REFUSED, REPLY
from culture.protocol.message import Message
from culture.protocol.numerics import STORAGE_UNAVAILABLE
from culture.protocol.splitting import as_text, split_messages
from culture.protocol.threads import in_thread
from culture.sqlite import StorageFault

MAX_CHARACTERS = 1_000_000
MAX_WAITING = 10_000
RECORDS_AT_ONCE = 20
RETRY_SECONDS = 5
# Last words that take longer than this to send wait for the next start.
FAREWELL_SECONDS = 3


class Outbox(Service):
    """Sends each message in order, and again after any fault, until the server has echoed it."""

    _log = Logger()

    def __init__(
        self,
        clock: IReactorTime,
        store: Store,
        writes: WriteQueue,
        connection: ConnectionState,
        events: Events,
    ) -> None:
        self._clock = clock
        self._store = store
        self._writes = writes
        self._connection = connection
        self._events = events
        self._flush = Timer(clock, self._start_sending)
        self._retry = Timer(clock, self._flush.soon)
        self._sending = False
        self._waiters: dict[str, list[Deferred[str]]] = {}
        events.subscribe(ConnectionChanged, lambda _: self._flush.soon())

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._drain())

    def post(self, message: Outgoing) -> str:
        """Returns the message's key."""
        # What is said of a request is bounded by the queue; other notices by nothing else.
        if (
            message.is_notice
            and message.request is None
            and len(self._store.outgoing) >= MAX_WAITING
        ):
            target = message.address.target
            self._log.warn("The outbox is full: dropping a notice for {target}", target=target)
            return message.key
        text = message.text
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]}\n[Cut here, at {MAX_CHARACTERS:,} characters.]"
        self._store.outgoing.put(replace(message, text=as_text(text)))
        self._flush.soon()
        return message.key

    def reply(
        self, to: ReplyTo, text: str, refused: bool = False, tags: dict[str, str] | None = None
    ) -> None:
        """Post a notice that answers a command."""
        text = in_thread(to.thread, text)
        tags = {**(tags or {}), REPLY: to.msgid} | ({REFUSED: ""} if refused else {})
        with self._store.transaction():
            self.post(Outgoing(OutgoingKind.NOTICE, to.address, text, tags))
            self._store.unadded_tasks.remove(to.msgid)  # If it was a !task, it has its outcome.

    def announce(self, channel: str, text: str) -> None:
        """Post a notice to a channel that the agent may not have joined."""
        self._writes.add(partial(self.post, Outgoing(OutgoingKind.ALERT, Address(channel), text)))

    def holds(self, key: str) -> bool:
        return key in self._store.outgoing

    def when_stored(self, key: str) -> Deferred[str]:
        """Fires with the msgid, or fails with `Refused`. Cancelling does not recall the message."""
        waiters = self._waiters.setdefault(key, [])
        waiters.append(Deferred(waiters.remove))
        return waiters[-1]

    def settle(self, key: str, result: str | Refused) -> None:
        self._store.outgoing.remove(key)
        for waiter in list(self._waiters.pop(key, ())):
            if isinstance(result, Refused):
                waiter.errback(result)
            else:
                waiter.callback(result)

    async def _drain(self) -> None:
        with suppress(Refused, TimedOut, StorageFault):
            if self._connection.client and (last := self._store.outgoing.last_key()):
                await self.when_stored(last).addTimeout(FAREWELL_SECONDS, self._clock)
        self._flush.close()
        self._retry.close()

    def _start_sending(self) -> None:
        if self._connection.client and not self._sending and not self._retry.is_set:
            Deferred.fromCoroutine(self._send_all(self._connection.client))

    async def _send_all(self, client: CultureClient) -> None:
        self._sending = True
        try:
            while message := self._store.outgoing.first():
                if message.kind is OutgoingKind.RECORD:
                    await self._deliver_records(client)
                else:
                    await self._deliver(client, message)
            self._events.publish(OutboxEmptied())
        except Disconnected:
            self._flush.soon()  # There may be a new connection already.
        except (Refused, StorageFault) as error:
            self._log.warn("Cannot send for now: {error}", error=str(error))
            self._retry.after(RETRY_SECONDS)
        finally:
            self._sending = False

    async def _deliver_records(self, client: CultureClient) -> None:
        """A turn can make them faster than one for each round trip, and a resend does no harm."""
        records = self._store.outgoing.first_records(RECORDS_AT_ONCE)
        sending = [Deferred.fromCoroutine(self._say_record(client, each)) for each in records]
        try:
            await gatherResults(sending, consumeErrors=True)
        except FirstError as error:
            error.subFailure.raiseException()
        with self._store.transaction():
            for each in records:
                self.settle(each.key, "")

    async def _say_record(self, client: CultureClient, record: Outgoing) -> None:
        try:
            await self._say(client, record)
        except Refused as refusal:
            if refusal.code == STORAGE_UNAVAILABLE:
                raise
            self._log.warn("The server refused part of a record: {why}", why=refusal)

    async def _deliver(self, client: CultureClient, message: Outgoing) -> None:
        target = message.address.target
        try:
            if message.kind is OutgoingKind.ALERT:
                await actions.join(client, target)
            self.settle(message.key, await self._say(client, message))
        except Refused as refusal:
            if refusal.code == STORAGE_UNAVAILABLE:
                raise
            if message.kind is not OutgoingKind.MARK:
                self._log.warn("{target} refused a message: {why}", target=target, why=refusal)
            if message.fallback:
                text = f"(I could not post this in {target}: {refusal})\n{message.text}"
                redirected = replace(message, address=message.fallback, fallback=None, text=text)
                self._store.outgoing.put(redirected)
                return
            with self._store.transaction():
                self._events.publish(MessageRefused(message))
                self.settle(message.key, refusal)

    async def _say(self, client: CultureClient, message: Outgoing) -> str:
        if message.kind in (OutgoingKind.MARK, OutgoingKind.REPORT, OutgoingKind.RECORD):
            verb = "TAGMSG" if message.kind is OutgoingKind.MARK else "REPORT"
            tags = {**message.tags, **message.address.tags}
            await client.request(Message(verb, (message.address.target,), tags))
            return ""
        *parts, last = split_messages(
            message.text, client.max_message_bytes, client.max_message_lines
        )
        key, target, notice = message.key, message.address.target, message.is_notice
        tags = {**message.tags, **message.address.tags}
        if parts:  # A client would show each part as if it were all that is to be approved.
            tags.pop(APPROVAL, None)
        for index, part in enumerate(parts):
            await client.say(target, part, tags | {KEY: f"{key}.{index}"}, notice)
        return (await client.say(target, last, tags | {KEY: key}, notice)).msgid
