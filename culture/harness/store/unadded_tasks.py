"""The table of each ``!task`` that has been heard, and not yet answered."""

import json
from dataclasses import asdict

from culture.harness.store.database import Database
from culture.protocol.chat import Chat


class UnaddedTaskTable:
    """The cursor has passed their messages, so only this brings them through a crash."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def put(self, chat: Chat, text: str) -> None:
        row = (chat.msgid, json.dumps(asdict(chat)), text)
        self._execute("REPLACE INTO unadded_tasks VALUES (?, ?, ?)", row)

    def remove(self, msgid: str) -> None:
        self._execute("DELETE FROM unadded_tasks WHERE msgid = ?", (msgid,))

    def all(self) -> list[tuple[Chat, str]]:
        rows = self._execute("SELECT chat, text FROM unadded_tasks ORDER BY rowid")
        return [(Chat(**json.loads(chat)), text) for chat, text in rows]
