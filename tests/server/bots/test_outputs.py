import json
from textwrap import dedent

from twisted.internet import reactor
from twisted.trial.unittest import TestCase
from twisted.web.resource import Resource
from twisted.web.server import Site

from culture.net import post_queue
from culture.net.poster import Poster
from culture.server.bots.running import pending as tasks
from culture.server.bots.running.handlers import TIMEOUT_SECONDS
from culture.server.bots.running.running_bot import MAX_HOPS
from culture.server.store.bots import BotRecords
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until
from tests.server.bots.case import BUILD, CI, BotCase, events, on_event, said
from tests.server.case import texts


class OutputTests(BotCase):
    def test_an_agent_is_mentioned_once_in_a_channel_that_it_is_in(self):
        self.agent("a", join="#ops,#dev")
        self.ori.ask("JOIN #ops,#dev")
        self.write_bot("ci", "output: {channels: builds ops dev, template: Hi, mention: a}")
        self.post("/ci")
        self.assertEqual(said(self.ori), [("#builds", "Hi"), ("#ops", "@a Hi"), ("#dev", "Hi")])

    def test_a_mention_of_one_who_is_not_there_is_reported(self):
        self.write_bot("ci", CI + "      mention: spark-a")
        self.ori.take()
        self.post("/ci")
        message, notice = texts(self.ori.take())
        self.assertEqual(message, "@spark-a api: failed")
        self.assertEqual(notice, "The bot ci: it mentions spark-a, who is not in #builds")

    def test_a_mention_in_a_thread_stays_in_the_thread(self):
        self.agent("a", join="#builds")
        self.write_bot("ci", "output: {channels: builds, template: '[thread:x] Hi', mention: a}")
        self.post("/ci")
        self.assertEqual(said(self.ori), [("#builds", "[thread:x] @a Hi")])

    def test_the_owner_gets_a_direct_message(self):
        self.write_bot("ci", CI + "      dm_owner: true")
        self.post("/ci")
        self.assertEqual(said(self.ori), [("#builds", "api: failed"), ("spark-ori", "api: failed")])

    def test_one_closed_channel_does_not_silence_the_others(self):
        self.ori.ask("JOIN #closed", "MODE #closed +i")
        self.write_bot("ci", "output: {channels: closed builds}")
        self.assertEqual(self.post("/ci").body["posted"], ["#builds"])
        self.assertIn("cannot join #closed", self.record("ci").problem)

    def test_a_bot_that_is_shut_out_fails_until_it_is_invited(self):
        self.ori.ask("MODE #builds +i")
        self.write_bot("ci", CI)
        self.assertEqual(self.post("/ci").status, 500)
        self.ori.ask("INVITE spark-ci #builds")
        self.restart()
        self.assertEqual(self.post("/ci").status, 200)
        self.assertFalse(self.record("ci").failing)

    def test_a_follow_on_event_is_shown_and_triggers_another_bot(self):
        fires = '      fires_event: {type: ci.done, data: {repo: "{{ body.repo|upper }}"}}'
        self.write_bot("ci", CI + fires)
        self.write_bot(
            "cd", on_event("type == 'ci.done'", channels="builds", template="{event.data.repo}")
        )
        self.ori.ask("JOIN #system")
        self.post("/ci")
        lines = self.ori.take("PRIVMSG")
        self.assertEqual(
            texts(lines), ["api: failed", 'spark-ci fired ci.done: {"repo": "API"}', "API"]
        )
        self.assertEqual(events(lines)[0]["data"], {"repo": "API"})


