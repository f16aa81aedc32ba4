import hmac
import json

from culture.server.bots.running import running_bot as running
from culture.server.bots.running.handlers import TIMEOUT_SECONDS
from culture.server.bots.webhooks.inbox import MAX_TRIES
from culture.server.bots.webhooks.resource import ANSWER_SECONDS
from culture.server.listeners.http import MAX_BODY_BYTES, MAX_SIGNED_BODY_BYTES
from culture.server.store import deliveries
from tests.server.bots.case import BotCase, said

SIGNED = "trigger: {secret: s}\noutput: {channels: builds, template: '{body.n}'}"
HANGS = """
    from twisted.internet.defer import Deferred

    async def handle(fields):
        await Deferred()
"""
QUEUED = (202, {"ok": True, "queued": True})


def signature(body, secret="s"):
    return {"X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}


class InboxTests(BotCase):
    def setUp(self):
        super().setUp()
        self.write_bot("ci", SIGNED)

    def deliver(self, number, secret="s", **more):
        body = json.dumps({"n": number, **more}).encode()
        return self.call("/ci", body, {**signature(body, secret), "X-GitHub-Delivery": number})

    def posted(self):
        return [text for _, text in said(self.ori)]

    def test_a_quick_run_is_answered_with_its_result(self):
        self.assertEqual(self.deliver(1).answer, (200, {"ok": True, "posted": ["#builds"]}))
        self.assertIn("already", self.deliver(1).answer.body["skipped"])
        self.write_bot("ci", handler="def handle(fields): 1 / 0")
        self.assertEqual(self.deliver(2).answer.status, 500)

    def test_a_slow_run_is_answered_in_time(self):
        self.write_bot("ci", handler=HANGS)
        caller = self.deliver(1)
        self.network.advance(ANSWER_SECONDS)
        self.assertEqual(caller.answer, QUEUED)
        self.assertEqual(self.deliver(1).answer.status, 409)
        self.network.advance(TIMEOUT_SECONDS)

    def test_a_flood_waits_and_is_posted_in_order(self):
        self.patch(running, "BURST_RUNS", 2)
        self.restart()
        self.ori = self.client("bob", join="#builds")
        statuses = [self.deliver(number).answer.status for number in range(6)]
        self.assertEqual(statuses, [200] * 2 + [202] * 4)
        self.network.advance(10)
        self.assertEqual(self.posted(), list("012345"))

    def test_what_comes_while_the_file_is_broken_is_checked_when_it_is_mended(self):
        self.write_bot("ci", "trigger: [")
        self.assertEqual(self.deliver(1, "wrong", n="forged").answer.status, 202)
        self.assertEqual(self.deliver(1).answer.status, 202)
        self.write_bot("ci", SIGNED)
        self.assertEqual(self.posted(), ["1"])

    def test_a_full_inbox_refuses_and_says_so(self):
        self.patch(deliveries, "MAX_WAITING", 1)
        self.write_bot("ci", handler=HANGS)
        self.deliver(1)
        self.assertEqual(self.deliver(2).answer.status, 503)
        self.assertIn("too many deliveries", self.record("ci").problem)
        self.network.advance(TIMEOUT_SECONDS)

    def test_a_run_that_is_always_cut_short_makes_way(self):
        source = """
            from twisted.internet.defer import CancelledError

            def handle(fields):
                if fields["body"]["n"] == 1:
                    raise CancelledError
                return "next"
        """
        self.write_bot("ci", handler=source)
        self.deliver(1)
        self.deliver(2)
        self.assertEqual(self.posted(), [])
        self.network.advance(2 * MAX_TRIES)
        self.assertEqual(self.posted(), ["next"])

    def test_a_signed_body_may_be_as_large_as_githubs(self):
        self.assertEqual(self.deliver(1, padding="x" * 2 * MAX_BODY_BYTES).answer.status, 200)
        headers = {**signature(b""), "Content-Length": MAX_SIGNED_BODY_BYTES + 1}
        self.assertEqual(self.post("/ci", b"", headers).status, 413)
