"""Everything under ``/files``, as the FILEHOST draft describes it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectionLost
from twisted.internet.interfaces import IReactorTime
from twisted.logger import Logger
from twisted.web.resource import Resource
from twisted.web.server import NOT_DONE_YET

from culture.protocol.files import FILEHOST_TOKENS, PATH
from culture.server.core.addresses import WebAddresses
from culture.server.core.features import Feature
from culture.server.core.members import Session
from culture.server.core.origins import Origins
from culture.server.files import downloads, long_answers
from culture.server.files.attachments import Attachments
from culture.server.files.body import Body
from culture.server.files.downloads import NO_SUCH_FILE
from culture.server.files.logins import Refused, WebLogins, header
from culture.server.files.long_answers import LongAnswers
from culture.server.files.storage import FileStorage, OverLimit, TooLarge
from culture.server.files.uploads import Uploads, name_in
from culture.server.store.files import StoredFile
from culture.server.store.scopes import ANYONE
from culture.sqlite import StorageFault

# How long a request waits for a file that is still on its way from a linked server.
ARRIVAL_SECONDS = 25

_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}
_METHODS = "OPTIONS, POST, GET, HEAD"
_FOR_OTHER_PAGES = {
    "Access-Control-Allow-Credentials": "true",
    "Access-Control-Allow-Headers": "Authorization, Content-Disposition, Content-Type, Range",
    "Access-Control-Allow-Methods": _METHODS,
    "Access-Control-Expose-Headers": "Location",
}
_NOT_A_FORM = "POST the file itself as the body, as curl's --data-binary does."
_log = Logger()


class FileHostAddress(Feature):
    """Tells each client where to upload."""

    def __init__(self, addresses: WebAddresses) -> None:
        self._addresses = addresses

    def isupport_for(self, session: Session) -> Mapping[str, object]:
        base = self._addresses.for_client(session)
        return dict.fromkeys(FILEHOST_TOKENS, f"{base}{PATH}") if base else {}


class FileResource(Resource):
    isLeaf = True

    def __init__(
        self,
        clock: IReactorTime,
        storage: FileStorage,
        attachments: Attachments,
        answers: LongAnswers,
        logins: WebLogins,
        addresses: WebAddresses,
        origins: Origins,
    ) -> None:
        super().__init__()
        self._clock = clock
        self._storage = storage
        self._attachments = attachments
        self._answers = answers
        self._logins = logins
        self._addresses = addresses
        self._origins = origins
        self._uploads = Uploads(storage)

    def receive(self, request: Any, length: int | None) -> Body:
        """Take over a POST whose headers are in. It is never rendered."""
        self._set_headers(request)
        body = Body(self._clock, request, length)
        uploading = Deferred.fromCoroutine(self._upload(request, body))
        uploading.addErrback(_upload_failed, body)
        return body

    def render(self, request: Any) -> Any:
        self._set_headers(request)
        return super().render(request)

    def render_OPTIONS(self, request: Any) -> bytes:
        request.setResponseCode(HTTPStatus.NO_CONTENT)
        request.setHeader("Allow", _METHODS)
        request.setHeader("Accept-Post", "*/*")
        return b""

    def render_PUT(self, request: Any) -> bytes:
        request.setResponseCode(HTTPStatus.METHOD_NOT_ALLOWED)
        request.setHeader("Allow", _METHODS)
        return _explain(request, Refused(HTTPStatus.METHOD_NOT_ALLOWED, _NOT_A_FORM))

    def render_GET(self, request: Any) -> int:
        Deferred.fromCoroutine(self._download(request)).addErrback(request.processingFailed)
        return NOT_DONE_YET

    async def _upload(self, request: Any, body: Body) -> None:
        try:
            with _as_refusals():
                # A browser that knows the password would send it for any page.
                if not self._is_from_allowed_page(request):
                    raise Refused(HTTPStatus.FORBIDDEN, "Add this page to server.allowed_origins.")
                account = await self._logins.account(request)
                if header(request, b"Content-Type").lower().startswith("multipart/form-data"):
                    raise Refused(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _NOT_A_FORM)
                name = name_in(header(request, b"Content-Disposition"))
                info = await self._uploads.store(account.identity, name, body)
        except Refused as refusal:
            body.answer(refusal.code, _explain(request, refusal))
        except ConnectionLost:
            pass
        else:
            request.setHeader("Location", self._addresses.public + info.path)
            request.setHeader("Content-Type", "application/json")
            body.answer(HTTPStatus.CREATED, json.dumps(asdict(info)).encode() + b"\n")

    async def _download(self, request: Any) -> None:
        gone: list[object] = []
        request.notifyFinish().addErrback(gone.append)
        id = request.postpath[0].decode(errors="replace") if request.postpath else ""
        try:
            with _as_refusals():
                found = await self._whole(request, id)
            if gone:
                return
            if isinstance(found, str):
                downloads.send_text(request, id, long_answers.NAME, found)
            else:
                await downloads.send(request, found.info, self._storage)
        except Refused as refusal:
            if not gone:
                request.setResponseCode(refusal.code)
                request.write(_explain(request, refusal))
                request.finish()

    async def _whole(self, request: Any, id: str) -> StoredFile | str:
        """The file, or the text of a long answer."""
        reader = ANYONE
        if self._readable(reader, id) is None:  # Unknown and forbidden look alike.
            reader = (await self._logins.account(request)).identity
        if self._readable(reader, id) is not None:
            await self._storage.arrival(id, ARRIVAL_SECONDS)
        if (file := self._readable(reader, id)) is None:
            raise Refused(HTTPStatus.NOT_FOUND, NO_SUCH_FILE)
        if isinstance(file, StoredFile) and not file.whole:
            request.setHeader("Retry-After", "5")
            why = "The file is still on its way from a linked server. Try again later."
            raise Refused(HTTPStatus.SERVICE_UNAVAILABLE, why)
        return file

    def _readable(self, reader: str, id: str) -> StoredFile | str | None:
        if (file := self._storage.find(id)) is None:
            return self._answers.text_for(reader, id)
        return file if self._attachments.may_read(reader, file) else None

    def _is_from_allowed_page(self, request: Any) -> bool:
        return self._origins.allow(header(request, b"Origin") or None, header(request, b"Host"))

    def _set_headers(self, request: Any) -> None:
        headers, origin = _HEADERS, header(request, b"Origin")
        if origin and self._is_from_allowed_page(request):
            headers = {**headers, **_FOR_OTHER_PAGES, "Access-Control-Allow-Origin": origin}
        for name, value in headers.items():
            request.setHeader(name, value)


@contextmanager
def _as_refusals() -> Iterator[None]:
    try:
        yield
    except TooLarge as error:
        raise Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from None
    except OverLimit as error:
        raise Refused(HTTPStatus.INSUFFICIENT_STORAGE, str(error)) from None
    except StorageFault as fault:
        _log.warn("Cannot store or read a file: {fault}", fault=fault)
        raise Refused(
            HTTPStatus.SERVICE_UNAVAILABLE, f"Not done; try again later: {fault}."
        ) from None


def _explain(request: Any, refusal: Refused) -> bytes:
    request.setHeader("Content-Type", "text/plain; charset=utf-8")
    return f"{refusal}\n".encode()


def _upload_failed(failure: Any, body: Body) -> None:
    _log.failure("While storing an upload", failure)
    body.answer(
        HTTPStatus.INTERNAL_SERVER_ERROR, b"The upload failed. The server's log says why.\n"
    )
