"""What an agent has to say, kept until the server has stored it."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from secrets import token_urlsafe

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger

from culture.client import actions
from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.harness.io.database import Database
from culture.harness.io.link import Link
from culture.harness.io.timers import Alarm, Pulse
from culture.protocol.extensions import APPROVAL, KEY
from culture.protocol.numerics import STORAGE_UNAVAILABLE
from culture.protocol.splitting import as_text, split_messages

MAX_CHARACTERS = 1_000_000
MAX_WAITING = 10_000
RETRY_SECONDS = 5
# In place of a nick to fall back on: join the channel first.
_JOIN = "#"


class Outbox:
    _log = Logger()

    def __init__(self, clock: IReactorTime, database: Database, link: Link, changed: Pulse) -> None:
        self._database = database
        self._link = link
        self._changed = changed
        self._retry = Alarm(clock, changed)
        self._sending = False
        self._waiters: dict[str, list[Deferred[str]]] = {}
        changed.listen(self._flush)

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM outbox").fetchone()[0])

    def post(
        self,
        target: str,
        text: str,
        tags: Mapping[str, str],
        *,
        notice: bool = False,
        fallback: str | None = None,
    ) -> str:
        """Returns its key. If ``target`` refuses it, it goes to the nick ``fallback``."""
        key = token_urlsafe(12)
        # Answers are bounded by the queue of requests; notices by nothing else.
        if notice and len(self) >= MAX_WAITING:
            self._log.warn("The outbox is full: dropping a notice for {target}", target=target)
            return key
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]}\n[Cut here, at {MAX_CHARACTERS:,} characters.]"
        self._database.execute(
            "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (key, target, notice, json.dumps(tags), fallback, as_text(text)),
        )
        self._changed()
        return key

    def announce(self, channel: str, text: str) -> None:
        """Post a notice to a channel that the agent may not have joined."""
        self.post(channel, text, {}, notice=True, fallback=_JOIN)

    def holds(self, key: str) -> bool:
        query = "SELECT 1 FROM outbox WHERE key = ?"
        return self._database.execute(query, (key,)).fetchone() is not None

    def when_stored(self, key: str) -> Deferred[str]:
        """Fires with the msgid, or fails with `Refused`. Cancelling does not recall the message."""
        waiters = self._waiters.setdefault(key, [])
        waiters.append(Deferred(waiters.remove))
        return waiters[-1]

    def settle(self, key: str, result: str | Refused) -> None:
        self._database.execute("DELETE FROM outbox WHERE key = ?", (key,))
        for waiter in list(self._waiters.pop(key, ())):
            if isinstance(result, Refused):
                waiter.errback(result)
            else:
                waiter.callback(result)

    def stop(self) -> None:
        self._retry.cancel()

    async def drain(self) -> None:
        """Wait until all that is here now is sent."""
        last = self._database.execute("SELECT key FROM outbox ORDER BY id DESC").fetchone()
        if last and self._link.client:
            with suppress(Refused):
                await self.when_stored(last["key"])

    def _flush(self) -> None:
        if self._link.client and not self._sending and not self._retry.is_set:
            Deferred.fromCoroutine(self._send_all(self._link.client))

    async def _send_all(self, client: CultureClient) -> None:
        self._sending = True
        try:
            while row := self._database.execute("SELECT * FROM outbox ORDER BY id").fetchone():
                await self._deliver(client, row)
        except Disconnected:
            pass
        except (Refused, sqlite3.Error) as error:
            self._log.warn("Cannot send for now: {error}", error=str(error))
            self._retry.after(RETRY_SECONDS)
        finally:
            self._sending = False

    async def _deliver(self, client: CultureClient, row: sqlite3.Row) -> None:
        try:
            if row["fallback"] == _JOIN:
                await actions.join(client, row["target"])
            self.settle(row["key"], await self._say(client, row))
        except Refused as refusal:
            if refusal.code == STORAGE_UNAVAILABLE:
                raise
            self._log.warn("{target} refused a message: {why}", target=row["target"], why=refusal)
            if row["fallback"] in (None, _JOIN, row["target"]):
                self.settle(row["key"], refusal)
                return
            self._database.execute(
                "UPDATE outbox SET target = fallback, text = ? || text WHERE key = ?",
                (f"(I could not post this in {row['target']}: {refusal})\n", row["key"]),
            )

    async def _say(self, client: CultureClient, row: sqlite3.Row) -> str:
        *parts, last = split_messages(
            row["text"], client.max_message_bytes, client.max_message_lines
        )
        key, target, notice = row["key"], row["target"], row["notice"]
        tags = json.loads(row["tags"])
        if parts:  # A client would show each part as if it were all that is to be approved.
            tags.pop(APPROVAL, None)
        for index, part in enumerate(parts):
            await client.say(target, part, tags | {KEY: f"{key}.{index}"}, notice)
        return (await client.say(target, last, tags | {KEY: key}, notice)).msgid
