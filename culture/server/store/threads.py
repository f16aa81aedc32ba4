"""
Threads. A thread is the messages that bear its tag, and has no other state than two indexes.

So servers that have the same events have the same threads, and one ends with its history.
"""

from typing import NamedTuple

from culture.protocol import numerics as n
from culture.protocol.message import nick_in
from culture.protocol.names import fold
from culture.protocol.threads import CLOSED, THREAD
from culture.server.core.members import Channel, Member
from culture.server.core.replies import Refusal
from culture.server.store.database import Database
from culture.server.store.history import Reader
from culture.server.store.scopes import Scope, shared

# These are spelt as in the schema, or SQLite would not use the indexes. `instr` alone would also
# match the value of a client's tag.
_NAME = f"""json_extract(tags, '$."{THREAD}"')"""
_IN_A_THREAD = f"""instr(tags, '"{THREAD}"') AND {_NAME} NOT NULL"""
_THREADED = f"{_IN_A_THREAD} AND place = ?"
_CLOSING = f"""instr(tags, '"{CLOSED}"') AND place = ? AND {_NAME} NOT NULL
    AND json_extract(tags, '$."{CLOSED}"') NOT NULL"""
_NAMED = f"lower({_NAME}) = ?"


class Thread(NamedTuple):
    name: str
    creator: str
    messages: int
    created: float


class Summary(NamedTuple):
    name: str
    messages: int
    first: int
    """The position of its first message."""
    last: int
    """When its last message was said, in milliseconds."""
    closed: bool


class StoredThreads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def spelling(self, channel: Channel, name: str) -> str | None:
        """The name as it was first written, if there is such a thread."""
        found = self._database.query(
            f"SELECT {_NAME} FROM events WHERE {_THREADED} AND {_NAMED} LIMIT 1",
            channel.key,
            fold(name),
        )
        return found[0][0] if found else None

    def require(self, channel: Channel, name: str) -> str:
        spelling = self.spelling(channel, name)
        if spelling is None:
            raise Refusal(n.ERR_NOSUCHTHREAD, name)
        return spelling

    def require_open(self, channel: Channel, name: str) -> str:
        if self.is_closed(channel.key, name):
            raise Refusal(n.ERR_THREADCLOSED, name)
        return self.require(channel, name)

    def is_closed(self, place: str, name: str) -> bool:
        query = f"SELECT 1 FROM events WHERE {_CLOSING} AND {_NAMED} LIMIT 1"
        return bool(self._database.query(query, place, fold(name)))


def readable(member: Member, channel: Channel, reader: str | None) -> Scope:
    """The messages in the channel's threads that both may read. Raises `Refusal` if shut out."""
    scope = shared(member, channel, reader)
    if scope is None:
        raise Refusal(n.ERR_NOTONCHANNEL, channel.name)
    return scope._replace(condition=f"{_IN_A_THREAD} AND {scope.condition}")


def scope_of(member: Member, channel: Channel, name: str, reader: str | None = None) -> Scope:
    return narrowed(readable(member, channel, reader), name)


def narrowed(threaded: Scope, name: str) -> Scope:
    condition, arguments, after = threaded
    return Scope(f"{condition} AND {_NAMED}", (*arguments, fold(name)), after)


def messages_by_author(reader: Reader, thread: Scope) -> dict[str, int]:
    query = f"""SELECT author, count(*) FROM events
        WHERE {thread.condition} AND position > ? AND kind = 'PRIVMSG' GROUP BY +author"""
    return dict(reader.query(query, *thread.arguments, thread.after))


def summaries(reader: Reader, scope: Scope, limit: int) -> list[Summary]:
    """The threads in ``scope``, open or closed, in which something was said last."""
    found = reader.query(
        f"""SELECT min({_NAME}), count(*), min(position), max(time),
            count(json_extract(tags, '$."{CLOSED}"'))
        FROM events INDEXED BY by_thread
        WHERE {scope.condition} AND position > ? AND position <= ?
            AND kind IN ('PRIVMSG', 'NOTICE')
        GROUP BY lower({_NAME}) ORDER BY max(position) DESC LIMIT ?""",
        *(*scope.arguments, scope.after, reader.last, limit),
    )
    return [Summary(name, count, first, last, bool(end)) for name, count, first, last, end in found]


def open_threads(reader: Reader, place: str, scope: Scope, limit: int) -> list[Thread]:
    """The newest that have a message in ``scope``, oldest first."""
    found = reader.query(
        f"""SELECT name, source, messages, time FROM (
            SELECT {_NAME} AS name, source, time, count(*) OVER thread AS messages,
                row_number() OVER (thread ORDER BY time, origin, sequence) AS number
            FROM events INDEXED BY by_thread
            WHERE {scope.condition} AND position > ? AND position <= ? AND kind = 'PRIVMSG'
            WINDOW thread AS (PARTITION BY lower({_NAME}))
        )
        WHERE number = 1 AND lower(name) NOT IN (
            SELECT lower({_NAME}) FROM events INDEXED BY closed_threads WHERE {_CLOSING}
        )
        ORDER BY time DESC, name DESC LIMIT ?""",
        *(*scope.arguments, scope.after, reader.last, place, limit),
    )
    return [
        Thread(name, nick_in(source), messages, time / 1000)
        for name, source, messages, time in reversed(found)
    ]
