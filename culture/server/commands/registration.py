"""From a new connection to a member of the network, and back: NICK, USER, PASS and QUIT."""

import re
from dataclasses import dataclass

from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.commands.arrivals import Arrivals
from culture.server.commands.revocation import REVOKED
from culture.server.core.events import NickChanged
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import MAX_SHORT_TEXT_BYTES, MAX_TEXT_BYTES, Session
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.core.secrets import same_secret
from culture.server.store.log import EventLog
from culture.server.store.logins import LoginFailed, Logins

_MAX_USER_LENGTH = 16


@dataclass
class _Application:
    user: str = ""
    real_name: str = ""
    password: str | None = None


class Registration(Feature):
    def __init__(
        self,
        config: ServerConfig,
        network: Network,
        log: EventLog,
        logins: Logins,
        arrivals: Arrivals,
    ) -> None:
        self._config = config
        self._naming = Naming(config.name, config.nick_policy)
        self._network = network
        self._log = log
        self._logins = logins
        self._arrivals = arrivals
        self._applications: dict[Session, _Application] = {}

    def reconfigure(self, machine: MachineConfig) -> None:
        self._config = machine.server

    @verb("PASS [<account>:]<password>", "Log in without SASL.", needs=1, early=True, secret=True)
    def password(self, message: Message, reply: Reply) -> None:
        self._application(reply.session).password = message.params[0]

    @verb("USER <user> 0 * :<real name>", "Say who you are.", needs=4, early=True)
    async def user(self, message: Message, reply: Reply) -> None:
        application = self._application(reply.session)
        if not message.params[3]:
            raise Refusal(n.ERR_NEEDMOREPARAMS, message.command)
        user = re.sub(r"[^A-Za-z0-9_.-]", "", message.params[0])
        application.user = user[:_MAX_USER_LENGTH] or "user"
        application.real_name = cut(message.params[3], MAX_SHORT_TEXT_BYTES)
        await self.complete(reply)

    @verb("NICK <nick>", "Choose your nick.", early=True)
    async def nick(self, message: Message, reply: Reply) -> None:
        session, member = reply.session, reply.session.member
        nick = self._naming.nick_for(param(message, 0))
        if member is not None:
            self._check_free(session, nick)
            if nick != member.nick:
                self._log.commit(member.event(NickChanged, nick), reply)
            return
        # Whether an account's nick is theirs is known only once they have had time to log in.
        if session.account is None and not self._logins.is_reserved(nick):
            self._check_free(session, nick)
        session.wanted_nick = nick
        await self.complete(reply)

    @verb("QUIT [:<reason>]", "Leave.", early=True)
    def quit(self, message: Message, reply: Reply) -> None:
        reason = cut(param(message, 0), MAX_TEXT_BYTES)
        reply.session.link.close(f"Quit: {reason}" if reason else "Quit")

    @verb("PING <token>", "Ask for a PONG.", needs=1, early=True, pipelined=True)
    async def ping(self, message: Message, reply: Reply) -> None:
        await self._log.end_of_turn()
        reply.line("PONG", reply.server, text=message.params[0])

    async def complete(self, reply: Reply) -> None:
        """Let the session in, if it has said all that it must."""
        session = reply.session
        application = self._applications.get(session)
        nick = session.wanted_nick
        if application is None or not application.user or nick is None or session.negotiating:
            return
        if session.account is None and not await self._passes(reply, nick, application.password):
            return
        if session.account is None:
            session.wanted_nick = None
            self._check_free(session, nick)
            session.wanted_nick = nick
        elif self._logins.is_revoked(session.account):
            _turn_away(reply, REVOKED)
            return
        elif self._naming.prefixed or not self._is_free(session, nick):
            nick = session.account.name
        del self._applications[session]
        await self._arrivals.admit(reply, nick, application.user, application.real_name)

    def ended(self, session: Session, reason: str) -> None:
        self._applications.pop(session, None)

    async def _passes(self, reply: Reply, nick: str, password: str | None) -> bool:
        """Whether one who used no SASL may come in. If not, they are told and closed."""
        session, required = reply.session, self._config.password
        try:
            if required or password:
                self._logins.refuse_guessers(session, nick)
            if not same_secret(password or "", required or ""):
                await self._log_in(session, nick, password or "")
        except LoginFailed as failure:
            reply.numeric(n.ERR_PASSWDMISMATCH)
            return _turn_away(reply, str(failure))
        if session.account or await self._admits_guest(session):
            return not session.closed
        why = (
            "You need an account here: log in with SASL, or with PASS <account>:<password>. "
            "Whoever runs this server can make you one with `culture user add`"
        )
        Fail("*", "ACCOUNT_REQUIRED", text=why).send(reply)
        return _turn_away(reply, why)

    async def _admits_guest(self, session: Session) -> bool:
        guests = self._config.guests
        if guests == "never":
            return False
        session.own_user = await session.link.is_own_user()
        return session.own_user or guests == "always" or (guests == "loopback" and session.loopback)

    async def _log_in(self, session: Session, nick: str, password: str) -> None:
        name, colon, rest = password.partition(":")
        if colon and self._logins.is_reserved(name):
            nick, password = name, rest
        session.account = await self._logins.check(session, nick, password)

    def _is_free(self, session: Session, nick: str) -> bool:
        try:
            self._check_free(session, nick)
        except Refusal:
            return False
        return True

    def _check_free(self, session: Session, nick: str) -> None:
        holder = self._network.member_named(nick)
        if holder is not None and holder is not session.member:
            session.nick_refused = True
            if session.member is None and holder.account is None:
                for other in holder.sessions:
                    other.link.probe()  # It may be this same guest's dead connection.
            raise Refusal(n.ERR_NICKNAMEINUSE, nick)
        if self._logins.is_reserved(nick) and not self._logins.owns(session.account, nick):
            raise Refusal(n.ERR_NICKNAMEINUSE, nick, text="Nick belongs to an account; log in")

    def _application(self, session: Session) -> _Application:
        if session.member is not None:
            raise Refusal(n.ERR_ALREADYREGISTERED)
        return self._applications.setdefault(session, _Application())


def _turn_away(reply: Reply, why: str) -> bool:
    reply.finish()
    reply.session.link.close(why)
    return False
