"""Everything said to an agent, once each and in order, whether or not it was there to hear."""

from collections.abc import Callable

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.client.actions import params_of
from culture.client.errors import Disconnected, Refused
from culture.client.probe import answer_probe
from culture.client.protocol import CultureClient, Observer
from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.rooms import Rooms
from culture.harness.control.authority import Authority
from culture.harness.events import ConnectionChanged, Events, OwnersChanged
from culture.harness.requests.reconciler import Reconciler
from culture.harness.requests.withdrawals import Withdrawals
from culture.harness.store.store import Store
from culture.protocol.chat import Chat
from culture.protocol.extensions import SEATED, WORK
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.numerics import DUPLICATE_DAEMON, UNKNOWN_MSGID
from culture.protocol.times import format_time
from culture.sqlite import StorageFault

PAGE_SIZE = 200
_OLD_SERVER = "the server is an older Culture: upgrade it, and start it again"


class Inbox(Observer):
    """Brings the agent online on each connection, and hands every message to ``hear``."""

    _log = Logger()

    def __init__(
        self,
        store: Store,
        connection: ConnectionState,
        authority: Authority,
        channels: Channels,
        rooms: Rooms,
        reconciler: Reconciler,
        withdrawals: Withdrawals,
        events: Events,
        *,
        hear: Callable[[Chat], None],
        stand_down: Callable[[str], object],
    ) -> None:
        self._store = store
        self._connection = connection
        self._authority = authority
        self._channels = channels
        self._rooms = rooms
        self._reconciler = reconciler
        self._withdrawals = withdrawals
        self._hear = hear
        self._stand_down = stand_down
        self._events = events
        self._client: CultureClient | None = None
        self._held: list[Chat] = []

    def connected(self, client: CultureClient) -> None:
        if not client.has_capability(WORK):
            client.abort(_OLD_SERVER)
            return
        self._client = client
        self._connection.problem = None
        Deferred.fromCoroutine(self._come_online(client))

    def disconnected(self, reason: str) -> None:
        if reason != self._connection.problem:
            self._log.warn("Not connected: {reason}", reason=reason)
        self._client = self._connection.client = None
        self._connection.problem = reason
        self._events.publish(ConnectionChanged(online=False))

    def refused(self, refusal: Refused) -> None:
        if refusal.code == DUPLICATE_DAEMON:
            self._stand_down(f"{refusal.text}; this one stands down, so that nothing runs twice")

    def heard(self, chat: Chat) -> None:
        client = self._connection.client
        if not chat.msgid:  # The server's word to this connection alone, which is in no history.
            return
        if client is None:
            self._held.append(chat)
            return
        try:
            self._take(chat)
        except StorageFault as error:
            client.abort(f"cannot write to the ledger: {error}")

    def received(self, message: Message) -> None:
        match message.command, message.params:
            case "OWNER", (sign, account):
                owners = self._authority.server_owners
                (owners.add if sign == "+" else owners.discard)(fold(account))
                self._events.publish(OwnersChanged(account))
            case "REDACT", (target, msgid, *_):
                self._withdrawals.message_deleted(target, msgid)
        if client := self._client:
            try:
                self._channels.notice(client, message)
                self._rooms.notice(client, message)
            except StorageFault as error:
                client.abort(f"cannot write to the ledger: {error}")
            else:
                answer_probe(client, message)

    async def _come_online(self, client: CultureClient) -> None:
        try:
            await self._learn_owners(client)
            await self._begin_history(client)
            await self._rooms.forget_lost(client)
            await self._channels.rejoin(client)
            await self._rooms.arrive(client)
            await self._reconciler.run(client)
            await self._catch_up(client)
        except Disconnected:
            return
        except (Refused, StorageFault) as error:
            client.abort(f"cannot read what was missed: {error}")
            return
        except Exception:
            self._log.failure("Coming online")
            client.abort("an internal error: see the log")
            return
        self._log.info("Connected as {nick}", nick=client.nickname)
        self._connection.client = client
        self._events.publish(ConnectionChanged(online=True))

    async def _learn_owners(self, client: CultureClient) -> None:
        listed = params_of(await client.request(Message("OWNERS")), "OWNER", 2)
        # Each line has been through `received`. What is left is to drop those who are gone.
        self._authority.server_owners.intersection_update(fold(params[1]) for params in listed)
        if warning := self._authority.warning:
            self._log.warn("Check this agent's owners: {why}", why=warning)

    async def _begin_history(self, client: CultureClient) -> None:
        """A new agent starts from the server's latest message for it, before it joins anything."""
        if self._store.recall("cursor") is None:
            latest = await client.history("LATEST", "*", "*", "1")
            self._store.remember("cursor", [latest[0].msgid if latest else None, 0])

    async def _first_page(self, client: CultureClient) -> list[Chat]:
        """After the last message that the server still knows: it may have been restored since."""
        msgid, time = self._store.recall("cursor")
        if msgid is None:  # An earlier version noted a time, if it had heard nothing.
            return await self._page(client, f"timestamp={format_time(max(0, time - 0.001))}")
        back = 1
        while msgid:
            try:
                return await self._page(client, f"msgid={msgid}")
            except Refused as refusal:
                if refusal.code != UNKNOWN_MSGID:
                    raise
            msgid, back = self._store.heard_before(back), back * 2
        # All that it has heard is pruned, so all that is left is new.
        return await self._page(client, f"timestamp={format_time(0)}")

    async def _catch_up(self, client: CultureClient) -> None:
        page = await self._first_page(client)
        while page:
            for chat in page:
                self._take(chat)
            page = await self._page(client, f"msgid={page[-1].msgid}")
        while self._held:
            self._take(self._held.pop(0))

    def _page(self, client: CultureClient, after: str) -> Deferred[list[Chat]]:
        # What was heard so far is stored, so this page or a later one has it.
        self._held.clear()
        # What was said in a channel before the agent had a seat there was not said to it.
        asking = Message("CHATHISTORY", ("AFTER", "*", after, str(PAGE_SIZE)), {SEATED: ""})
        return client.replay(asking)

    def _take(self, chat: Chat) -> None:
        """The cursor moves in the same commit as all that the message causes."""
        with self._store.transaction():
            if not self._store.note_heard(chat.msgid):
                return
            self._store.remember("cursor", [chat.msgid, chat.time])
            try:
                with self._store.transaction():
                    self._hear(chat)
            except Exception as error:
                if isinstance(error, StorageFault) and error.is_passing:
                    raise  # The disk may recover: reconnect, and read the message again.
                self._log.failure("Skipping message {msgid}", msgid=chat.msgid)