class HandlerTests(BotCase):
    SLOW = """
        from twisted.internet.defer import Deferred

        async def handle(fields):
            await Deferred()
    """

    def test_plain_and_async_handlers_replace_the_template(self):
        for kind in ("def", "async def"):
            self.write_bot(
                "ci", CI, f"{kind} handle(fields): return '@a ' + fields['body']['repo']"
            )
            self.post("/ci")
            self.assertEqual(said(self.ori), [("#builds", "@\u2060a api")])

    def test_none_means_no_output_of_any_kind(self):
        self.ori.ask("JOIN #system")
        self.write_bot("ci", CI + "      fires_event: {type: ci.done}", "def handle(fields): pass")
        self.assertEqual(self.post("/ci").body["posted"], [])
        self.assertEqual(said(self.ori), [])

    def test_a_failure_is_reported_and_the_next_run_goes_ahead(self):
        for line, words in {
            "1 / 0": "ZeroDivisionError: division by zero at line 2",
            "raise SystemExit(3)": "SystemExit: 3",
            "return 7": "text or None, not int",
        }.items():
            for kind in ("def", "async def"):
                self.write_bot(
                    "ci", CI, f"{kind} handle(f):\n  if f['body']: {line}\n  return 'ok'"
                )
                self.assertEqual(self.post("/ci").status, 500)
                self.assertIn(words, self.ori.take("NOTICE")[0].params[1])
                self.assertEqual(self.post("/ci", {}).status, 200)

    def test_a_handler_that_hangs_is_given_up_on(self):
        self.write_bot("ci", CI, self.SLOW)
        caller = self.call("/ci", headers={"Webhook-Id": "1"})
        self.assertEqual(self.post("/ci", headers={"Webhook-Id": "1"}).status, 409)
        self.assertIsNone(caller.answer)
        self.network.advance(TIMEOUT_SECONDS - 0.5)
        self.assertIsNone(caller.answer)
        self.network.advance(0.5)
        self.assertEqual(caller.answer.status, 500)
        self.assertIn("timed out", self.record("ci").problem)

    def test_so_is_one_that_will_not_be_cancelled(self):
        stubborn = """
            from twisted.internet.defer import Deferred

            async def handle(fields):
                for attempt in range(3):
                    try:
                        return await Deferred()
                    except Exception:
                        pass
        """
        self.write_bot("ci", CI, stubborn)
        caller = self.call("/ci")
        self.network.advance(TIMEOUT_SECONDS)
        self.assertEqual(caller.answer.status, 500)


class Receiver(Resource):
    isLeaf = True

    def __init__(self, *statuses):
        super().__init__()
        self.statuses, self.bodies = list(statuses), []

    def render_POST(self, request):
        self.bodies.append(json.load(request.content))
        request.setResponseCode(self.statuses.pop(0))
        request.setHeader("connection", "close")
        return b""


class OutboundTests(TestCase):
    timeout = 60

    def setUp(self):
        self.patch(post_queue, "RETRY_POLICY", lambda failures: 0)
        self.server = LocalServer(reactor, self.mktemp())
        self.addCleanup(self.server.stop)
        self.url = f"http://127.0.0.1:{self.server.http_port}/ci"

    def write_bot(self, url, handler=None):
        folder = self.server.home.bots / "ci"
        folder.mkdir(parents=True)
        (folder / "bot.yaml").write_text(
            f"output: {{webhook: '{url}', template: '<!here> {{body}}'}}"
        )
        if handler:
            (folder / "handler.py").write_text(handler)

    def listen(self, *statuses):
        receiver = Receiver(*statuses)
        port = reactor.listenTCP(0, Site(receiver, timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        self.write_bot(f"http://127.0.0.1:{port.getHost().port}/hunter2")
        return receiver

    def record(self):
        return BotRecords(self.server.server.database).get("ci")

    async def test_a_post_is_tried_again_and_stays_text(self):
        receiver = self.listen(503, 200)
        await Poster(reactor).post(self.url, "hi")
        await wait_until(reactor, lambda: not receiver.statuses, "two tries")
        first, second = receiver.bodies
        self.assertEqual(first, second)
        self.assertEqual((first["bot"], first["message"]), ("spark-ci", "<!here> hi"))
        self.assertEqual(first["text"], "&lt;!here&gt; hi")

    async def test_giving_up_is_reported_without_the_url(self):
        self.listen(400)
        await Poster(reactor).post(self.url, BUILD)
        problem = await wait_until(reactor, lambda: self.record().problem, "the report")
        self.assertEqual(problem, "its webhook missed a post: HTTP 400")

    async def test_a_bot_that_posts_to_itself_stops(self):
        self.write_bot(self.url)
        await Poster(reactor).post(self.url, BUILD)
        await wait_until(reactor, lambda: "422" in (self.record().problem or ""), "the refusal")
        self.assertEqual(self.record().runs, MAX_HOPS)

    async def test_a_handler_that_hangs_does_not_keep_the_server_from_stopping(self):
        self.patch(tasks, "GRACE_SECONDS", 0)
        self.write_bot(self.url, dedent(HandlerTests.SLOW))
        posted = Poster(reactor).post(self.url, BUILD)
        await wait_until(reactor, lambda: self.record().holds_nick, "the bot")
        await self.server.stop()
        self.assertIn((await posted).reason, ("HTTP 500", "HTTP 503"))
