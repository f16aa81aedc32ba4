"""All the tables of one agent."""

from collections.abc import Callable
from pathlib import Path

from culture.harness.store.chains import ChainTable
from culture.harness.store.database import Database
from culture.harness.store.delegations import DelegationTable
from culture.harness.store.files import FileTable
from culture.harness.store.news import NewsTable
from culture.harness.store.outgoing import OutgoingTable
from culture.harness.store.pastes import PasteTable
from culture.harness.store.requests import RequestTable
from culture.harness.store.sessions import ChoreTable, SessionTable
from culture.harness.store.spans import SpanTable
from culture.harness.store.spending import SpendingTable
from culture.harness.store.standing import StandingTable
from culture.harness.store.unadded_tasks import UnaddedTaskTable

LEDGER_FILE = "ledger.db"
# Far more than can be both in a page of history and heard live.
REMEMBERED_MSGIDS = 10_000


class Store(Database):
    """The ledger file, with an attribute for each of its tables."""

    def __init__(self, now: Callable[[], float], path: Path) -> None:
        super().__init__(path)
        self.requests = RequestTable(now, self)
        self.pastes = PasteTable(self)
        self.chains = ChainTable(now, self)
        self.spending = SpendingTable(now, self)
        self.outgoing = OutgoingTable(self)
        self.sessions = SessionTable(now, self)
        self.chores = ChoreTable(self)
        self.delegations = DelegationTable(self)
        self.unadded_tasks = UnaddedTaskTable(self)
        self.news = NewsTable(self)
        self.files = FileTable(now, self)
        self.spans = SpanTable(self)
        self.standing = StandingTable(self)

    def note_heard(self, msgid: str) -> bool:
        """Whether the message is new. From now on it is not."""
        noted = self.execute("INSERT OR IGNORE INTO heard (msgid) VALUES (?)", (msgid,))
        if noted.rowcount:
            self.execute("DELETE FROM heard WHERE id < ? - ?", (noted.lastrowid, REMEMBERED_MSGIDS))
        return bool(noted.rowcount)

    def heard_before(self, count: int) -> str | None:
        """The msgid that was heard so many messages before the last."""
        query = "SELECT msgid FROM heard ORDER BY id DESC LIMIT 1 OFFSET ?"
        row = self.execute(query, (count,)).fetchone()
        return row["msgid"] if row else None

    def prune(self, cutoff: float) -> None:
        for table in (self.requests, self.chains, self.spending, self.delegations, self.spans):
            table.prune(cutoff)
        self.files.prune(cutoff)
