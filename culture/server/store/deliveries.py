"""Webhook requests that have been accepted, and are yet to be handled."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from culture.server.store.database import Database

# For each bot. Anyone can send those whose signature cannot be checked yet, so they count apart.
MAX_WAITING = 10_000
MAX_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class Delivery:
    id: str
    headers: Mapping[str, str]
    body: bytes
    unchecked: str = ""  # Its signature, if it came while the bot's secret could not be read.
    tries: int = 0


class Deliveries:
    """One bot's, in the order of arrival. Any method may raise `StorageFault`."""

    def __init__(self, database: Database, bot: str) -> None:
        self._database = database
        self._bot = bot

    def __contains__(self, id: str) -> bool:
        sql = "SELECT 1 FROM deliveries WHERE bot = ? AND id = ? AND unchecked = ''"
        return bool(self._database.query(sql, self._bot, id))

    def add(self, delivery: Delivery) -> bool:
        """Whether there was room for it."""
        [(count, size)] = self._database.query(
            "SELECT count(*), total(size) FROM deliveries WHERE bot = ? AND (unchecked != '') = ?",
            self._bot,
            bool(delivery.unchecked),
        )
        headers = json.dumps(delivery.headers)
        own = len(delivery.body) + len(headers) + len(delivery.id) + len(delivery.unchecked)
        if count >= MAX_WAITING or size + own > MAX_BYTES:
            return False
        self._database.write(
            "INSERT INTO deliveries VALUES (NULL, ?, ?, ?, 0, ?, ?, ?)",
            (self._bot, delivery.id, delivery.unchecked, own, headers, delivery.body),
        )
        return True

    def first(self) -> tuple[int, Delivery] | None:
        """The oldest, and its position."""
        for position, id, headers, *rest in self._database.query(
            "SELECT position, id, headers, body, unchecked, tries FROM deliveries "
            "WHERE bot = ? ORDER BY position LIMIT 1",
            self._bot,
        ):
            return position, Delivery(id, json.loads(headers), *rest)
        return None

    def set_tries(self, position: int, tries: int) -> None:
        sql = "UPDATE deliveries SET tries = ? WHERE position = ?"
        self._database.write(sql, (tries, position))

    def remove(self, position: int) -> None:
        self._database.write("DELETE FROM deliveries WHERE position = ?", (position,))

    def clear(self) -> None:
        self._database.write("DELETE FROM deliveries WHERE bot = ?", (self._bot,))
