"""Twisted shows a resource a request only once it has all of the body. An upload cannot wait."""

from typing import Any

from twisted.web.server import Request

from culture.protocol.files import PATH
from culture.server.files.body import Body
from culture.server.files.resource import FileResource


class StreamingRequest(Request):
    """
    The file host gets an upload as soon as its headers are in.

    Twisted calls these three methods "not intended for users", but has no other way to stream a
    body. Without them, anyone could fill the disk before a login or a quota is checked. In
    tests/server/files/test_http.py, see `test_bytes_reach_the_disk_before_the_body_ends` and
    `test_a_client_is_told_to_go_on_only_after_the_checks`.
    """

    channel: Any
    _body: Body | None = None

    def gotLength(self, length: int | None) -> None:
        # Twisted has no public way to learn these two before the body has come.
        method, path = self.channel._command, self.channel._path.partition(b"?")[0]
        if method == b"POST" and path.rstrip(b"/") == PATH.encode():
            host = self.channel.site.resource.getStaticEntity(PATH[1:].encode())
            if isinstance(host, FileResource):
                self._body = host.receive(self, length)
                return
        super().gotLength(length)

    def handleContentChunk(self, data: bytes) -> None:
        if self._body is None:
            super().handleContentChunk(data)
        else:
            self._body.received(data)

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self._body is None:
            super().requestReceived(command, path, version)
        else:
            self._body.ended()
