"""Everything said to an agent, once each and in order, whether or not it was there to hear."""

import sqlite3
from collections.abc import Callable

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from culture.client.errors import Disconnected, Refused
from culture.client.observer import Observer
from culture.client.probe import answer_probe
from culture.client.protocol import CultureClient
from culture.harness.io.channels import Channels
from culture.harness.io.database import Database
from culture.harness.io.link import Link
from culture.harness.io.rooms import Rooms
from culture.harness.io.timers import Pulse
from culture.protocol.chat import Chat
from culture.protocol.message import Message
from culture.protocol.numerics import UNKNOWN_MSGID
from culture.protocol.times import format_time

PAGE_SIZE = 200
# Far more than can be both in a page of history and heard live.
REMEMBERED_MSGIDS = 10_000


class Inbox(Observer):
    _log = Logger()

    def __init__(
        self,
        database: Database,
        link: Link,
        channels: Channels,
        rooms: Rooms,
        hear: Callable[[Chat], None],
        changed: Pulse,
    ) -> None:
        self._database = database
        self._link = link
        self._channels = channels
        self._rooms = rooms
        self._hear = hear
        self._changed = changed
        self._client: CultureClient | None = None
        self._held: list[Chat] = []

    def connected(self, client: CultureClient) -> None:
        self._client = client
        self._link.problem = None
        if self._database.recall("cursor") is None:
            self._database.remember("cursor", [None, client.signed_on_at])
        Deferred.fromCoroutine(self._come_online(client))

    def disconnected(self, reason: str) -> None:
        if reason != self._link.problem:
            self._log.warn("Not connected: {reason}", reason=reason)
        self._client = self._link.client = None
        self._link.problem = reason
        self._changed()

    def heard(self, chat: Chat) -> None:
        client = self._link.client
        if client is None:
            self._held.append(chat)
            return
        try:
            self._take(chat)
        except sqlite3.Error as error:
            client.abort(f"cannot write to the ledger: {error}")

    def received(self, message: Message) -> None:
        if self._client:
            self._channels.notice(self._client, message)
            self._rooms.notice(self._client, message)
            answer_probe(self._client, message)

    async def _come_online(self, client: CultureClient) -> None:
        try:
            await self._rooms.forget_lost(client)
            await self._channels.rejoin(client)
            await self._rooms.arrive(client)
            await self._catch_up(client)
        except Disconnected:
            return
        except (Refused, sqlite3.Error) as error:
            client.abort(f"cannot read what was missed: {error}")
            return
        except Exception:
            self._log.failure("Coming online")
            client.abort("an internal error: see the log")
            return
        self._log.info("Connected as {nick}", nick=client.nickname)
        self._link.client = client
        self._changed()

    async def _catch_up(self, client: CultureClient) -> None:
        msgid, time = self._database.recall("cursor")
        # The bound is exclusive, and other messages may share its millisecond.
        by_time = f"timestamp={format_time(time - 0.001)}"
        try:
            page = await self._page(client, f"msgid={msgid}" if msgid else by_time)
        except Refused as refusal:
            if refusal.code != UNKNOWN_MSGID:
                raise
            page = await self._page(client, by_time)
        while page:
            for chat in page:
                self._take(chat)
            page = await self._page(client, f"msgid={page[-1].msgid}")
        while self._held:
            self._take(self._held.pop(0))

    def _page(self, client: CultureClient, after: str) -> Deferred[list[Chat]]:
        # What was heard so far is stored, so this page or a later one has it.
        self._held.clear()
        return client.history("AFTER", "*", after, str(PAGE_SIZE))

    def _take(self, chat: Chat) -> None:
        """The cursor moves in the same commit as all that the message causes."""
        execute = self._database.execute
        with self._database.transaction():
            noted = execute("INSERT OR IGNORE INTO heard (msgid) VALUES (?)", (chat.msgid,))
            if not noted.rowcount:
                return
            execute("DELETE FROM heard WHERE id < ? - ?", (noted.lastrowid, REMEMBERED_MSGIDS))
            self._database.remember("cursor", [chat.msgid, chat.time])
            try:
                with self._database.transaction():
                    self._hear(chat)
            except sqlite3.OperationalError:
                raise  # The disk may recover: reconnect, and read the message again.
            except Exception:
                self._log.failure("Skipping message {msgid}", msgid=chat.msgid)
        self._changed()
