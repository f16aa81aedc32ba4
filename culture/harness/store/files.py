"""The files of the messages that an agent has heard, and the requests that they came with."""

from collections.abc import Callable

from culture.harness.places import OPEN, Place
from culture.harness.requests.request import Request
from culture.harness.store.database import Database
from culture.protocol.addressing import names_in
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY
from culture.protocol.files import FileInfo, files_in
from culture.protocol.names import fold
from culture.protocol.threads import THREAD

MAX_REMEMBERED = 10_000
# A file that was posted this shortly before its sender's request is taken as part of it.
JUST_BEFORE_SECONDS = 300


class FileTable:
    """Only the server's tag puts a file here, so a link that is merely typed gives no right."""

    def __init__(self, now: Callable[[], float], database: Database) -> None:
        self._now = now
        self._execute = database.execute

    def note(self, chat: Chat) -> None:
        for file in files_in(chat.tags):
            # What was shown to someone by name does not lead up to the sender's next request.
            conversation = "" if any(names_in(chat.text)) else _conversation(chat)
            added = self._execute(
                "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(file.id, file.name, file.size, file.type),
                    *(chat.msgid, Place.of(chat).key, conversation, chat.identity),
                    *(chat.time, self._now()),
                ),
            )
            self._execute(
                "DELETE FROM files WHERE rowid <= ? - ?", (added.lastrowid, MAX_REMEMBERED)
            )

    def attach(self, request: Request, msgid: str) -> None:
        """Give ``request`` the files of a message, wherever that was said."""
        self._attach(request, "msgid = ?", msgid)

    def attach_meant(self, request: Request, chat: Chat) -> None:
        """Give it the files of ``chat``, of what that replies to, and of the lines just before."""
        replied_to = chat.tags.get(REPLY) or chat.tags.get("+draft/reply", "")
        self._attach(
            request,
            """msgid = ? OR (msgid = ? AND place IN (?, ?))
               OR (identity = ? AND conversation = ? AND place = ? AND said_at >= ?
                   AND msgid NOT IN (SELECT msgid FROM attached_files))""",
            *(chat.msgid, replied_to, OPEN.key, request.place.key),
            *(chat.identity, _conversation(chat), request.place.key),
            chat.time - JUST_BEFORE_SECONDS,
        )

    def of(self, request: Request) -> list[FileInfo]:
        attached = "msgid IN (SELECT msgid FROM attached_files WHERE request = ?)"
        return self._select(f"msgid = ? OR {attached}", request.msgid, request.msgid)

    def heard_in(self, place: Place, id: str) -> FileInfo | None:
        """The file, if a message that may be repeated in ``place`` has carried it."""
        found = self._select("id = ? AND place IN (?, ?)", id, OPEN.key, place.key)
        return found[0] if found else None

    def remove(self, msgid: str) -> list[str]:
        """Forget a deleted message. Returns the ids of the files that no other one carries."""
        carried = self._select("msgid = ?", msgid)
        self._execute("DELETE FROM files WHERE msgid = ?", (msgid,))
        return [file.id for file in carried if not self._select("id = ?", file.id)]

    def prune(self, cutoff: float) -> None:
        self._execute("DELETE FROM files WHERE heard_at < ?", (cutoff,))
        self._execute("DELETE FROM attached_files WHERE msgid NOT IN (SELECT msgid FROM files)")

    def _attach(self, request: Request, condition: str, *values: object) -> None:
        query = f"INSERT OR IGNORE INTO attached_files SELECT ?, msgid FROM files WHERE {condition}"
        self._execute(query, (request.msgid, *values))

    def _select(self, condition: str, *values: object) -> list[FileInfo]:
        query = f"SELECT id, name, size, type FROM files WHERE {condition} ORDER BY rowid"
        return [FileInfo(*row) for row in self._execute(query, values)]


def _conversation(chat: Chat) -> str:
    return fold(f"{chat.target} {chat.tags.get(THREAD, '')}")
