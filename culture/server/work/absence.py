"""Telling the author of a line that the agent for whom it is meant is not there."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol, TypeVar

from twisted.internet.interfaces import IReactorTime

from culture.protocol.addressing import (
    PASTE_GAP_SECONDS,
    Name,
    is_command,
    may_name_someone,
    names_in,
    opening_name,
    spoken,
)
from culture.protocol.extensions import KEY, RESTRICTED, STRANGER
from culture.protocol.names import fold
from culture.protocol.threads import THREAD, unmarked
from culture.server.actions.remarks import remark
from culture.server.core.allowance import Allowance
from culture.server.core.events import Event, Privmsg
from culture.server.core.features import Feature
from culture.server.core.identities import SYSTEM
from culture.server.core.members import Channel, Session
from culture.server.core.network import Network
from culture.server.store.log import EventLog
from culture.server.store.names import NameHolder, Names
from culture.sqlite import StorageFault

K = TypeVar("K")
V = TypeVar("V")

MAX_NAMES = 10  # Those of one message that are looked up.
NOTICE_BURST, SECONDS_PER_NOTICE = 10, 6
_MAX_REMEMBERED = 1000


class Links(Protocol):
    """What `Absence` needs to know of other servers."""

    def is_away(self, server: str) -> bool: ...

    def shares(self, channel: Channel, server: str) -> bool: ...


@dataclass
class _Author:
    """What someone has been told of late."""

    allowance: Allowance
    # When each sentence was last due in each place.
    sentences: dict[tuple[str, str], float] = field(default_factory=dict)


class Absence(Feature):
    """
    An author is told by their own server, which can do that during a split too.

    Each server that sees the line notes that a request waits.
    """

    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        source: str,
        network: Network,
        log: EventLog,
        names: Names,
        links: Links,
        request_waits: Callable[[str, Event], None],
    ) -> None:
        """Notices come from ``source``. ``request_waits`` gets an agent's identity and the line."""
        self._clock = clock
        self._server = server
        self._source = source
        self._network = network
        self._log = log
        self._names = names
        self._links = links
        self._request_waits = request_waits
        self._authors: dict[str, _Author] = {}
        # The time of the last line of each author who is pasting, a line at a time.
        self._pasting: dict[str, float] = {}
        # Each author's last line to each agent that seemed to be there, whose connection or link
        # may be dead without this server knowing it yet.
        self._unconfirmed: dict[tuple[str, str], tuple[int, str]] = {}  # Position and msgid.
        log.listen(Privmsg, self._said)

    def ended(self, session: Session, reason: str) -> None:
        account = session.account
        if account and account.agent and account.identity not in self._network.members:
            self._reconsider(lambda agent: agent == account.identity, session.heard_at)

    def link_lost(self, server: str, acknowledged: int) -> None:
        """``acknowledged`` is the position up to which that server has this one's log."""
        self._reconsider(lambda agent: agent.endswith(f"@{fold(server)}"), acknowledged)

    def _said(self, event: Privmsg) -> None:
        """Every message comes here, so most must leave after a few cheap tests."""
        text = event.text
        if event.recipient is not None:
            member = self._network.members.get(event.recipient)
            if member is None or member.agent:
                self._consider(event)
            return
        if may_name_someone(text) and event.author != SYSTEM:
            self._consider(event)
        pastes = text.endswith(":") or "```" in text or self._is_in_a_paste(event)
        if pastes and not _is_whole(event):
            _remember(self._pasting, event.author, self._clock.seconds())

    def _is_in_a_paste(self, event: Event) -> bool:
        last = self._pasting.get(event.author)
        return last is not None and self._clock.seconds() - last <= PASTE_GAP_SECONDS

    def _reconsider(self, concerns: Callable[[str], bool], confirmed: int) -> None:
        for key in [key for key in self._unconfirmed if concerns(key[0])]:
            position, msgid = self._unconfirmed.pop(key)
            with suppress(StorageFault):
                event = self._log.find(msgid) if position > confirmed else None
                if isinstance(event, Privmsg):
                    self._consider(event, only=key[0])

    def _consider(self, event: Privmsg, only: str | None = None) -> None:
        text = spoken(event.text)
        if text is None:
            return
        text = unmarked(text) if THREAD in event.tags else text
        with suppress(StorageFault):
            for sentence in list(self._sentences(event, text, only)):
                self._tell(event, sentence)

    def _sentences(self, event: Privmsg, text: str, only: str | None) -> Iterator[str]:
        command = is_command(text, direct=event.recipient is not None)
        if event.recipient is not None:
            if (holder := self._names.with_identity(event.recipient)) and holder.agent:
                yield from self._about_reader(event, holder, command)
            return
        if (channel := self._network.channel_named(event.target)) is None:
            return
        if channel.settings.kept and not command:  # In a task's thread, a name calls nobody.
            return
        for name in islice(dict.fromkeys(names_in(text)), MAX_NAMES):
            holders = self._names.meant_by(name)
            inside = [each for each in holders if self._is_in(each, channel)]
            for holder in inside:
                if holder.agent and only in (None, holder.identity):
                    yield from self._about_reader(event, holder, command)
            if not inside and only is None:
                yield from self._about_outsiders(event, text, name, holders)

    def _is_in(self, holder: NameHolder, channel: Channel) -> bool:
        """An account keeps its seat while it is offline, and later reads what it missed."""
        if self._network.members.get(holder.identity) in channel.members:
            return True
        shared = holder.server == self._server or self._links.shares(channel, holder.server)
        return shared and holder.identity in channel.settings.regulars

    def _about_reader(self, event: Privmsg, agent: NameHolder, command: bool) -> Iterator[str]:
        """For an agent that is to read the line."""
        if agent.identity in self._network.members:
            key = agent.identity, event.author
            _remember(self._unconfirmed, key, (event.position, event.msgid))
            return
        away = agent.server != self._server and self._links.is_away(agent.server)
        state = f"is out of reach, as {agent.server} is away" if away else "is offline"
        if STRANGER in event.tags or RESTRICTED in event.tags:  # The agent may not listen to them.
            yield f"{agent.nick} {state}."
        elif not (event.in_channel or away or self._names.has_connected(agent)):
            # A new daemon reads nothing from before its first login.
            yield f"{agent.nick} has never connected. Start it, and send this again."
        else:
            if not command:
                self._request_waits(agent.identity, event)
            what = "command" if command else "request"
            yield f"{agent.nick} {state}. Your {what} waits until it is back."

    def _about_outsiders(
        self, event: Privmsg, text: str, name: Name, holders: list[NameHolder]
    ) -> Iterator[str]:
        """For a name that nobody in the channel has."""
        if agents := [holder.nick for holder in holders if holder.agent]:
            yield f"{agents[0]} is not in {event.target}, so it will not see this."
        # Any word can stand before a colon, as in "Note: ...".
        is_a_name = name.may_be_short or self._names.has_a_servers_prefix(name.text)
        addressed = is_a_name and name == opening_name(text) and not self._is_in_a_paste(event)
        if addressed and not holders:
            yield f"No agent called {name.text} is known here."

    def _tell(self, event: Privmsg, sentence: str) -> None:
        member = self._network.members.get(event.author)
        if member is not None and member.sessions and self._may_tell(event, sentence):
            remark(self._source, member, event, sentence)

    def _may_tell(self, event: Privmsg, sentence: str) -> bool:
        """The lines of a paste share one notice, and an author has only so many."""
        now = self._clock.seconds()
        author = self._authors.get(event.author) or _Author(
            Allowance(NOTICE_BURST, 1 / SECONDS_PER_NOTICE, now)
        )
        _remember(self._authors, event.author, author)
        key = event.place, sentence
        last = author.sentences.get(key)
        _remember(author.sentences, key, now, MAX_NAMES)
        repeated = last is not None and now - last <= PASTE_GAP_SECONDS and not _is_whole(event)
        if repeated or author.allowance.wait(now):
            return False
        author.allowance.spend()
        return True


def _is_whole(event: Privmsg) -> bool:
    """Whether it comes from a client that sends a paste as one message."""
    return KEY in event.tags or event.multiline


def _remember(table: dict[K, V], key: K, value: V, most: int = _MAX_REMEMBERED) -> None:
    """Put ``value`` last, and forget the oldest if there are too many."""
    table.pop(key, None)
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]
