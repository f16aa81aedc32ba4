"""MONITOR: being told when nicks come and go."""

from collections.abc import Iterable
from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.names import fold, is_nick
from culture.server.core.events import (
    AwayChanged,
    Connected,
    Event,
    LoggedIn,
    NickChanged,
    Quit,
    RealNameChanged,
)
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.log import EventLog

MAX_MONITORED = 100
_EXTENDED = "extended-monitor"


class Monitor(Feature):
    capabilities = MappingProxyType({_EXTENDED: ""})
    isupport = MappingProxyType({"MONITOR": MAX_MONITORED})

    def __init__(self, server: str, network: Network, log: EventLog) -> None:
        self._server = server
        self._network = network
        self._lists: dict[Session, dict[str, str]] = {}
        self._watchers: dict[str, set[Session]] = {}
        log.listen((Connected, NickChanged, Quit), self._came_or_went)
        log.listen((LoggedIn, AwayChanged, RealNameChanged), self._changed)

    @verb("MONITOR +|- <nick>[,...] | C | L | S", "Be told when nicks come and go.", needs=1)
    def monitor(self, message: Message, reply: Reply) -> None:
        session = reply.session
        nicks = list(filter(is_nick, param(message, 1).split(",")))
        watched = self._lists.setdefault(session, {})
        match message.params[0].upper():
            case "+":
                self._add(reply, nicks)
            case "-":
                self._remove(session, map(fold, nicks))
            case "C":
                self._remove(session, list(watched))
            case "L":
                reply.listing(n.RPL_MONLIST, items=watched.values(), separator=",")
                reply.numeric(n.RPL_ENDOFMONLIST)
            case "S":
                self._report(reply, watched.values())
            case _:
                raise Fail("MONITOR", "INVALID_PARAMS", text="Use +, -, C, L or S")

    def ended(self, session: Session, reason: str) -> None:
        if session in self._lists:
            self._remove(session, list(self._lists[session]))
            del self._lists[session]

    def _add(self, reply: Reply, nicks: list[str]) -> None:
        watched = self._lists[reply.session]
        for nick in nicks:
            if len(watched) < MAX_MONITORED:
                watched[fold(nick)] = nick
                self._watchers.setdefault(fold(nick), set()).add(reply.session)
        self._report(reply, (nick for nick in nicks if fold(nick) in watched))
        if refused := [nick for nick in nicks if fold(nick) not in watched]:
            reply.numeric(n.ERR_MONLISTFULL, str(MAX_MONITORED), ",".join(refused))

    def _remove(self, session: Session, keys: Iterable[str]) -> None:
        for key in keys:
            if self._lists[session].pop(key, None):
                self._watchers[key].remove(session)
                if not self._watchers[key]:
                    del self._watchers[key]

    def _report(self, reply: Reply, nicks: Iterable[str]) -> None:
        found = {nick: self._network.member_named(nick) for nick in nicks}
        online = (member.source for member in found.values() if member)
        reply.listing(n.RPL_MONONLINE, items=online, separator=",")
        offline = (nick for nick, member in found.items() if member is None)
        reply.listing(n.RPL_MONOFFLINE, items=offline, separator=",")

    def _came_or_went(self, event: Event) -> None:
        if fold(event.nick) == fold(event.target):
            return
        for nick in (event.nick, event.target):
            for session in self._watchers.get(fold(nick), ()):
                self._report(Reply(self._server, session), [nick])

    def _changed(self, event: Event) -> None:
        watchers = self._watchers.get(fold(event.nick))
        member = self._network.member_named(event.nick)
        if not watchers or member is None:
            return
        told = self._network.neighbours(member)
        for session in watchers:
            if _EXTENDED in session.caps and session.member not in told:
                Reply(self._server, session).show(event)
