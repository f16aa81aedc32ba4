import sqlite3
from contextlib import closing

from culture.server.store.schema import MIGRATIONS
from culture.services.chat.wiring import make_server
from culture.sqlite import StorageFault
from tests.server.case import HISTORY, ServerCase, batch, commands, texts


class FaultTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True, caps=HISTORY, join="#general")
        self.bob = self.client("bob", join="#general")
        self.database = self.network.server.database

    def assertRefusedThenRecovers(self, lines, mend):
        for line in lines:
            [answer] = self.ori.ask(*line)
            self.assertEqual((answer.command, answer.params[1]), ("FAIL", "STORAGE_UNAVAILABLE"))
        self.assertEqual(self.bob.take(), [])
        mend()
        self.ori.send("PRIVMSG #general :again")
        self.assertEqual(texts(self.bob.take()), ["again"])
        self.assertEqual(texts(self.ori.ask("CHATHISTORY LATEST #general * 9")), ["again"])

    def lock(self):
        other = self.enterContext(closing(sqlite3.connect(self.database.path)))
        other.execute("BEGIN IMMEDIATE")
        self.database.query("PRAGMA busy_timeout = 0")
        return other

    def test_a_locked_database_delivers_nothing(self):
        lines = [["PRIVMSG #general :x"], ["TOPIC #general :x"], batch("#general", ["x", "y"])]
        self.assertRefusedThenRecovers([*lines, ["JOIN #new"]], self.lock().rollback)

    def test_a_full_disk_delivers_nothing(self):
        self.database.query("PRAGMA max_page_count = 1")
        self.assertRefusedThenRecovers(
            [batch("#general", ["x" * 300] * 100)],
            lambda: self.database.query("PRAGMA max_page_count = 100000"),
        )

    def test_an_account_is_back_in_its_channels_meanwhile(self):
        self.ori.send("QUIT")
        lock = self.lock()
        ori = self.client("ori", account=True)
        lock.rollback()
        self.bob.send("PRIVMSG #general :again")
        self.assertEqual(texts(ori.take()), ["again"])

    def test_people_can_still_come_and_go_meanwhile(self):
        lock = self.lock()
        self.ori.take()
        self.bob.send("QUIT")
        self.client("kim")
        self.assertEqual(commands(self.ori.take()), ["QUIT"])
        lock.rollback()
        self.ori.send("PRIVMSG #general :again")
        sequences = [row[0] for row in self.database.query("SELECT sequence FROM events")]
        self.assertEqual(sequences, list(range(1, len(sequences) + 1)))


class OpeningTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.path = self.network.server.database.path
        self.client("ori", join="#general").send(*["PRIVMSG #general :text"] * 200)

    def assertRefusedUntouched(self, why):
        before = self.path.read_bytes()
        self.assertIn(why, str(self.assertRaises(StorageFault, self.network.start)))
        self.assertEqual(self.path.read_bytes(), before)

    def test_a_second_server_is_refused(self):
        network = self.network
        fault = self.assertRaises(
            StorageFault, make_server, self.clock, network.machine, network.home
        )
        self.assertIn("another server is using", str(fault))

    def test_files_are_private(self):
        for path in (self.path.parent, *self.path.parent.iterdir()):
            self.assertEqual(path.stat().st_mode & 0o077, 0, path)

    def test_a_damaged_database_is_refused(self):
        self.network.stop()
        whole = self.path.read_bytes()
        for damaged in (b"not a database" * 99, whole[:-8192] + b"\xff" * 8192, whole[:5000]):
            self.path.write_bytes(damaged)
            self.assertRefusedUntouched("is damaged")

    def test_a_newer_schema_is_refused(self):
        self.network.stop()
        with closing(sqlite3.connect(self.path)) as connection:
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
        self.assertRefusedUntouched("newer Culture")
