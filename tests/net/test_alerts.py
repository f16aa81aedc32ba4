import json
import stat
from pathlib import Path

from twisted.internet import reactor
from twisted.internet.defer import Deferred, DeferredQueue
from twisted.trial.unittest import SynchronousTestCase, TestCase
from twisted.web.resource import Resource
from twisted.web.server import Site

from culture.config.daemon import Webhooks
from culture.net.alerts import MAX_ALERTS, Alerts
from culture.net.outcomes import Delivered, Rejected, RetryLater
from culture.testing.clock import SettableClock
from culture.testing.waiting import wait_until


class AlertTests(SynchronousTestCase):
    def setUp(self):
        self.clock, self.directory = SettableClock(), Path(self.mktemp())
        self.announced, self.bodies, self.replies = [], [], []

    def start(self, url="https://hooks.invalid/secret", **settings):
        alerts = Alerts(
            self.clock,
            Webhooks(url=url, **settings),
            "spark-a",
            self.directory,
            lambda *line: self.announced.append(line),
            poster=self,
            retry_policy=lambda failures: 10 * failures,
        )
        alerts.startService()
        return alerts

    def post(self, url, body):
        self.url = url
        self.bodies.append(body)
        self.replies.append(Deferred())
        return self.replies[-1]

    def answer(self, outcome):
        self.replies[-1].callback(outcome)

    @property
    def posted(self):
        return [body["message"] for body in self.bodies]

    def test_only_chosen_events_go_to_the_channel_and_the_webhook(self):
        alerts = self.start(events=("agent_error",), irc_channel="#ops")
        self.assertTrue(alerts.sends("agent_error"))
        self.assertFalse(alerts.sends("agent_timeout"))
        alerts.raise_alert("agent_complete", "done")
        alerts.raise_alert("agent_error", "broke")
        self.assertEqual(self.announced, [("#ops", "[agent_error] spark-a: broke")])
        self.assertEqual(self.posted, ["broke"])

    def test_a_webhook_links_to_the_request_however_long_the_text_is(self):
        alerts = self.start(console_url="https://chat.example.org/")
        alerts.raise_alert("agent_error", "x" * 5000, request=7)
        link, [body] = "https://chat.example.org/#/request?agent=spark-a&number=7", self.bodies
        self.assertEqual(body["url"], link)
        self.assertEqual((len(body["content"]), body["content"].split("\n")[1]), (2000, link))
        self.assertEqual(body["text"].split("\n")[1], link.replace("&", "&amp;"))

    def test_with_no_url_only_the_channel_is_told(self):
        self.start(url=None).raise_alert("agent_error", "broke")
        self.assertEqual((len(self.announced), self.posted), (1, []))
        self.assertFalse(self.directory.exists())

    def test_retries_back_off_obey_retry_after_and_keep_the_order(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "one")
        for after, delay in [(0, 10), (0, 20), (100, 100), (10**9, 3600)]:
            self.answer(RetryLater("HTTP 503", after))
            attempts = len(self.posted)
            alerts.raise_alert("agent_error", "two")
            self.clock.advance(delay - 1)
            self.assertEqual(len(self.posted), attempts)
            self.clock.advance(1)
        self.assertEqual(alerts.problem, "HTTP 503")
        self.answer(Delivered())
        self.assertEqual((self.posted, alerts.problem), (["one"] * 5 + ["two"], None))

    def test_a_rejected_or_day_old_alert_makes_way(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "rejected")
        alerts.raise_alert("agent_error", "old")
        self.answer(Rejected("HTTP 400"))
        self.answer(RetryLater("HTTP 500"))
        self.clock.advance(25 * 3600)
        alerts.raise_alert("agent_error", "new")
        self.assertEqual(self.posted, ["rejected", "old", "new"])

    def test_what_waits_outlives_a_restart_in_a_private_file_without_the_url(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "one")
        alerts.raise_alert("agent_error", "two")
        self.answer(Delivered())
        self.answer(RetryLater("HTTP 500"))
        alerts.stopService()
        self.assertEqual(self.clock.getDelayedCalls(), [])
        [file] = self.directory.iterdir()
        self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600)
        self.assertNotIn("secret", file.read_text())
        self.start()
        self.assertEqual(self.posted, ["one", "two", "two"])
        self.assertEqual((self.bodies[1], len(self.announced)), (self.bodies[2], 2))

    def test_a_full_queue_drops_the_oldest(self):
        alerts = self.start()
        for number in range(MAX_ALERTS + 5):
            alerts.raise_alert("agent_error", str(number))
        self.answer(Delivered())
        self.assertEqual(self.posted, ["0", "5"])

    def test_a_flood_of_one_kind_pushes_out_no_other(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "first")
        alerts.raise_alert("agent_question", "may I?")
        for number in range(2 * MAX_ALERTS):
            alerts.raise_alert("agent_error", str(number))
        self.answer(Delivered())
        self.assertEqual(self.posted, ["first", "may I?"])

    def test_the_day_is_one_of_trying_whatever_the_wall_clock_says(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "one")
        self.clock.step(400 * 86400)
        for _ in range(2):
            self.clock.advance(13 * 3600)
            alerts.stopService()
            alerts = self.start()
        self.assertEqual((self.posted, alerts.waiting), (["one", "one"], 0))

    def test_a_file_of_the_first_release_is_delivered(self):
        self.directory.mkdir()
        alert = {"id": "i", "event": "agent_error", "agent": "a", "text": "old", "time": 60}
        (self.directory / "alerts.json").write_text(json.dumps({"version": 1, "alerts": [alert]}))
        self.start()
        [body] = self.bodies
        self.assertEqual(
            (body["alert_id"], body["message"], body["time"][:16]), ("i", "old", "1970-01-01T00:01")
        )

    def test_what_waits_goes_to_a_new_url_at_once(self):
        alerts = self.start()
        alerts.raise_alert("agent_error", "one")
        self.answer(RetryLater("HTTP 503"))
        alerts.reconfigure(Webhooks(url="https://new.invalid/"))
        self.assertEqual((self.posted, self.url), (["one", "one"], "https://new.invalid/"))

    def test_an_unreadable_queue_is_kept_aside(self):
        self.directory.mkdir()
        for content in ["{", "[]", '{"version": 2, "alerts": []}', '{"version": 1, "alerts": [1]}']:
            (self.directory / "alerts.json").write_text(content)
            self.start().raise_alert("agent_error", content)
            self.assertEqual(self.posted[-1], content)
            self.assertEqual((self.directory / "alerts.unreadable").read_text(), content)

    def test_a_disk_that_fails_does_not_stop_the_alert(self):
        self.directory.write_text("a file where the folder should be")
        self.start().raise_alert("agent_error", "disk full")
        self.assertEqual(self.posted, ["disk full"])


class Flaky(Resource):
    isLeaf = True

    def __init__(self):
        self.statuses, self.bodies = [500, 204], DeferredQueue()

    def render_POST(self, request):
        request.setResponseCode(self.statuses.pop(0))
        self.bodies.put(json.load(request.content))
        return b""


class DeliveryTests(TestCase):
    async def test_an_alert_reaches_a_real_receiver_after_a_failure(self):
        receiver = Flaky()
        port = reactor.listenTCP(0, Site(receiver, timeout=None), interface="127.0.0.1")
        self.addCleanup(port.stopListening)
        config = Webhooks(url=f"http://127.0.0.1:{port.getHost().port}/")
        alerts = Alerts(
            reactor, config, "a", Path(self.mktemp()), lambda *_: None, retry_policy=lambda _: 0
        )
        alerts.startService()
        self.addCleanup(alerts.stopService)
        alerts.raise_alert("agent_error", "broke")
        first, second = await receiver.bodies.get(), await receiver.bodies.get()
        self.assertEqual((first["message"], first), ("broke", second))
        await wait_until(reactor, lambda: alerts.problem is None, "delivery")
