"""UNREAD and MARKTHREAD: how much a member has yet to read, in a conversation and its threads."""

import json
from collections.abc import Iterator

from twisted.internet.interfaces import IReactorTime

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.threads import is_thread_name
from culture.protocol.times import parse_time
from culture.server.core.events import TextMessage
from culture.server.core.features import Feature, param, verb
from culture.server.core.members import Session
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply
from culture.server.features.read_markers import Markers
from culture.server.store import scopes, threads
from culture.server.store.database import Database
from culture.server.store.directory import Directory
from culture.server.store.history import History, Reader
from culture.server.store.unread import Person, after_mark, outside_threads

MAX_THREADS = 200
_OUTSIDE = "*"
_NEVER = "1970-01-01T00:00:00.000Z"


class Unread(Feature):
    def __init__(
        self,
        clock: IReactorTime,
        database: Database,
        network: Network,
        directory: Directory,
        history: History,
    ) -> None:
        self._network = network
        self._directory = directory
        self._history = history
        self._places = Markers(clock, database, "read")
        self._threads = Markers(clock, database, "read_threads")
        # Only a client that has asked for counts is told of marks that its other clients set.
        self._counting: set[Session] = set()

    def ended(self, session: Session, reason: str) -> None:
        self._counting.discard(session)

    @verb("UNREAD <target> [<thread>|*]", "Count what you have not read.", needs=1)
    async def unread(self, message: Message, reply: Reply) -> None:
        member, target, only = reply.member, message.params[0], param(message, 1)
        readable = scopes.named(member, target, self._directory, None)
        if readable is None or target == "*":
            raise Refusal(n.ERR_NOTONCHANNEL, target)
        self._counting.add(reply.session)
        nick, place = fold(member.nick), fold(target)
        short = nick.removeprefix(fold(f"{reply.server}-"))
        person = Person(member.identity, frozenset((nick, short)))
        mark = self._places.get(member.identity, place) or _NEVER
        channel = member.channels.get(place)
        threaded, marks = None, {}
        if channel and only != _OUTSIDE:
            threaded = threads.readable(member, channel, None)
            marks = self._thread_marks(member.identity, place, mark)

        def tally(events: list[TextMessage], read: str) -> dict[str, object]:
            named = sum(not event.in_channel or person.is_named_in(event) for event in events)
            return {"unread": len(events), "mentions": named, "read": read}

        def count(reader: Reader) -> Iterator[tuple[str, dict[str, object]]]:
            if only in ("", _OUTSIDE):
                new = after_mark(reader, readable, person, parse_time(mark))
                yield _OUTSIDE, tally(outside_threads(new), mark)
            if threaded is None:
                return
            listed = threads.narrowed(threaded, only) if only else threaded
            for each in threads.summaries(reader, listed, MAX_THREADS):
                read = marks.get(fold(each.name), marks[_OUTSIDE])
                scope = threads.narrowed(threaded, each.name)
                new = [
                    event
                    for event in after_mark(reader, [scope], person, parse_time(read))
                    # The channel shows a thread's first message too.
                    if event.position != each.first
                    or event.time > parse_time(mark) + 0.0005
                    or person.is_named_in(event)
                ]
                about = {"messages": each.messages, "last": each.last, "closed": each.closed}
                yield each.name, tally(new, read) | about

        for name, row in await self._history.read(lambda reader: list(count(reader))):
            reply.line("UNREAD", target, name, text=json.dumps(row, separators=(",", ":")))
        reply.line("UNREADEND", target, text="End of counts")

    @verb("MARKTHREAD <channel> <name> timestamp=<time>", "Mark a thread as read.", needs=3)
    def markthread(self, message: Message, reply: Reply) -> None:
        member, name = reply.member, message.params[1]
        channel = self._network.channel_joined_by(member, message.params[0])
        if not is_thread_name(name):
            raise Refusal(n.ERR_NOSUCHTHREAD, name)
        key = f"{channel.key} {fold(name)}"
        moved = self._threads.advance("MARKTHREAD", member.identity, key, message.params[2])
        words = (channel.name, name, f"timestamp={self._threads.get(member.identity, key)}")
        for session in member.sessions:
            if moved and session is not reply.session and session in self._counting:
                reply.to(session).line("MARKTHREAD", *words)
        reply.line("MARKTHREAD", *words)

    def _thread_marks(self, identity: str, place: str, mark: str) -> dict[str, str]:
        """
        By name. A thread with no mark goes by the one under ``*``.

        That is the channel's mark when counts were first asked for, so that reading on in the
        channel does not read its threads.
        """
        if not self._threads.get(identity, f"{place} {_OUTSIDE}"):
            self._threads.advance("UNREAD", identity, f"{place} {_OUTSIDE}", f"timestamp={mark}")
        return self._threads.starting(identity, f"{place} ")
