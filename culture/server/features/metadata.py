"""METADATA: small public values on members and channels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.server.core.events import Event, Joined, MetadataChanged
from culture.server.core.features import Feature, verb
from culture.server.core.members import MAX_TEXT_BYTES, Channel, Member, Session
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.database import Database
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.server.store.records import Records

MAX_KEYS = 50
_CAP = "draft/metadata-3"
_KEY = re.compile(r"[a-z0-9_./-]{1,64}")


class _Subject(NamedTuple):
    name: str
    owner: str
    channel: Channel | None = None

    @classmethod
    def of(cls, member: Member) -> "_Subject":
        return cls(member.nick, member.identity)


def _fail(code: str, *context: str, text: str) -> Fail:
    return Fail("METADATA", code, *context, text=text)


class Metadata(Feature):
    def __init__(
        self, server: str, database: Database, network: Network, directory: Directory, log: EventLog
    ) -> None:
        self._server = server
        self._values = Records(database, "metadata")
        self._network = network
        self._directory = directory
        self._log = log
        self._subscriptions: dict[Session, set[str]] = {}
        limits = f"max-subs={MAX_KEYS},max-keys={MAX_KEYS},max-value-bytes={MAX_TEXT_BYTES}"
        self.capabilities = {_CAP: limits}
        log.project(MetadataChanged, self._store)
        log.listen(MetadataChanged, self._tell_subscribers)
        log.listen(Joined, self._introduce)

    @verb(
        "METADATA <target> GET|LIST|SET|CLEAR|SUB|UNSUB|SUBS|SYNC [...]", "Use metadata.", needs=2
    )
    def metadata(self, message: Message, reply: Reply) -> None:
        subject = self._subject(reply.member, message.params[0])
        values = self._values.all(subject.owner)
        match message.params[1].upper(), message.params[2:]:
            case "GET", [_, *_] as keys:
                _batch(reply, subject, {_valid(key): values.get(key) for key in keys})
            case "LIST", _:
                _batch(reply, subject, values)
            case "SET", [key, *rest]:
                value = rest[0] if rest else None
                self._set(reply.member, subject, _valid(key), {key: value}, len({*values, key}))
                reply.send([_line(reply, subject.name, key, value)])
            case "CLEAR", _:
                self._set(reply.member, subject, "*", dict.fromkeys(values), 0)
                _batch(reply, subject, dict.fromkeys(values))
            case "SUB" | "UNSUB" | "SUBS" as subcommand, keys:
                self._subscribe(reply, subcommand, keys)
            case "SYNC", _:
                reply.batch("metadata", subject.name, messages=self._subscribed(reply, subject))
            case other, _:
                raise _fail("SUBCOMMAND_INVALID", other, text="No such subcommand, or no key")

    def welcomed(self, reply: Reply) -> None:
        if _CAP in reply.session.caps:
            _batch(reply, _Subject.of(reply.member), self._values.all(reply.member.identity))

    def joined(self, reply: Reply, channel: Channel) -> None:
        subject = _Subject(channel.name, channel.key, channel)
        if lines := self._subscribed(reply, subject):
            reply.batch("metadata", channel.name, messages=lines)

    def describe(self, reply: Reply, member: Member) -> None:
        if _CAP in reply.session.caps:
            for key, value in self._values.all(member.identity).items():
                reply.numeric(n.RPL_WHOISKEYVALUE, member.nick, key, "*", text=value)

    def ended(self, session: Session, reason: str) -> None:
        self._subscriptions.pop(session, None)

    def _subject(self, asker: Member, target: str) -> _Subject:
        channel = self._network.channel_named(target)
        if channel is not None and (asker in channel.members or not channel.settings.private):
            return _Subject(channel.name, fold(target), channel)
        if member := asker if target == "*" else self._directory.online(target):
            return _Subject.of(member)
        raise _fail("INVALID_TARGET", target, text="No such nick or channel")

    def _set(
        self, member: Member, subject: _Subject, key: str, values: dict[str, str | None], count: int
    ) -> None:
        channel = subject.channel
        if not (channel.is_run_by(member) if channel else subject.owner == member.identity):
            raise _fail("KEY_NO_PERMISSION", subject.name, key, text="That is not yours to change")
        if len((values.get(key) or "").encode()) > MAX_TEXT_BYTES:
            raise _fail("INVALID_VALUE", key, text=f"A value is {MAX_TEXT_BYTES} bytes at most")
        if values.get(key) is not None and count > MAX_KEYS:
            raise _fail("LIMIT_REACHED", subject.name, text=f"{MAX_KEYS} keys at most")
        self._log.commit(member.event(MetadataChanged, subject.name, values=values))

    def _subscribe(self, reply: Reply, subcommand: str, keys: Sequence[str]) -> None:
        subscribed = self._subscriptions.setdefault(reply.session, set())
        if subcommand == "SUBS":
            lines = [
                reply.compose(n.RPL_METADATASUBS.code, reply.session.nick, key)
                for key in sorted(subscribed)
            ]
            reply.batch("metadata-subs", messages=lines)
            return
        for key in keys:
            with reply.refusals():
                if subcommand == "UNSUB":
                    subscribed.discard(_valid(key))
                    reply.numeric(n.RPL_METADATAUNSUBOK, key)
                elif len({*subscribed, _valid(key)}) > MAX_KEYS:
                    raise _fail("TOO_MANY_SUBS", key, text=f"{MAX_KEYS} subscriptions at most")
                else:
                    subscribed.add(key)
                    reply.numeric(n.RPL_METADATASUBOK, key)

    def _subscribed(self, reply: Reply, subject: _Subject) -> list[Message]:
        """What the session follows of a subject, and of a channel's members."""
        if not (keys := self._subscriptions.get(reply.session)):
            return []
        members = map(_Subject.of, subject.channel.members if subject.channel else ())
        return [
            _line(reply, each.name, key, value)
            for each in (subject, *members)
            for key, value in self._values.all(each.owner).items()
            if key in keys
        ]

    def _store(self, event: MetadataChanged) -> None:
        for key, value in event.values.items():
            self._values.put(fold(event.target) if event.in_channel else event.author, key, value)

    def _tell_subscribers(self, event: MetadataChanged) -> None:
        if channel := self._network.channel_named(event.target):
            self._notify(event, channel.members, event.target, event.values)
        elif member := self._network.members.get(event.author):
            self._notify(event, self._network.neighbours(member), member.nick, event.values)

    def _introduce(self, join: Event) -> None:
        channel = self._network.channel_named(join.target)
        if self._subscriptions and channel and (values := self._values.all(join.author)):
            self._notify(join, channel.members, join.nick, values)

    def _notify(
        self, event: Event, members: Iterable[Member], name: str, values: Mapping[str, str | None]
    ) -> None:
        for member in (each for each in members if each.identity != event.author):
            for session in member.sessions:
                reply = Reply(self._server, session)
                for key in self._subscriptions.get(session, set()) & values.keys():
                    reply.send([_line(reply, name, key, values[key])])


def _valid(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise _fail("KEY_INVALID", key, text="A key is up to 64 of a-z, 0-9 and _./-")
    return key


def _line(reply: Reply, name: str, key: str, value: str | None) -> Message:
    nick = reply.session.nick
    if value is None:
        return reply.compose(n.RPL_KEYNOTSET.code, nick, name, key, text=n.RPL_KEYNOTSET.text)
    return reply.compose(n.RPL_KEYVALUE.code, nick, name, key, "*", text=value)


def _batch(reply: Reply, subject: _Subject, values: dict[str, str | None]) -> None:
    lines = [_line(reply, subject.name, key, value) for key, value in values.items()]
    reply.batch("metadata", subject.name, messages=lines)
