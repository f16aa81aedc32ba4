"""The table of talk that no poll has seen yet."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from culture.harness.store.database import Database
from culture.protocol.chat import Chat


class NewsTable:
    """The part of each channel's buffer that must outlive a restart."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def add(self, chat: Chat) -> None:
        self._execute("REPLACE INTO news VALUES (?, ?)", (chat.msgid, json.dumps(asdict(chat))))

    def remove(self, chats: Iterable[Chat]) -> None:
        for chat in chats:
            self._execute("DELETE FROM news WHERE msgid = ?", (chat.msgid,))

    def all(self) -> list[Chat]:
        rows = self._execute("SELECT chat FROM news ORDER BY rowid")
        return [Chat(**json.loads(row["chat"])) for row in rows]
