"""PONG, and asking whether a client is there."""

import secrets

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime

from culture.protocol.message import Message
from culture.server.core.features import Feature, verb
from culture.server.core.members import Session
from culture.server.core.replies import Reply


class Pings(Feature):
    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._awaited: dict[str, tuple[Session, Deferred[bool]]] = {}

    async def answers(self, session: Session, seconds: float) -> bool:
        """Whether it answers a PING in time. Other lines may have been sent before it died."""
        token = secrets.token_hex(8)
        answer: Deferred[bool] = Deferred()
        self._awaited[token] = session, answer
        deadline = self._clock.callLater(seconds, self._settle, token, False)
        session.link.write(f"PING :{token}\r\n".encode())
        answered = await answer
        if deadline.active():
            deadline.cancel()
        return answered

    @verb("PONG <token>", "Answer a PING.", early=True, pipelined=True)
    def pong(self, message: Message, reply: Reply) -> None:
        for token in message.params:
            self._settle(token, True)

    def ended(self, session: Session, reason: str) -> None:
        for token, (pinged, _) in list(self._awaited.items()):
            if pinged is session:
                # Next turn, when every feature has heard that the session is over.
                self._clock.callLater(0, self._settle, token, False)

    def _settle(self, token: str, answered: bool) -> None:
        if awaited := self._awaited.pop(token, None):
            awaited[1].callback(answered)
