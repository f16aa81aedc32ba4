"""A TCP relay that can be made to fail as networks do."""

import asyncio
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self._writers = set()
        self._swallowing = set()

    async def start(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def stop(self):
        self._server.close()
        self.cut()

    @property
    def connected(self):
        return bool(self._writers)

    def cut(self):
        """Reset every connection."""
        for writer in list(self._writers):
            writer.transport.abort()

    def swallow(self, upstream=True, downstream=True):
        """Lose, in silence, all that the present connections send from now on."""
        for writer, to_server in self._directions():
            if upstream if to_server else downstream:
                self._swallowing.add(writer)

    def _directions(self):
        for writer in self._writers:
            yield writer, writer.get_extra_info("peername")[1] == self._target_port

    async def _relay(self, client_reader, client_writer):
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._target_port)
        except OSError:
            client_writer.transport.abort()
            return
        await asyncio.gather(self._carry(client_reader, writer), self._carry(reader, client_writer))

    async def _carry(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError):
            while data := await reader.read(65536):
                if writer not in self._swallowing:
                    writer.write(data)
                    await writer.drain()
        writer.close()
        self._writers.discard(writer)
        self._swallowing.discard(writer)
