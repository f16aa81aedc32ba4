"""The channel commands as a person, against a real server."""

import json
import os

from twisted.internet import reactor
from twisted.internet.defer import Deferred

from culture.client import actions
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.extensions import REPLY, STATE
from culture.testing.lines import PASSWORD
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until
from tests.cli.subprocesses import culture
from tests.client.wire import Recorder
from tests.ipc.daemon import DaemonCase

CODE = "def f():\n\treturn '\\n' + '漢🙂'  \n\n" * 100 + "x" * 18_000


class AsAPersonTests(DaemonCase):
    async def setUp(self):
        super().setUp()
        del os.environ["CULTURE_NICK"]
        self.server = LocalServer(reactor, self.root)
        self.addCleanup(lambda: Deferred.fromCoroutine(self.server.stop()))
        self.server.add_account("ori", owner=True)
        self.server.add_account("a", agent=True)
        (self.root / "server.yaml").write_text(
            f"server: {{name: spark, host: 127.0.0.1, port: {self.server.port}}}\n"
            f"agents: {{a: {self.root}}}\n"
        )
        self.login = self.root / "login.json"
        self.login.write_text(
            json.dumps({"account": "ori", "password": PASSWORD}), encoding="utf-8-sig"
        )
        self.seen = Recorder()
        endpoint = self.server.endpoint()
        self.agent = await connect(reactor, endpoint, Login("spark-a", PASSWORD), self.seen)
        self.addCleanup(self.agent.close)
        await actions.join(self.agent, "#c")

    async def data(self, *words, **options):
        status, output, errors = await culture("channel", *words, "--json", **options)
        self.assertEqual((status, errors), (0, ""))
        return json.loads(output)

    async def failure(self, *words):
        status, _, errors = await culture(*words)
        self.assertEqual(status, 1)
        self.assertNotIn("Traceback", errors)
        return errors

    def hear(self):
        def from_the_person():
            return next((chat for chat in self.seen.chats if chat.account), None)

        return wait_until(reactor, from_the_person, "a message")

    async def test_a_room_is_made_and_a_thread_held_in_it(self):
        made = ("create-room", "py", "Python", "help", "--tags", "a,b", "--instructions", "-")
        room = await self.data(*made, stdin=b"One.\r\n\r\n\tTwo.\r\n")
        self.assertEqual(
            [room[key] for key in ("purpose", "tags", "instructions")],
            ["Python help", "a,b", "One.\n\n\tTwo."],
        )
        await self.data("message", "#py", "-", "--thread", "auth", stdin=CODE.encode())
        await self.data("close-thread", "#py", "auth")
        read = (await self.data("thread", "#py", "auth"))["messages"]
        self.assertEqual(
            [each["text"] for each in read],
            [CODE, "[Thread auth closed] (1 participants, 1 messages)"],
        )
        late = await self.failure("channel", "message", "#py", "x", "--thread", "auth")
        self.assertIn("closed", late)

    async def test_code_is_sent_read_and_found_intact(self):
        sent = await self.data("message", "#c", "-", stdin=CODE.encode())
        heard = await self.hear()
        self.assertEqual(
            (heard.sender, heard.text, heard.msgid), ("spark-ori", CODE, sent["msgid"])
        )
        await self.agent.say("#c", "A Needle")
        read = (await self.data("read", "#c"))["messages"]
        self.assertEqual([each["text"] for each in read], [CODE, "A Needle"])
        found = (await self.data("search", "#c", "needle"))["messages"]
        self.assertEqual(
            [(each["nick"], each["text"]) for each in found], [("spark-a", "A Needle")]
        )

    async def test_the_sender_is_told_of_an_agent_that_does_not_exist(self):
        _, output, _ = await culture("channel", "message", "#c", "@wrtier do x")
        self.assertIn("wrtier", output)

    async def test_joining_lasts_until_parting_and_a_typo_makes_no_channel(self):
        self.assertIn("#typo", await self.failure("channel", "message", "#typo", "hi"))
        self.assertEqual((await self.data("topic", "#c", "Plans"))["topic"], "Plans")
        listed = {each["channel"]: each for each in (await self.data("list"))["channels"]}
        self.assertNotIn("#typo", listed)
        self.assertEqual((listed["#c"]["topic"], listed["#c"]["joined"]), ("Plans", True))
        await self.data("part", "#c")
        members = (await self.data("who", "#c"))["members"]
        self.assertEqual([each["nick"] for each in members], ["spark-a"])

    async def test_a_question_waits_for_an_answer_that_is_not_a_notice(self):
        asking = Deferred.fromCoroutine(self.data("ask", "#c", "@a ready?"))
        await self.hear()
        await self.agent.say("#c", "Queued.", notice=True)
        await self.agent.say("#c", "Yes.")
        self.assertEqual((await asking)["text"], "Yes.")
        errors = await self.failure("channel", "ask", "spark-a", "Sure?", "--timeout", "1")
        self.assertIn("nobody replied", errors)

    async def test_a_question_shows_its_notices_and_fails_at_once_when_it_is_refused(self):
        asking = Deferred.fromCoroutine(self.failure("channel", "ask", "#c", "@a ready?"))
        asked = await self.hear()
        for state, text in (("queued", "It is queued."), ("refused", "The budget is spent.")):
            await self.agent.say("#c", text, {REPLY: asked.msgid, STATE: state}, notice=True)
        self.assertEqual(await asking, "culture: It is queued.\nculture: The budget is spent.\n")

    async def test_a_question_shows_that_its_agent_is_not_there(self):
        await self.agent.close()
        errors = await self.failure("channel", "ask", "#c", "@a ready?", "--timeout", "1")
        self.assertIn("spark-a is offline", errors)

    async def test_an_agent_is_messaged_by_its_suffix(self):
        self.assertEqual(
            await culture("agent", "message", "a", "hi"), (0, "Sent to spark-a.\n", "")
        )
        self.assertTrue((await self.hear()).direct)
        self.assertIn("No such nick", await self.failure("agent", "message", "nobody", "hi"))

    async def test_another_homes_agent_of_the_same_nick_is_not_commanded(self):
        self.listen()
        self.assertIn("spark-a is not running", await self.failure("agent", "sleep", "a"))
        await culture("digest")
        self.assertEqual(self.calls, [])

    async def test_a_login_that_will_not_do_is_explained(self):
        self.login.write_text('{"account": "ori", "password": "wrong"}')
        self.assertIn("refused the password", await self.failure("channel", "list"))
        self.login.write_text("ori:pw")
        self.assertIn("should hold", await self.failure("channel", "list"))
        self.login.unlink()
        self.assertIn("culture up", await self.failure("channel", "list"))
