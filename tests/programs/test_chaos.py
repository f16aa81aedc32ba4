"""A short run of ``make chaos``."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from tests.chaos.overnight import Night


class ShortNightTests(TestCase):
    timeout = 600

    async def night(self, requests, faults, **options):
        home = Path(tempfile.mkdtemp(prefix="chaos-"))
        self.addCleanup(shutil.rmtree, home)
        night = Night(home, seed=1, **options)
        return await deferToThread(asyncio.run, night.run(requests, faults))

    async def test_every_request_gets_one_outcome(self):
        verdict = await self.night(120, 18)
        self.assertEqual(dict(verdict.faults), {})
        self.assertEqual(verdict.outcomes.total(), 120)
        self.assertGreater(verdict.outcomes["done"], 90)

    async def test_fails_without_catch_up(self):
        verdict = await self.night(100, 9, sabotage="catch-up", patience=5)
        self.assertIn("without an outcome", verdict.faults)
