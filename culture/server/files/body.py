"""A request's body, read while it arrives."""

from http import HTTPStatus
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectionLost
from twisted.internet.interfaces import IDelayedCall, IReactorTime

# With this much waiting, the socket is not read.
BUFFER_BYTES = 256 * 1024
LINGER_SECONDS = 10


class Body:
    def __init__(self, clock: IReactorTime, request: Any, length: int | None) -> None:
        """Make it when the headers are in. ``length`` is None if the body comes in chunks."""
        self.length = length
        self._clock = clock
        self._request = request
        self._buffer = bytearray()
        self._reader: Deferred[None] | None = None
        self._lingering: IDelayedCall | None = None
        self._ended = self._lost = False
        # Twisted would tell the client to go on at once, before anything has been checked.
        self._expects = (request.getHeader(b"Expect") or b"").lower() == b"100-continue"
        request.requestHeaders.removeHeader("Expect")
        request.notifyFinish().addErrback(self._lose)

    def received(self, data: bytes) -> None:
        if self._lingering is None:
            self._buffer += data
            if len(self._buffer) >= BUFFER_BYTES:
                self._request.transport.pauseProducing()
                self._wake()

    def ended(self) -> None:
        self._ended = True
        if self._lingering is not None:
            self._hang_up()
        self._wake()

    async def read(self) -> bytes:
        """The next piece, or nothing at the end. Raises `ConnectionLost`."""
        if self._expects and not self._ended:
            self._expects = False
            self._request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if len(self._buffer) < BUFFER_BYTES and not (self._ended or self._lost):
            self._reader = Deferred()
            await self._reader
        if self._lost:
            raise ConnectionLost
        data, self._buffer = bytes(self._buffer), bytearray()
        self._request.transport.resumeProducing()
        return data

    def answer(self, code: int, content: bytes) -> None:
        """Send the response, with the request's response headers, and hang up."""
        if self._lost:
            return
        # `Request.write` cannot be used until the whole body is in.
        headers, phrase = self._request.responseHeaders, HTTPStatus(code).phrase.encode()
        headers.setRawHeaders("Content-Length", [str(len(content))])
        headers.setRawHeaders("Connection", ["close"])
        # Twisted's own `finish` cannot answer before the body has ended.
        self._request.channel.writeHeaders(b"HTTP/1.1", b"%d" % code, phrase, headers)
        self._request.channel.write(content)
        # To close with bytes unread resets the connection, and the client might lose the answer.
        self._buffer.clear()
        self._lingering = self._clock.callLater(LINGER_SECONDS, self._hang_up)
        self._request.transport.resumeProducing()
        if self._ended:
            self._hang_up()

    def _hang_up(self) -> None:
        self._request.channel.loseConnection()

    def _lose(self, reason: object) -> None:
        self._lost = True
        if self._lingering is not None and self._lingering.active():
            self._lingering.cancel()
        self._wake()

    def _wake(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            reader.callback(None)
