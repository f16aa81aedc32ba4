"""WHOIS and WHOWAS."""

from collections import deque
from typing import NamedTuple

from twisted.internet.interfaces import IReactorTime

from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.net.clock import wall_time
from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.times import format_time
from culture.server.core.events import Event, NickChanged, Quit
from culture.server.core.features import CommandTable, Feature, param, verb, whole_number
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

MAX_REMEMBERED = 1000


class _Departure(NamedTuple):
    nick: str
    member: Member
    time: float


class Whois(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        config: ServerConfig,
        network: Network,
        directory: Directory,
        log: EventLog,
        table: CommandTable,
    ) -> None:
        self._clock = clock
        self._config = config
        self._network = network
        self._directory = directory
        self._table = table
        self._departures: deque[_Departure] = deque(maxlen=MAX_REMEMBERED)
        log.anticipate((NickChanged, Quit), self._remember)

    def reconfigure(self, machine: MachineConfig) -> None:
        self._config = machine.server

    @verb("WHOIS <nick>", "Describe a member.")
    def whois(self, message: Message, reply: Reply) -> None:
        nick = (param(message, 1) or param(message, 0)).partition(",")[0]
        if not nick:
            raise Refusal(n.ERR_NONICKNAMEGIVEN)
        with reply.refusals():
            member = self._directory.member(nick)
            nick = member.nick
            self._describe(reply, member)
            for feature in self._table:
                feature.describe(reply, member)
        reply.numeric(n.RPL_ENDOFWHOIS, nick)

    @verb("LOOKUP <name>", "Show whom a message to this name would reach.", needs=1)
    def lookup(self, message: Message, reply: Reply) -> None:
        reply.line("LOOKUP", message.params[0], self._directory.party(message.params[0]).nick)

    @verb("WHOWAS <nick> [<count>]", "Describe someone who has left.", needs=1)
    def whowas(self, message: Message, reply: Reply) -> None:
        asked = message.params[0]
        found = [each for each in self._departures if fold(each.nick) == fold(asked)]
        for nick, member, time in found[: whole_number(param(message, 1)) or None]:
            who = (nick, member.user, member.host, "*")
            reply.numeric(n.RPL_WHOWASUSER, *who, text=member.real_name)
            server = self._server_of(reply, member)
            reply.numeric(n.RPL_WHOISSERVER, nick, server, text=format_time(time))
        if not found:
            reply.numeric(n.ERR_WASNOSUCHNICK, asked)
        reply.numeric(n.RPL_ENDOFWHOWAS, asked)

    def _describe(self, reply: Reply, member: Member) -> None:
        nick, asker = member.nick, reply.member
        reply.numeric(n.RPL_WHOISUSER, nick, member.user, member.host, "*", text=member.real_name)
        every = "multi-prefix" in reply.session.caps
        channels = (
            channel.members[member].prefixes(every) + channel.name
            for channel in member.channels.values()
            if asker in channel.members
            or (channel.is_visible_to(asker) and "i" not in member.modes)
        )
        reply.listing(n.RPL_WHOISCHANNELS, nick, items=channels)
        server = self._server_of(reply, member)
        reply.numeric(n.RPL_WHOISSERVER, nick, server, text=self._config.description)
        if member.is_operator:
            reply.numeric(n.RPL_WHOISOPERATOR, nick)
        if member.account is not None:
            reply.numeric(n.RPL_WHOISACCOUNT, nick, member.account)
        if "B" in member.modes:
            reply.numeric(n.RPL_WHOISBOT, nick)
        if member.away is not None:
            reply.numeric(n.RPL_AWAY, nick, text=member.away)
        idle = max(0, int(wall_time(self._clock) - member.spoke_at))
        reply.numeric(n.RPL_WHOISIDLE, nick, str(idle), str(int(member.signed_on)))

    def _server_of(self, reply: Reply, member: Member) -> str:
        return reply.server if member.server == self._config.name else member.server

    def _remember(self, event: Event) -> None:
        if member := self._network.members.get(event.author):
            self._departures.appendleft(_Departure(member.nick, member, event.time))
