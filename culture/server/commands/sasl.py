"""AUTHENTICATE: PLAIN, SCRAM-SHA-256, and a token."""

import hashlib
import secrets
from base64 import b64decode
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from types import MappingProxyType

from scramp import ScramException

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.sasl import SASL_CHUNK, authenticate_lines
from culture.server.commands.arrivals import Arrivals
from culture.server.core.callers import IN_CLEAR
from culture.server.core.features import Feature, verb
from culture.server.core.identities import Account
from culture.server.core.members import Session
from culture.server.core.replies import Refusal, Reply
from culture.server.store.logins import LoginFailed, Logins
from culture.server.store.passwords import ITERATIONS, SCRAM, Verifier
from culture.server.store.tokens import Tokens

_TOKEN = "X-CULTURE-TOKEN"
MECHANISMS = f"PLAIN,SCRAM-SHA-256,{_TOKEN}"
_MAX_ENCODED = 4 * SASL_CHUNK

# Yields each challenge and is sent its answer; what it yields last is the account.
Mechanism = AsyncGenerator[str | Account, str]


@dataclass
class _Exchange:
    mechanism: Mechanism
    received: str = ""


class Sasl(Feature):
    capabilities = MappingProxyType({"sasl": MECHANISMS})

    def __init__(self, logins: Logins, tokens: Tokens, arrivals: Arrivals) -> None:
        self._logins = logins
        self._tokens = tokens
        self._arrivals = arrivals
        self._exchanges: dict[Session, _Exchange] = {}
        self._decoy_key = secrets.token_bytes(16)

    @verb("AUTHENTICATE <mechanism>|<data>", "Log in to an account.", needs=1, early=True)
    async def authenticate(self, message: Message, reply: Reply) -> None:
        session, chunk = reply.session, message.params[0]
        exchange = self._exchanges.pop(session, None)
        if session.account is not None:
            raise Refusal(n.ERR_SASLALREADY)
        if chunk == "*":
            raise Refusal(n.ERR_SASLABORTED)
        if len(chunk) > SASL_CHUNK:
            raise Refusal(n.ERR_SASLTOOLONG)
        try:
            step = await (self._answer(exchange, chunk) if exchange else self._start(reply, chunk))
        except (LoginFailed, ScramException, ValueError) as error:
            why = str(error) if isinstance(error, LoginFailed) else None
            raise Refusal(n.ERR_SASLFAIL, text=why) from None
        if session.closed:
            return
        if isinstance(step, Account):
            self._succeed(reply, step)
            return
        self._exchanges[session], challenge = step
        if challenge is not None:
            _challenge(reply, challenge)

    def welcomed(self, reply: Reply) -> None:
        if self._exchanges.pop(reply.session, None):
            reply.numeric(n.ERR_SASLABORTED)

    def ended(self, session: Session, reason: str) -> None:
        self._exchanges.pop(session, None)

    async def _start(self, reply: Reply, name: str) -> tuple[_Exchange, str]:
        mechanisms = {"PLAIN": self._plain, "SCRAM-SHA-256": self._scram, _TOKEN: self._token}
        start = mechanisms.get(name.upper())
        if start is None:
            reply.numeric(n.RPL_SASLMECHS, MECHANISMS)
            raise LoginFailed("No such mechanism")
        if reply.session.exposed and start != self._scram:  # Which sends only a proof.
            raise LoginFailed(IN_CLEAR)
        exchange = _Exchange(start(reply.session))
        return exchange, str(await anext(exchange.mechanism))

    async def _answer(
        self, exchange: _Exchange, chunk: str
    ) -> tuple[_Exchange, str | None] | Account:
        exchange.received += "" if chunk == "+" else chunk
        if len(exchange.received) > _MAX_ENCODED:
            raise LoginFailed("The response is too long")
        if len(chunk) == SASL_CHUNK:
            return exchange, None
        answer, exchange.received = b64decode(exchange.received, validate=True).decode(), ""
        step = await exchange.mechanism.asend(answer)
        return step if isinstance(step, Account) else (exchange, step)

    async def _plain(self, session: Session) -> Mechanism:
        acting_as, name, password = (yield "").split("\0")
        account = await self._logins.check(session, name, password)
        if acting_as and not self._logins.owns(account, acting_as):
            raise LoginFailed("An account cannot act as another")
        yield account

    async def _scram(self, session: Session) -> Mechanism:
        first = yield ""
        name = first.partition(",n=")[2].partition(",")[0]
        self._logins.refuse_guessers(session, name)
        account, verifier = await self._logins.look_up(name) or (None, self._decoy(name))
        server = SCRAM.make_server(lambda _: verifier)
        server.set_client_first(first)
        proof = yield server.get_server_first()
        with self._logins.attempt(session, name):
            try:
                server.set_client_final(proof)
            except ScramException:
                raise LoginFailed from None
            if account is None:
                raise LoginFailed
        yield server.get_server_final()
        self._logins.confirm(account, verifier)
        yield account

    async def _token(self, session: Session) -> Mechanism:
        # No throttle: a token cannot be guessed, and those who guess passwords must not block it.
        name, token = (yield "").split("\0")
        account = self._tokens.redeem(name, token)
        if account is None:
            raise LoginFailed("That login was used already, or has expired")
        yield account

    def _decoy(self, name: str) -> Verifier:
        """So that an account which does not exist looks like one that does."""
        salt = hashlib.blake2b(name.encode(), key=self._decoy_key, digest_size=16).digest()
        return Verifier(salt, secrets.token_bytes(32), secrets.token_bytes(32), ITERATIONS)

    def _succeed(self, reply: Reply, account: Account) -> None:
        if reply.session.member is not None and not self._arrivals.can_become(account):
            raise Refusal(n.ERR_SASLFAIL, text="That account is online; log in as you connect")
        self._arrivals.log_in(reply, account)
        tell_logged_in(reply, account)
        reply.numeric(n.RPL_SASLSUCCESS)


def tell_logged_in(reply: Reply, account: Account) -> None:
    member = reply.session.member
    mask = member.source if member else f"{account.name}!*@{reply.session.host}"
    reply.numeric(n.RPL_LOGGEDIN, mask, account.name, text=f"You are logged in as {account.name}")


def _challenge(reply: Reply, challenge: str) -> None:
    for line in authenticate_lines(challenge):
        reply.send([line])
