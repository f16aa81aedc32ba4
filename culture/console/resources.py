"""The page at ``/``, and under ``/_console`` its files and the rendering of its messages."""

import json
import re
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

from twisted.internet.defer import Deferred
from twisted.web import http
from twisted.web.resource import Resource
from twisted.web.server import NOT_DONE_YET, Request

from culture.console.renderer import Renderer

MAX_TEXTS = 100
MAX_RENDERINGS = 16
PAGE = Path(__file__).with_name("page")

_ASSET = re.compile(rb"/_console/((?:[a-z]{1,20}/)?[a-z]{1,20}\.(?:js|css|svg|png|json))")
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".json": "application/manifest+json",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; manifest-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser may also withhold the Origin of the page's own requests.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Origins(Protocol):
    def is_own(self, host: str) -> bool: ...

    def allow(self, origin: str | None, host: str) -> bool: ...


class Console(Resource):
    isLeaf = True

    def __init__(
        self,
        origins: Origins,
        is_logged_in: Callable[[str, str], bool],
        renderer: Renderer,
        refusal_of_secrets: Callable[[Request], str | None],
    ) -> None:
        """``is_logged_in`` takes an account and a token."""
        super().__init__()
        self._origins = origins
        self._is_logged_in = is_logged_in
        self._renderer = renderer
        self._refusal_of_secrets = refusal_of_secrets
        self._renderings = 0

    def mount(self, root: Resource) -> None:
        for name in (b"", b"_console"):
            root.putChild(name, self)

    def render(self, request: Request) -> Any:
        for name, value in _HEADERS.items():
            request.setHeader(name, value)
        host = _header(request, b"host")
        origin = _header(request, b"origin") or None
        if not (self._origins.is_own(host) and self._origins.allow(origin, host)):
            return _refuse(request, http.FORBIDDEN, "Add this page to server.allowed_origins.")
        return super().render(request)

    def render_GET(self, request: Request) -> bytes:
        path = _file(request.path)
        if path is None or not path.is_file():
            return _refuse(request, http.NOT_FOUND, "There is no such file.")
        content = path.read_bytes()
        request.setHeader("Content-Type", _TYPES[path.suffix])
        unchanged = request.setETag(f'"{sha256(content).hexdigest()[:20]}"'.encode())
        return b"" if unchanged else content

    def render_POST(self, request: Request) -> bytes | int:
        if request.path != b"/_console/render":
            return _refuse(request, http.NOT_FOUND, "There is nothing to post to here.")
        if why := self._refusal_of_secrets(request):
            return _refuse(request, http.FORBIDDEN, f"{why}.")
        account, _, token = _header(request, b"x-culture-login").partition(" ")
        if not self._is_logged_in(account, token):
            return _refuse(request, http.FORBIDDEN, "Log in first.")
        if self._renderings >= MAX_RENDERINGS:
            return _refuse(request, http.SERVICE_UNAVAILABLE, "Too much is being rendered.")
        texts = _texts(request)
        if texts is None:
            return _refuse(request, http.BAD_REQUEST, f"Send a list of up to {MAX_TEXTS} strings.")
        Deferred.fromCoroutine(self._answer(request, texts)).addErrback(request.processingFailed)
        return NOT_DONE_YET

    async def _answer(self, request: Request, texts: list[str]) -> None:
        gone: list[object] = []
        request.notifyFinish().addErrback(gone.append)
        self._renderings += 1
        try:
            trees = [await self._renderer.render(text) for text in texts if not gone]
        finally:
            self._renderings -= 1
        if not gone:
            request.setHeader("Content-Type", "application/json")
            request.write(b"[" + b",".join(trees) + b"]")
            request.finish()


def _file(address: bytes) -> Path | None:
    if address == b"/":
        return PAGE / "index.html"
    asset = _ASSET.fullmatch(address)
    return PAGE / asset[1].decode() if asset else None


def _header(request: Request, name: bytes) -> str:
    return (request.getHeader(name) or b"").decode(errors="replace")


def _texts(request: Request) -> list[str] | None:
    assert request.content is not None
    try:
        texts = json.load(request.content)
    except (ValueError, RecursionError):
        return None
    fits = isinstance(texts, list) and len(texts) <= MAX_TEXTS
    return texts if fits and all(isinstance(text, str) for text in texts) else None


def _refuse(request: Request, code: int, why: str) -> bytes:
    request.setResponseCode(code)
    request.setHeader("Content-Type", "text/plain; charset=utf-8")
    return f"{why}\n".encode()
