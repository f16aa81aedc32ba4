"""Uploading to the server's file host, and fetching from it."""

import json
import os
import re
import stat
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from secrets import token_hex
from typing import Any, BinaryIO
from urllib.parse import quote, urlsplit

from twisted.internet.defer import Deferred

from culture.client.errors import Disconnected, Refused
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.config.connection import Connect
from culture.net.endpoints import host_endpoint, is_loopback
from culture.net.interfaces import IReactor
from culture.protocol.files import FILEHOST_TOKENS, ID, LINK, FileInfo, safe_name

# The most that is read of an answer that is not a file.
MAX_ANSWER_BYTES = 4096
_PORTS = {"http": 80, "https": 443}
_LOOPBACK = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])[:/]")


class FileHost:
    """The one address that files go to and come from. A link's own host is never dialled.

    Each method fails with `Refused`, or with `Disconnected` if another try may help. The code of
    a refusal is the HTTP status, or ``FILE`` for a fault of a file on this machine. Each can be
    cancelled.
    """

    def __init__(self, reactor: IReactor, url: str, login: Login, connect: Connect) -> None:
        self._reactor = reactor
        self._url = url.rstrip("/")
        self._login = login
        self._connect = connect

    @classmethod
    def of(cls, reactor: IReactor, client: CultureClient, connect: Connect) -> "FileHost":
        """The one that ``client``'s server names. It outlives the client. Raises `Refused`."""
        url = next(filter(None, map(client.isupport_tokens.get, FILEHOST_TOKENS)), None)
        if url is None:
            raise Refused(
                "NO_FILEHOST",
                "the server offers this connection no files: it needs its HTTP listener, "
                "and from another machine TLS",
            )
        # From afar, the server's loopback address would lead to some other program on this machine.
        peer = getattr(client.transport and client.transport.getPeer(), "host", None)
        if _LOOPBACK.match(url) and peer and not is_loopback(peer):
            raise Refused(
                "NO_FILEHOST",
                f"the server has files only on its own machine, at {url}: give it a certificate "
                "with `culture tls`, and set connect.tls here",
            )
        return cls(reactor, url, client.login, connect)

    def upload(self, path: Path, name: str | None = None) -> Deferred[tuple[FileInfo, str]]:
        """Fires once the file is stored, with the link that carries it in a message."""
        return Deferred.fromCoroutine(self._upload(path, safe_name(name or path.name)))

    async def links_to(self, paths: Sequence[Path]) -> list[str]:
        """Upload them, one after another."""
        links = []
        for path in paths:
            try:
                links.append((await self.upload(path))[1])
            except Refused as refusal:
                raise Refused(refusal.code, f"{path.name} was not sent: {refusal}") from None
        return links

    def describe(self, id: str) -> Deferred[FileInfo]:
        """What the server knows of a file, for when no message's tag says it."""
        return Deferred.fromCoroutine(self._describe(id))

    def download(self, file: FileInfo | str, destination: Path) -> Deferred[FileInfo]:
        """Write it, whole or not at all, in place of whatever is at ``destination``."""
        return Deferred.fromCoroutine(self._download(file, destination))

    async def _upload(self, path: Path, name: str) -> tuple[FileInfo, str]:
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        }
        body = bytearray()
        with open_to_send(path) as source:
            size = os.fstat(source.fileno()).st_size
            response = await self._ask("POST", "", headers, _keeper(body), (source, size))
        try:
            info = FileInfo.from_json(json.loads(body))
        except (ValueError, RecursionError):
            info = None
        link = LINK.match(_header(response, "location"))
        if info is None or link is None or link["id"] != info.id:
            raise Refused("NOT_A_FILEHOST", f"{self._url} does not answer as Culture does")
        return info, link["base"] + info.path

    async def _describe(self, id: str) -> FileInfo:
        return _described(id, await self._ask("HEAD", _path_of(id), {}, _keeper(bytearray())))

    async def _download(self, file: FileInfo | str, destination: Path) -> FileInfo:
        info = file if isinstance(file, FileInfo) else await self._describe(file)
        partial = destination.parent / f".{token_hex(8)}.part"

        def write(data: bytes) -> None:
            if sink.tell() + len(data) > info.size:
                raise Refused("SIZE", f"the server sent more than the {info.size} bytes expected")
            sink.write(data)

        try:
            with partial.open("xb") as sink:
                try:
                    await self._ask("GET", _path_of(info.id), {}, write)
                    if sink.tell() < info.size:
                        raise Refused("SIZE", f"the server sent only a part of {info.name}")
                    sink.flush()
                    partial.replace(destination)
                finally:
                    partial.unlink(missing_ok=True)
        except OSError as error:
            raise Refused("FILE", f"cannot write {destination}: {error.strerror}") from None
        return info

    async def _ask(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        write: Callable[[bytes], None],
        source: tuple[BinaryIO, int] | None = None,
    ) -> Any:
        """The response, after its body has gone to ``write``."""
        # Here, so that a daemon which moves no file does not hold an HTTP client in memory.
        from culture.net.exchange import Broken, Exchange

        responses: list[Any] = []
        refusal = bytearray()

        def answered(response: Any) -> Callable[[bytes], None]:
            responses.append(response)
            return write if response.code in (200, 201) else _keeper(refusal)

        if self._login.password is not None:
            secret = b64encode(f"{self._login.nick}:{self._login.password}".encode()).decode()
            headers = {**headers, "Authorization": f"Basic {secret}"}
        exchange = Exchange(self._reactor, self._endpoint())
        try:
            await exchange.run(method, self._url + path, headers, answered, source)
        except Broken as error:
            if not refusal:
                raise Disconnected(f"the file host {self._url} failed: {error}") from None
        [response] = responses
        if response.code not in (200, 201):
            raise Refused(str(response.code), _reason(response, refusal))
        return response

    def _endpoint(self) -> Any:
        try:
            parts = urlsplit(self._url)
            host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            host = None
        if not host or parts.scheme not in _PORTS or not _is_plain(self._url):
            raise Refused("NO_FILEHOST", f"the server's file host is no address: {self._url!r}")
        tls = parts.scheme == "https"
        if self._connect.tls and not (tls or _LOOPBACK.match(self._url)):
            raise Refused("NO_FILEHOST", f"will not use {self._url} in clear: connect.tls is set")
        secret = self._login.password is not None
        return host_endpoint(self._reactor, host, port, replace(self._connect, tls=tls), secret)


