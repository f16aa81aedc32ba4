"""``GET /files/<id>``: a stored file as a response that no browser will run."""

import re
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IPushProducer
from zope.interface import implementer

from culture.protocol.files import FileInfo
from culture.server.files.logins import Refused, header
from culture.server.files.sniffing import TEXT
from culture.server.files.storage import FileStorage
from culture.sqlite import StorageFault

NO_SUCH_FILE = "There is no such file, or you may not read it."

_PIECE_BYTES = 256 * 1024
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


@implementer(IPushProducer)
class _Flow:
    """Whether the client is keeping up."""

    def __init__(self) -> None:
        self.stopped = False
        self.paused: Deferred[None] | None = None

    def pauseProducing(self) -> None:
        self.paused = self.paused or Deferred()

    def resumeProducing(self) -> None:
        paused, self.paused = self.paused, None
        if paused is not None:
            paused.callback(None)

    def stopProducing(self) -> None:
        self.stopped = True
        self.resumeProducing()


async def send(request: Any, info: FileInfo, storage: FileStorage) -> None:
    """Answer the request. Raises `Refused` only before anything is sent."""
    if storage.received(info.id) != info.size:
        raise Refused(HTTPStatus.GONE, "The file is missing from the server's data directory.")
    wanted = _describe(request, info)
    flow = _Flow()
    request.notifyFinish().addErrback(lambda _: flow.stopProducing())
    request.registerProducer(flow, True)
    for offset in () if request.method == b"HEAD" else wanted[::_PIECE_BYTES]:
        try:
            piece = await storage.read(info.id, offset, min(_PIECE_BYTES, wanted.stop - offset))
        except StorageFault:  # It was removed meanwhile, and the client must not think it whole.
            request.transport.abortConnection()
            return
        if not flow.stopped:
            request.write(piece)
        if flow.paused is not None:
            await flow.paused
        if flow.stopped:
            return
    request.unregisterProducer()
    request.finish()


def send_text(request: Any, id: str, name: str, text: str) -> None:
    """Like `send`, for what is in memory."""
    content = text.encode()
    wanted = _describe(request, FileInfo(id, name, len(content), TEXT))
    request.write(content[wanted.start : wanted.stop])
    request.finish()


def _describe(request: Any, info: FileInfo) -> range:
    """Set the status and the headers. Returns the bytes to send."""
    wanted = _wanted(request, info.size)
    if wanted is None:
        wanted = range(info.size)
    else:
        request.setResponseCode(HTTPStatus.PARTIAL_CONTENT)
        request.setHeader("Content-Range", f"bytes {wanted[0]}-{wanted[-1]}/{info.size}")
    shown = "inline" if info.is_image or info.type == TEXT else "attachment"
    request.setHeader("Content-Disposition", f"{shown}; filename*=UTF-8''{quote(info.name, '')}")
    request.setHeader("Content-Type", f"{TEXT}; charset=utf-8" if info.type == TEXT else info.type)
    request.setHeader("Content-Length", str(len(wanted)))
    request.setHeader("Accept-Ranges", "bytes")
    return wanted


def _wanted(request: Any, size: int) -> range | None:
    """None for all of it, which HTTP allows as the answer to several ranges or a malformed one."""
    asked = _RANGE.fullmatch(header(request, b"Range"))
    if asked is None or not any(asked.groups()):
        return None
    first, last = asked.groups()
    if first:
        wanted = range(size)[int(first) : int(last) + 1 if last else None]
    else:
        wanted = range(max(0, size - int(last)), size)
    if not wanted:
        request.setHeader("Content-Range", f"bytes */{size}")
        raise Refused(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, f"The file has {size} bytes.")
    return wanted
