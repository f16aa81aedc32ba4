"""Syncs and checkpoints."""

import os
import shutil
import tempfile
from pathlib import Path

from twisted.internet.defer import Deferred, execute
from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.server.store.database import Database
from culture.server.store.disk import CHECKPOINT_BYTES, SYNC_SECONDS, Disk
from culture.server.store.records import Records
from culture.sqlite import StorageFault
from tests.server.case import ServerCase


class HeldWorkers:
    def __init__(self):
        self.jobs = []

    def run(self, *job):
        self.jobs.append((job, Deferred()))
        return self.jobs[-1][1]

    def finish(self):
        job, done = self.jobs.pop(0)
        execute(*job).chainDeferred(done)


class DiskTests(SynchronousTestCase):
    def setUp(self):
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        self.database = Database(directory, fsync=False)
        self.addCleanup(self.database.close)
        self.clock, self.workers = Clock(), HeldWorkers()
        self.disk = Disk(self.clock, self.database, self.workers)
        self.clock.advance(SYNC_SECONDS)
        self.workers.finish()

    def commit(self, value="value"):
        Records(self.database, "test").put("", str(len(value)), value)

    def test_later_commits_do_not_put_off_a_sync_and_quiet_needs_none(self):
        for _ in range(2):
            self.assertEqual(self.workers.jobs, [])
            self.commit()
            self.clock.advance(SYNC_SECONDS / 2)
        self.workers.finish()
        self.assertEqual((self.workers.jobs, self.clock.getDelayedCalls()), ([], []))

    def test_those_who_wait_share_a_sync_that_begins_after_they_ask(self):
        first, *others = (self.disk.synced() for _ in range(3))
        self.workers.finish()
        self.successResultOf(first)
        self.assertFalse(any(each.called for each in others))
        self.workers.finish()
        self.assertEqual([self.successResultOf(each) for each in others], [None, None])
        self.assertEqual(self.workers.jobs, [])

    def test_a_failed_sync_is_told_and_tried_again(self):
        def broken(descriptor):
            raise OSError("the disk has gone")

        self.patch(os, "fsync", broken)
        waiter = self.disk.synced()
        self.workers.finish()
        self.failureResultOf(waiter, StorageFault)
        self.clock.advance(SYNC_SECONDS)
        self.assertEqual(len(self.workers.jobs), 1)

    def test_a_long_log_is_checkpointed_by_a_worker_and_then_starts_over(self):
        path = self.database.path
        self.commit("x" * (CHECKPOINT_BYTES + 2**20))
        self.clock.advance(SYNC_SECONDS)
        self.workers.finish()
        self.assertLess(path.stat().st_size, CHECKPOINT_BYTES)
        self.workers.finish()
        self.assertGreater(path.stat().st_size, CHECKPOINT_BYTES)
        self.commit()
        self.assertEqual(os.path.getsize(f"{path}-wal"), CHECKPOINT_BYTES)

    def test_the_log_is_bounded_even_if_no_worker_gets_to_it(self):
        for letter in "abcdefghijklmnopqrst":
            self.commit(letter * (CHECKPOINT_BYTES // 4))
            self.assertLess(os.path.getsize(f"{self.database.path}-wal"), 3 * CHECKPOINT_BYTES)


class ServerTests(ServerCase):
    def test_a_message_is_synced_within_a_second(self):
        ori, synced = self.client("ori", join="#general"), []
        self.network.advance(5)
        self.patch(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
        ori.send("PRIVMSG #general :hello")
        self.assertEqual(synced, [])
        self.network.advance(0.9)
        self.assertEqual(synced, [os.stat(f"{self.network.server.database.path}-wal").st_ino])
