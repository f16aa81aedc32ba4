"""A short run of ``make chaos``."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from tests.chaos.faults import MIX
from tests.chaos.overnight import Night
from tests.chaos.task_kills import KILLS
from tests.chaos.task_night import TaskNight


class ShortNightTests(TestCase):
    timeout = 600

    async def night(self, requests, faults, **options):
        home = Path(tempfile.mkdtemp(prefix="chaos-"))
        self.addCleanup(shutil.rmtree, home)
        night = Night(home, seed=1, **options)
        verdict = await deferToThread(asyncio.run, night.run(requests, faults))
        return verdict, night.faults

    async def test_every_request_gets_one_outcome(self):
        verdict, faults = await self.night(100, 12, agents=4)
        self.assertEqual(dict(verdict.faults), {})
        self.assertEqual(set(faults.counts), set(MIX))
        self.assertEqual(verdict.outcomes.total(), 100)
        self.assertGreater(verdict.outcomes["done"], 80)

    async def test_fails_without_catch_up(self):
        mix = {"daemon killed": 1}
        verdict, _ = await self.night(12, 3, sabotage="catch-up", patience=3, agents=1, mix=mix)
        self.assertIn("without an outcome", verdict.faults)

    async def test_fails_without_the_claim(self):
        mix = {"ledger restored": 1}
        verdict, _ = await self.night(16, 2, sabotage="claim", patience=4, agents=1, mix=mix)
        self.assertIn("run twice", verdict.faults)


class ShortNightOfTasksTests(TestCase):
    skip = None if sys.platform == "linux" else "it finds the processes to kill in /proc"
    timeout = 600

    async def test_every_task_lands_once_or_is_dropped(self):
        home = Path(tempfile.mkdtemp(prefix="chaos-"))
        self.addCleanup(shutil.rmtree, home)
        night = TaskNight(home, seed=1, drop_every=9)
        verdict = await deferToThread(asyncio.run, night.run(tasks=20, kills=len(KILLS)))
        self.assertEqual(dict(verdict.faults), {})
        self.assertEqual(set(night.kills.counts), set(KILLS))
        self.assertEqual(len(night.dropped), 2)
        self.assertEqual(verdict.outcomes.total(), 20)
