"""``POST /files``: from a request's body to a stored file."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import collapse_rfc2231_value
from http import HTTPStatus

from culture.protocol.files import FileInfo, new_id, safe_name
from culture.server.files.body import Body
from culture.server.files.logins import Refused
from culture.server.files.sniffing import UNKNOWN
from culture.server.files.storage import FileStorage
from culture.sqlite import StorageFault

MAX_PER_ACCOUNT = 16
MAX_AT_ONCE = 64


class Uploads:
    def __init__(self, storage: FileStorage) -> None:
        self._storage = storage
        self._running: Counter[str] = Counter()

    async def store(self, owner: str, name: str, body: Body) -> FileInfo:
        """Raises `Refused`, `OverLimit`, `StorageFault` or `ConnectionLost`, and keeps nothing."""
        storage, info, size = self._storage, FileInfo(new_id(), name, body.length or 0, UNKNOWN), 0
        with self._counted(owner):
            storage.reserve(info, owner)
            try:
                while piece := await body.read():
                    size += len(piece)
                    if body.length is None:
                        storage.enlarge(info.id, size)
                    await storage.append(info.id, piece)
                return await storage.finish(info.id)
            except Exception:
                with suppress(StorageFault):  # Then it expires as any unposted file does.
                    storage.discard(info.id)
                raise

    @contextmanager
    def _counted(self, owner: str) -> Iterator[None]:
        if self._running[owner] >= MAX_PER_ACCOUNT or self._running.total() >= MAX_AT_ONCE:
            raise Refused(
                HTTPStatus.TOO_MANY_REQUESTS,
                "Too many uploads are under way. Try again when one has ended.",
            )
        self._running[owner] += 1
        try:
            yield
        finally:
            self._running -= Counter([owner])


def name_in(disposition: str) -> str:
    """The file's name, from a Content-Disposition header. ``filename*`` wins over ``filename``."""
    headers = Message()
    headers["Content-Disposition"] = disposition
    try:
        parameters = headers.get_params([], "Content-Disposition")
        names = [value for key, value in parameters if key == "filename"]
        # The parser puts the encoded ones last.
        return safe_name(collapse_rfc2231_value(names[-1]) if names else "")
    except (ValueError, TypeError):  # A character set that is none, or parts out of order.
        return safe_name("")
