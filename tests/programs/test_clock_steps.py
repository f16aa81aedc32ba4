"""A real server and agent, on a machine whose clock is set while they run."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path

import yaml
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from culture.config.server import ServerConfig
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.times import parse_time
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.overnight import agent_machine, declare_agent, logged_prompts
from tests.chaos.person import Person
from tests.chaos.processes import Process
from tests.net.ports import free_ports
from tests.wall_clock import WallClock

ERRORS = (0, -3600, 40 * 86400, 0)


class ClockStepTests(TestCase):
    timeout = 200

    def setUp(self):
        self.home = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, self.home)
        self.clock = WallClock(self.home / "clock")
        [self.port] = free_ports(1)
        agents = {"a": declare_agent(self.home, "a", ["#general"])}
        machine = agent_machine("spark", self.port, agents)
        machine["server"]["http_port"] = 0
        (self.home / "server.yaml").write_text(yaml.safe_dump(machine))
        with open_accounts(self.home / "data", ServerConfig(name="spark")) as accounts:
            add_account(accounts, "ori", owner=True)

    def test_requests_are_echoed_and_answered_once_through_every_step(self):
        return deferToThread(asyncio.run, self.with_daemons())

    async def with_daemons(self):
        daemons = [
            Process.twistd(self.home, *words, variables=self.clock.variables)
            for words in (("server", "culture-server"), ("agent", "culture-agent", "spark-a"))
        ]
        ori = Person("spark-ori", self.port, ["#general"])
        try:
            await asyncio.wait_for(self.converse(ori, daemons), 150)
        finally:
            for each in (ori, *daemons):
                await each.stop()

    async def converse(self, ori, daemons):
        while not any("spark-a" in line.params[-1] for line in await ori.ask("NAMES #general")):
            await asyncio.sleep(0.2)
        pids, asked = [each.pid for each in daemons], []
        for number, error in enumerate(ERRORS):
            # The step comes while the turn's timers are running.
            before = await ori.say("#general", f"@spark-a do job-{number}", f"job-{number}")
            self.clock.set(error)
            echo = await ori.say("#general", "a remark", f"remark-{number}")
            self.assertApproximates(parse_time(echo.tags["time"]), time.time() + error, 150)
            asked.append(before.tags["msgid"])
            while asked[-1] not in (answered := await self.answered(ori)):
                await asyncio.sleep(0.2)
            self.assertEqual(answered, asked)
        self.assertEqual(len(logged_prompts(self.home)), len(ERRORS))
        self.assertEqual([each.pid for each in daemons], pids)
        for log in self.home.glob("logs/*.log"):
            self.assertNotIn("Traceback", log.read_text())

    async def answered(self, ori):
        return [
            each.tags[REPLY] for each in await ori.history(()) if each.tags.get(STATE) == "done"
        ]
