"""One connection to NATS. It runs on an asyncio loop, and ends at the first fault."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from culture.config.mesh import Nats
from culture.net.system_roots import system_roots
from culture.protocol.names import fold
from culture.server.federation.wire.frames import MAX_FRAME_BYTES, MAX_PEERS

PART = "Culture-Part"
_PART_BYTES = 256 * 1024
_KEPT_SECONDS = 7 * 86400
_KEPT_BYTES = 256 * 2**20
_SIZE_REQUIRED = 10113  # The code of an error of JetStream.
_UNACKNOWLEDGED = 32


class NameTaken(Exception):
    def __str__(self) -> str:
        return f"another server is named {self.args[0]}; give each its own name"


class NatsSession:
    def __init__(
        self,
        config: Nats,
        password: str | None,
        name: str,
        heartbeat: float,
        deliver: Callable[[str, str, bytes], Awaitable[None]],
    ) -> None:
        """``deliver`` is given a subject's kind, the server that it is from, and the payload."""
        self._config = config
        self._password = password
        self._name = name
        self._heartbeat = heartbeat
        self._timeout = min(max(heartbeat, 2), 10)
        self._deliver = deliver
        self._partial: dict[str, list[bytes]] = {}

    async def run(self, url: str, ready: Callable[[], None]) -> None:
        """Raises what ended it."""
        self._client = Client()
        self._fault: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._jetstream = self._client.jetstream(timeout=self._timeout)
        try:
            await self._connect(url)
            await self._claim_name()
            await self._subscribe()
            ready()
            while not self._fault.done():
                await self._client.publish(self._subject("hello"), self._name.encode())
                await asyncio.wait([self._fault], timeout=self._heartbeat)
                # It also shows that the connection is alive.
                await self._jetstream.consumer_info(self._config.stream, fold(self._name))
            raise self._fault.result()
        except Exception as error:
            # A refusal by the server shows to the call that caused it only as a time-out.
            raise (self._fault.result() if self._fault.done() else error) from None
        finally:
            with suppress(Exception):
                await asyncio.wait_for(self._client.close(), 1)

    @property
    def max_payload(self) -> int:
        return self._client.max_payload

    async def store(self, peer: str, frame: bytes) -> bool:
        """Whether JetStream has it. A message has a limit, so a large frame goes in parts."""
        size = min(_PART_BYTES, self.max_payload // 2)
        starts = range(0, len(frame), size)
        try:
            for number, start in enumerate(starts, 1):
                part, headers = frame[start : start + size], {PART: f"{number}/{len(starts)}"}
                await self._jetstream.publish(self._subject("log", peer), part, headers=headers)
        except Exception as error:
            await self._failed(error)
            return False
        return True

    async def signal(self, peer: str, frame: bytes) -> None:
        with suppress(Exception):  # `run` notices a connection that has failed.
            await self._client.publish(self._subject("live", peer), frame)

    async def flush(self) -> None:
        with suppress(Exception):
            await self._client.flush(1)

    def _subject(self, kind: str, *peer: str) -> str:
        return ".".join((self._config.stream, kind, *map(fold, (self._name, *peer))))

    async def _failed(self, error: Exception) -> None:
        if not self._fault.done():
            self._fault.set_result(error)

    async def _dropped(self) -> None:
        await self._failed(ConnectionError("the connection was lost"))

    async def _connect(self, url: str) -> None:
        config = self._config
        options: dict[str, Any] = {"user": config.user}
        options["password" if config.user else "token"] = self._password
        if config.credentials_file is not None:
            options["user_credentials"] = str(config.credentials_file)
        if url.startswith("tls:"):
            roots = None if config.ca_file else system_roots()
            options["tls"] = ssl.create_default_context(cafile=config.ca_file, cadata=roots)
            if config.certificate is not None:
                options["tls"].load_cert_chain(config.certificate, config.key)
        await self._client.connect(
            url,
            name=f"culture {self._name}",
            allow_reconnect=False,
            max_reconnect_attempts=1,  # These two also govern the first attempt.
            reconnect_time_wait=0,
            connect_timeout=round(self._timeout),
            no_echo=True,
            inbox_prefix=self._subject("inbox"),
            error_cb=self._failed,
            disconnected_cb=self._dropped,
            **options,
        )

    async def _claim_name(self) -> None:
        async def answer(message: Msg) -> None:
            if message.reply.startswith(self._subject("inbox")):
                await self._client.publish(message.reply, b"taken")

        with suppress(NoRespondersError, TimeoutError):
            await self._client.request(self._subject("claim"), timeout=self._timeout / 2)
            raise NameTaken(self._name)
        await self._client.subscribe(self._subject("claim"), cb=answer)

    async def _subscribe(self) -> None:
        stream, name, jetstream = self._config.stream, fold(self._name), self._jetstream
        try:
            await jetstream.stream_info(stream)
        except NotFoundError:
            await self._create_stream()
        for subject in (self._subject("deliver"), f"{stream}.live.*.{name}", f"{stream}.hello.*"):
            await self._client.subscribe(subject, cb=self._received)
        try:
            await jetstream.consumer_info(stream, name)
        except NotFoundError:
            consumer = api.ConsumerConfig(
                name=name,
                durable_name=name,
                filter_subject=f"{stream}.log.*.{name}",
                deliver_subject=self._subject("deliver"),
                ack_wait=self._timeout,
                max_ack_pending=_UNACKNOWLEDGED,
            )
            await jetstream.add_consumer(stream, consumer)

    async def _create_stream(self) -> None:
        stream = api.StreamConfig(
            name=self._config.stream,
            subjects=[f"{self._config.stream}.log.*.*"],
            retention=api.RetentionPolicy.WORK_QUEUE,
            max_age=_KEPT_SECONDS,
            num_replicas=self._config.replicas,
        )
        try:
            await self._jetstream.add_stream(stream)
        except APIError as error:
            if error.err_code != _SIZE_REQUIRED:
                raise
            # Only where it is required, since NATS reserves that much of the account's storage.
            await self._jetstream.add_stream(stream, max_bytes=_KEPT_BYTES)

    async def _received(self, message: Msg) -> None:
        """The subject is the one that it was published on, which NATS's permissions can guard."""
        match message.subject.split("."):
            case [_, "hello", sender] if sender == fold(self._name):
                # Two claimed it at once. This one steps back, and claims it again later.
                await self._failed(NameTaken(self._name))
            case [_, "hello", sender]:
                await self._deliver("hello", sender, message.data)
            case [_, "live", sender, _]:
                await self._deliver("live", sender, message.data)
            case [_, "log", sender, to] if to == fold(self._name):
                if (frame := self._assemble(sender, message)) is not None:
                    await self._deliver("log", sender, frame)
                await message.ack()

    def _assemble(self, sender: str, message: Msg) -> bytes | None:
        """A frame with a part missing is dropped, and the core asks for it again."""
        number, _, total = (message.headers or {}).get(PART, "1/1").partition("/")
        parts = self._partial.pop(sender, [])
        parts = [message.data] if number == "1" else [*parts, message.data]
        if number != str(len(parts)):
            return None
        if number == total:
            return b"".join(parts)
        if sum(map(len, parts)) < MAX_FRAME_BYTES and len(self._partial) < MAX_PEERS:
            self._partial[sender] = parts
        return None
