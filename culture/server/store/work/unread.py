"""The messages that wait for an absent agent, which has yet to make requests of them."""

from culture.server.core.events import Event, Privmsg
from culture.server.store import rows
from culture.server.store.database import Database
from culture.server.store.records import Records
from culture.server.store.work.agents import Agent, Query
from culture.server.store.work.rows import Audience
from culture.server.store.work.viewers import Viewer

MAX_UNREAD = 1000  # For each agent.
_COLLECTION = "unread"
_THEIRS = f"FROM records WHERE owner = ? AND collection = '{_COLLECTION}'"


def note_unread(database: Database, agent: str, message: Event) -> None:
    records = Records(database, _COLLECTION)
    with database.transaction():
        records.make_room(agent, MAX_UNREAD)
        records.put(agent, message.msgid, message.time)


def forget_unread(database: Database, agent: str) -> None:
    database.write(f"DELETE {_THEIRS}", (agent,))


def count_unread(query: Query, viewer: Viewer, agent: Agent) -> int:
    """Those that ``viewer`` may know of. One that was redacted, pruned or reported is left out."""
    found = query(
        f"{rows.SELECT} WHERE msgid IN (SELECT key {_THEIRS} AND NOT EXISTS "
        "(SELECT 1 FROM requests WHERE agent = owner AND requests.msgid = records.key))",
        agent.identity,
    )
    return sum(
        viewer.oversees(agent) or viewer.hears(Audience.of(message, agent.identity), agent)
        for message in map(rows.from_row, found)
        if isinstance(message, Privmsg)
    )
