"""The command, in a process of its own, and an agent on a linked server."""

import json
import os
from unittest import mock

from twisted.internet import reactor
from twisted.internet.defer import Deferred

from culture.client import actions, work
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.extensions import REFUSED, REPLY
from culture.protocol.work import Activity, Kind, RequestReport, State, StatusReport
from culture.testing.lines import PASSWORD
from culture.testing.waiting import wait_until
from tests.cli.subprocesses import culture
from tests.client.wire import Recorder
from tests.server.federation.case import DirectCase


class LinkedWorkTests(DirectCase):
    async def test_an_agent_of_another_server_is_listed_digested_and_commanded(self):
        spark, thor = await self.link()
        ori = await self.person(spark, "ori")
        server = {"name": "spark", "host": "127.0.0.1", "port": spark.port}
        (self.root / "server.yaml").write_text(json.dumps({"server": server}))
        (self.root / "login.json").write_text(json.dumps({"account": "ori", "password": PASSWORD}))
        homes = dict.fromkeys(("XDG_RUNTIME_DIR", "HOME", "CULTURE_HOME"), str(self.root))
        self.enterContext(mock.patch.dict(os.environ, homes, clear=True))
        thor.add_account("far", agent=True)
        seen = Recorder()
        far = await connect(reactor, thor.endpoint(), Login("thor-far", PASSWORD), seen)
        self.addCleanup(far.close)
        await self.settle()
        await actions.join(far, "#ops")
        await self.do(ori, "PRIVMSG #ops :@thor-far build it")
        asked = await wait_until(reactor, lambda: seen.chats and seen.chats.pop(), "the request")
        await work.report(far, StatusReport(Activity.WORKING, "working on request 7"))
        report = RequestReport(
            asked.msgid, 7, Kind.MENTION, "#ops", State.WORKING, 1, 1, "spark-ori"
        )
        await work.report(far, report)
        await self.settle()
        self.assertRegex((await culture("status"))[1], "thor-far +working")

        cancelling = Deferred.fromCoroutine(culture("agent", "cancel", "far", "7"))
        command = await wait_until(reactor, lambda: seen.chats and seen.chats.pop(), "the command")
        self.assertEqual((command.text, command.account), ("!stop 7", "spark-ori"))
        self.assertIn("+culture.dev/aside", command.tags)
        await far.say("spark-ori", "No.", {REPLY: command.msgid, REFUSED: ""}, notice=True)
        self.assertEqual(await cancelling, (1, "", "culture: No.\n"))

        await far.close()
        await self.settle()
        printed = (await culture("digest"))[1]
        self.assertIn("thor-far is down, with 1 open request.", printed)
        self.assertIn('7 from spark-ori in #ops "@thor-far build it" (unfinished', printed)