def with_links(text: str, links: Sequence[str]) -> str:
    """After many lines they have their own, so that they do not spoil the end of some code."""
    return ("\n" if "\n" in text else " ").join(filter(None, [text, *links]))


def open_to_send(path: Path) -> BinaryIO:
    """Raises `Refused` for all but a regular file, since a pipe or a device has no size."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise Refused("FILE", f"{path} is not a regular file; pack a folder into an archive")
        return path.open("rb")
    except OSError as error:
        raise Refused("FILE", f"cannot read {path}: {error.strerror}") from None


def _is_plain(url: str) -> bool:
    return url.isascii() and url.isprintable() and " " not in url


def _path_of(id: str) -> str:
    if not ID.fullmatch(id):
        raise Refused("404", f"{id!r} is not the id of a file")
    return f"/{id}"


def _keeper(kept: bytearray) -> Callable[[bytes], None]:
    def keep(data: bytes) -> None:
        if len(kept) >= MAX_ANSWER_BYTES:
            raise Refused("NOT_A_FILEHOST", "the file host's answer is too long to be Culture's")
        kept.extend(data[:MAX_ANSWER_BYTES])

    return keep


def _header(response: Any, name: str) -> str:
    return str(response.headers.getRawHeaders(name.encode(), [b""])[0].decode(errors="replace"))


def _described(id: str, response: Any) -> FileInfo:
    from email.message import EmailMessage

    parsed = EmailMessage()
    parsed["Content-Disposition"] = _last_name(_header(response, "content-disposition"))
    size = _header(response, "content-length")
    info = FileInfo.from_json(
        {
            "id": id,
            "name": parsed.get_filename(""),
            "size": int(size) if size.isdecimal() and len(size) < 20 else None,
            "type": _header(response, "content-type").partition(";")[0].strip().lower(),
        }
    )
    if info is None:
        raise Refused("NOT_A_FILEHOST", "the file host does not say what the file is")
    return info


def _last_name(disposition: str) -> str:
    """The header with only its exact name, if it also has a plain one for old browsers."""
    _, found, exact = disposition.rpartition("filename*=")
    return f"attachment; {found}{exact}" if found else disposition


def _reason(response: Any, body: bytearray) -> str:
    if body and _header(response, "content-type").startswith("text/plain"):
        return " ".join(body.decode(errors="replace").split())
    if response.code == 404:
        return (
            "there is no such file here, or you may not read it; if it is from a linked server "
            "and past this one's limits, open its link"
        )
    if response.code == 410:
        return "the file is missing from the server's data directory"
    if 300 <= response.code < 400:
        return f"the file host answered HTTP {response.code}: redirects are not followed"
    return f"the file host answered HTTP {response.code}"
