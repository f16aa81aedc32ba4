"""OPER, KILL and WALLOPS."""

from collections.abc import Mapping

from twisted.logger import Logger

from culture.config.machine import MachineConfig
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.commands.user_modes import mode_event
from culture.server.core.events import Killed, Wallops
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import MAX_TEXT_BYTES, Member
from culture.server.core.replies import Refusal, Reply
from culture.server.core.secrets import same_secret
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.logins import LoginFailed, Logins

_log = Logger()


class Operators(Feature):
    def __init__(
        self, passwords: Mapping[str, str], directory: Directory, log: EventLog, logins: Logins
    ) -> None:
        self._passwords = passwords
        self._directory = directory
        self._events = log
        self._logins = logins

    def reconfigure(self, machine: MachineConfig) -> None:
        self._passwords = machine.server.opers

    @verb("OPER <name> <password>", "Become an operator of the server.", needs=2, secret=True)
    def oper(self, message: Message, reply: Reply) -> None:
        name, guess = message.params[:2]
        member = reply.member
        try:
            with self._logins.attempt(reply.session, f"oper {name}"):
                if not (self._passwords.get(name) and same_secret(guess, self._passwords[name])):
                    raise LoginFailed("Wrong name or password")
        except LoginFailed as failure:
            raise Refusal(n.ERR_PASSWDMISMATCH, text=str(failure)) from None
        _log.info("{nick} is now an operator, as {name}", nick=member.nick, name=name)
        reply.numeric(n.RPL_YOUREOPER)
        if not member.is_operator:
            self._events.announce(mode_event(member, {*member.modes, "o"}), reply)

    @verb("KILL <nick> [:<reason>]", "Close someone's connections to this server.", needs=1)
    def kill(self, message: Message, reply: Reply) -> None:
        operator = _operator(reply)
        victim = self._directory.member(message.params[0])
        if not victim.sessions:
            raise Refusal(n.ERR_NOPRIVILEGES, text=f"{victim.nick} has no connection here")
        why = cut(param(message, 1), MAX_TEXT_BYTES) or "No reason given"
        for session in list(victim.sessions):
            reply.to(session).show(operator.event(Killed, victim.nick, reason=why))
            session.link.close(f"Killed ({operator.nick} ({why}))")

    @verb("WALLOPS :<text>", "Tell everyone who has user mode w.", needs=1)
    def wallops(self, message: Message, reply: Reply) -> None:
        text = cut(message.params[0], MAX_TEXT_BYTES)
        self._events.commit(_operator(reply).event(Wallops, text=text), reply)


def _operator(reply: Reply) -> Member:
    if not reply.member.is_operator:
        raise Refusal(n.ERR_NOPRIVILEGES)
    return reply.member
