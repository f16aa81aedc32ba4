"""
How two servers prove to each other that they hold the same secret, without sending it.

The dialler proves itself first, so that a stranger who dials gets nothing to make guesses against.
"""

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

from twisted.internet.error import ConnectionClosed
from twisted.internet.interfaces import IProtocol, IReactorTime
from twisted.internet.protocol import Protocol, connectionDone
from twisted.python.failure import Failure

from culture.net.failures import explain
from culture.protocol.message import MalformedLine, Message
from culture.protocol.names import fold
from culture.server.core.secrets import same_secret

VERB = "SERVER"
VERSION = "1"
_MAX_BYTES = 4096


@dataclass(frozen=True)
class Transcript:
    """What both ends of a handshake must have seen alike."""

    dialler: str
    listener: str
    dialler_run: str
    dialler_nonce: str
    listener_run: str = ""
    listener_nonce: str = ""

    def proof(self, secret: str, role: str) -> str:
        said = " ".join(("culture-link", VERSION, role, *map(fold, vars(self).values())))
        return hmac.new(secret.encode(), said.encode(), "sha256").hexdigest()


def nonce() -> str:
    return secrets.token_hex(16)


class Caller(Protocol):
    """The dialler's side. Exactly one of ``proven`` and ``failed`` is called."""

    def __init__(
        self,
        clock: IReactorTime,
        patience: float,
        opening: Transcript,
        secret: str,
        proven: Callable[[str], IProtocol],
        failed: Callable[[str], None],
    ) -> None:
        """``proven`` is given the peer's run, and returns the protocol that is to take over."""
        self._clock = clock
        self._patience = patience
        self._transcript = opening
        self._secret = secret
        self._proven = proven
        self._failed = failed
        self._buffer = b""
        self._why: str | None = None
        self._successor: IProtocol | None = None

    def connectionMade(self) -> None:
        self._deadline = self._clock.callLater(self._patience, self.hang_up, "it did not answer")
        said = self._transcript
        self._say(
            "HELLO", VERSION, said.dialler, said.listener, said.dialler_run, said.dialler_nonce
        )

    def dataReceived(self, data: bytes) -> None:
        if self._successor is None:
            self._buffer += data
            while b"\n" in self._buffer and self._successor is None and self._why is None:
                line, _, self._buffer = self._buffer.partition(b"\n")
                self._read(line.decode(errors="replace").rstrip("\r"))
            data = self._buffer
        if self._successor is not None:
            self._successor.dataReceived(data)
        elif len(data) > _MAX_BYTES:
            self.hang_up("it is not a Culture server")

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self._successor is not None:
            self._successor.connectionLost(reason)
            return
        if self._deadline.active():
            self._deadline.cancel()
        lost = "it hung up; is that its port, and is TLS on at both ends or neither?"
        plain = reason.check(ConnectionClosed)
        self._failed(self._why or (lost if plain else explain(reason)))

    def hang_up(self, why: str) -> None:
        if self._why is None:
            self._why = why
            self.transport.abortConnection()  # type: ignore[union-attr]

    def _read(self, line: str) -> None:
        try:
            message = Message.parse(line)
        except MalformedLine:
            message = Message("*")
        challenged = bool(self._transcript.listener_nonce)
        match message.command, message.params:
            case "SERVER", ("CHALLENGE", run, challenge) if challenge and not challenged:
                said = replace(self._transcript, listener_run=run, listener_nonce=challenge)
                self._transcript = said
                self._say("PROOF", said.proof(self._secret, "dialler"))
            case "SERVER", ("WELCOME", proof) if challenged:
                self._welcomed(proof)
            case "ERROR", (why,):
                self.hang_up(f"it said: {why if why.isprintable() else repr(why)}")
            case _:
                self.hang_up("it is not a Culture server")

    def _welcomed(self, proof: str) -> None:
        if not same_secret(proof, self._transcript.proof(self._secret, "listener")):
            self.hang_up("it does not know the secret")
            return
        assert self.transport is not None
        self._deadline.cancel()
        self._successor = self._proven(self._transcript.listener_run)
        self._successor.makeConnection(self.transport)

    def _say(self, *words: str) -> None:
        assert self.transport is not None
        self.transport.write(Message(VERB, words).encode() + b"\r\n")
