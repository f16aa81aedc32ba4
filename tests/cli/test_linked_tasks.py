"""``culture task``, in a process of its own, for the backlog of another machine."""

import json
import os
from unittest import mock

from twisted.internet import reactor

from culture.client import work
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.tasks import Workplace
from culture.testing.lines import PASSWORD
from tests.cli.subprocesses import culture
from tests.cli.test_record import own_link
from tests.client.wire import Recorder
from tests.server.federation.case import DirectCase
from tests.server.work.case import STATUS


class LinkedTaskTests(DirectCase):
    def machine(self, name, *arguments):
        with mock.patch("tests.server.federation.case.Link", own_link):
            return super().machine(name, *arguments)

    async def task(self, *words):
        status, printed, errors = await culture("task", *words)
        self.assertEqual(status, 0, errors)
        await self.settle()
        return printed

    async def test_a_task_is_added_listed_answered_and_dropped_from_afar(self):
        spark, thor = await self.link()
        await self.person(spark, "ori")
        accounts = spark.server.accounts
        accounts.set_owner(accounts.find("ori"), True)
        server = {"name": "spark", "host": "127.0.0.1", "port": spark.port}
        (self.root / "server.yaml").write_text(json.dumps({"server": server}))
        (self.root / "login.json").write_text(json.dumps({"account": "ori", "password": PASSWORD}))
        homes = dict.fromkeys(("XDG_RUNTIME_DIR", "HOME", "CULTURE_HOME"), str(self.root))
        self.enterContext(mock.patch.dict(os.environ, homes, clear=True))
        thor.add_account("far", agent=True)
        login = Login("thor-far", PASSWORD, instance="0a1b2c3d")
        far = await connect(reactor, thor.endpoint(), login, Recorder())
        self.addCleanup(far.close)
        await work.report(far, STATUS)
        await work.report(far, Workplace("/src/app", parallel_tasks=0))
        await self.settle()

        self.assertEqual(await self.task("add", "--to", "far", "One"), "Added task thor:1: One\n")
        [row] = json.loads(await self.task("list", "--json"))
        self.assertEqual((row["server"], row["number"], row["state"]), ("thor", 1, "queued"))
        await self.task("answer", "thor:1", "In red.")
        self.assertIn("spark-ori: In red.", await self.task("show", "1"))
        self.assertIn("Tasks: 1 queued.", (await culture("digest"))[1])
        self.assertEqual(await self.task("drop", "1"), "Task thor:1 is dropped.\n")
