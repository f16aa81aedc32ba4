"""A bot's member: taking a nick, sitting in channels and speaking, by everyone's rules."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from culture.protocol.extensions import KEY
from culture.protocol.names import fold
from culture.protocol.splitting import cut, split_text
from culture.server.actions.joining import Admission
from culture.server.actions.speaking import Speech
from culture.server.bots.running.handlers import BotFault
from culture.server.core.events import (
    Connected,
    CustomEvent,
    Parted,
    Privmsg,
    Quit,
    RealNameChanged,
    UserModesChanged,
    joins_between,
)
from culture.server.core.identities import BOT, stranger_tag
from culture.server.core.members import MAX_TEXT_BYTES, Member
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Refusal
from culture.server.store.bots import BotRecords, digest
from culture.server.store.database import Database
from culture.server.store.deliveries import Deliveries
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.records import forget
from culture.sqlite import StorageFault


@dataclass(frozen=True)
class BotMembers:
    """Any method may raise `StorageFault`."""

    naming: Naming
    network: Network
    directory: Directory
    database: Database
    log: EventLog
    admission: Admission
    speech: Speech

    def key(self, name: str) -> str:
        """What a bot's things are stored under. Folders with one nick have one key."""
        return fold(self.naming.short(name))

    def arrive(self, name: str, description: str) -> Member:
        """Raises `BotFault`."""
        nick = self.naming.full(name)
        if not self.naming.allows(name):
            raise BotFault(f"{nick} cannot be a nick; rename the bot")
        if self.directory.find(nick) is not None:
            raise BotFault(f"the nick {nick} is taken; rename the bot")
        BotRecords(self.database).update(self.naming.short(name), holds_nick=True)
        return connect(self.network, self.log, self.naming.server, nick, description, account=True)

    def describe(self, member: Member, description: str) -> None:
        if member.real_name != real_name(description):
            self.log.commit(member.event(RealNameChanged, real_name=real_name(description)))

    def leave(self, member: Member, reason: str) -> None:
        self.log.announce(member.event(Quit, reason=reason))

    def forget(self, name: str) -> None:
        """Give up the seats and records of a bot that is gone for good."""
        nick, server = self.naming.full(name), self.naming.server
        identity = identity_of(nick, server)
        for channel in list(self.network.channels.values()):
            if identity in channel.settings.regulars:
                self.log.commit(Parted(f"{nick}!bot@{server}", identity, {}, channel.name))
        forget(self.database, identity)
        Deliveries(self.database, self.key(name)).clear()
        BotRecords(self.database).remove(self.naming.short(name))

    def resume_seats(self, member: Member, listed: Iterable[str]) -> None:
        """Keep the listed ones, and those that it had to be invited to."""
        wanted = set(map(fold, listed))
        for channel in list(self.network.channels.values()):
            if member.identity not in channel.settings.regulars:
                continue
            if channel.key in wanted or channel.settings.private:
                with suppress(Refusal):
                    self.admission.join(member, channel.name)
            else:
                self.log.commit(member.event(Parted, channel.name))

    def join(self, member: Member, channel: str) -> None:
        """Raises `BotFault`."""
        try:
            self.admission.join(member, channel)
        except Refusal as refusal:
            raise BotFault(f"cannot join {channel} ({_why(refusal)}); invite it") from None

    def accept_invitation(self, member: Member, channel: str) -> None:
        with suppress(Refusal, StorageFault):
            self.admission.join(member, channel)

    def seat_of(self, nick: str, channels: Iterable[str]) -> str | None:
        """The first of ``channels`` that ``nick`` is in, or will come back to."""
        party = self.directory.find(nick)
        for name in channels:
            channel = self.network.channel_named(name)
            if party is None or channel is None:
                continue
            if party.member in channel.members or party.identity in channel.settings.regulars:
                return name
        return None

    def say(
        self, member: Member, target: str, text: str, run: str, hops: int, stranger: bool
    ) -> None:
        """Store and deliver it, once for each ``run``. Raises `BotFault`."""
        # A key also tells an agent that the message is whole, and not the start of a paste.
        key = digest(f"{run} {fold(target)}")
        if self.log.find_keyed(member.identity, key) is not None:
            return
        if target.startswith("#"):
            self.join(member, target)
        tags = {KEY: key, **stranger_tag(stranger)}
        try:
            event = self.speech.compose(member, Privmsg, target, text, tags)
        except Refusal as refusal:
            raise BotFault(f"cannot post to {target} ({_why(refusal)})") from None
        self.log.commit(replace(event, hops=hops, joins=line_breaks(text)))

    def fire(self, event: CustomEvent, run: str) -> None:
        """Store a follow-on event, once for each ``run``."""
        key = digest(run)
        if self.log.find_keyed(event.author, key) is None:
            self.log.commit(event.with_tags({KEY: key}))


def _why(refusal: Refusal) -> str:
    return refusal.text or refusal.numeric.text or refusal.numeric.code


def identity_of(nick: str, server: str) -> str:
    """The same at every start, so that seats and history stay the bot's own."""
    return BOT + fold(f"{server}-{nick.removeprefix(f'{server}-')}")


def real_name(description: str) -> str:
    return cut(" ".join(description.replace("\x01", "").split()), MAX_TEXT_BYTES) or "A bot"


def connect(
    network: Network, log: EventLog, server: str, nick: str, description: str, *, account: bool
) -> Member:
    """With an ``account``, it keeps its seats while away, and ``allow_from`` can name it."""
    identity = identity_of(nick, server)
    source = f"{nick}!bot@{server}"
    log.announce(
        Connected(
            source,
            identity,
            {},
            real_name=real_name(description),
            account=nick if account else None,
        )
    )
    member = network.members[identity]
    log.announce(member.event(UserModesChanged, nick, change="+B", modes="B"))
    return member


def line_breaks(text: str) -> tuple[int, ...]:
    """A message's ``joins``, for a text whose lines may be too long for IRC."""
    return joins_between(split_text(text))
