"""The SQLite wrapper. tests/server/test_storage.py has the faults of a real file."""

import tempfile
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.sqlite import Database, Schema, StorageFault, statements_in

FIRST = statements_in("CREATE TABLE t (a UNIQUE); -- One; two.\nINSERT INTO t VALUES (';')")


class DatabaseTests(SynchronousTestCase):
    def setUp(self):
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "test.db"

    def open(self, *migrations):
        database = Database(self.path, Schema([FIRST, *migrations]), fsync=False, patience=0)
        self.addCleanup(database.close)
        return database

    def test_an_inner_transaction_can_fail_alone(self):
        database = self.open()
        with database.transaction():
            database.write("INSERT INTO t VALUES (?)", (1,))
            with self.assertRaises(ValueError), database.transaction():
                database.write("INSERT INTO t VALUES (?)", (2,))
                raise ValueError
        self.assertEqual(database.query("SELECT a FROM t ORDER BY rowid"), [(";",), (1,)])

    def test_a_lock_passes_and_a_broken_constraint_does_not(self):
        database, other = self.open(), self.open()
        insert = "INSERT INTO t VALUES (?)"
        with other.transaction():
            locked = self.assertRaises(StorageFault, database.write, insert, (1,))
        doubled = self.assertRaises(StorageFault, database.write, insert, (1,), (1,))
        self.assertEqual((locked.is_passing, doubled.is_passing), (True, False))
        self.assertEqual(database.query("SELECT a FROM t"), [(";",)])

    def test_a_migration_that_fails_changes_nothing(self):
        self.open().close()
        self.assertRaises(StorageFault, self.open, ["DELETE FROM t"], ["not SQL"])
        self.assertEqual(self.open().query("SELECT a FROM t"), [(";",)])
