import hmac
import json
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

from culture.protocol.extensions import KEY
from culture.server.bots.running.running_bot import BURST_RUNS
from culture.server.bots.webhooks.payloads import MAX_DEPTH
from culture.server.listeners.http import MAX_BODY_BYTES
from culture.server.store import bots
from tests.server.bots.case import BUILD, CI, BotCase, on_event, said
from tests.server.case import MULTILINE, texts

POSTED = [("#builds", "api: failed")]
ELSEWHERE = "192.0.2.7"


class PostingTests(BotCase):
    def setUp(self):
        super().setUp()
        self.write_bot("ci", CI)

    def test_a_post_is_said_by_the_bot(self):
        self.assertEqual(self.post("/ci"), (200, {"ok": True, "posted": ["#builds"]}))
        [line] = self.ori.take("PRIVMSG")
        self.assertEqual((line.source, line.params), ("spark-ci!bot@spark", POSTED[0]))
        self.assertEqual((line.tags["bot"], line.tags["account"]), ("", "spark-ci"))
        self.assertIn(KEY, line.tags)
        self.assertEqual(self.record("ci").runs, 1)

    def test_a_missing_field_posts_the_json(self):
        self.post("/ci", {"repo": "api"})
        self.assertEqual(said(self.ori), [("#builds", '{"repo": "api"}')])

    def test_githubs_form_encoding_and_ping(self):
        self.post("/ci", urlencode({"payload": json.dumps(BUILD)}).encode())
        self.assertEqual(self.post("/ci", headers={"X-GitHub-Event": "ping"}).status, 200)
        self.assertEqual(said(self.ori), POSTED)

    def test_long_lines_and_line_breaks_stay_one_message(self):
        modern = self.client("modern", caps=MULTILINE, join="#builds")
        self.post("/ci", {"repo": "é" * 400, "status": "\r\nQUIT :now\ud800"})
        self.assertEqual([line.command for line in modern.received].count("BATCH"), 2)
        lines = self.ori.take("PRIVMSG")
        self.assertEqual("".join(texts(lines)), "é" * 400 + ": QUIT :now\ufffd")
        self.assertLess(max(len(line.params[1].encode()) for line in lines), 400)

    def test_a_bad_body_is_told_why(self):
        for body, status, why in [
            (b"", 400, "empty"),
            (b"{'a': 1}", 400, "line 1, column 2"),
            (b'"\xff"', 400, "not UTF-8"),
            (b"[NaN]", 400, "number"),
            (b"[1e999]", 400, "number"),
            (b"9" * 5000, 400, "number"),
            (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), 400, "nested"),
            (b"[" * 100_000, 400, "nested"),
            (b" " * (MAX_BODY_BYTES + 1), 413, "at most"),
        ]:
            answer = self.post("/ci", body)
            self.assertEqual(answer.status, status)
            self.assertIn(why, str(answer.body))
        self.assertEqual(said(self.ori), [])

    def test_a_folder_whose_name_is_not_text_stops_no_bot(self):
        self.write_bot("a\udcff", CI)
        self.assertEqual(self.post("/ci").status, 200)

    def test_only_a_webhook_bot_has_a_path(self):
        self.write_bot("tick", "trigger: {type: schedule, every: 1d}\noutput: {channels: c}")
        for path in ("/", "/cd", "/ci/x", "/tick"):
            self.assertEqual(self.post(path).status, 404, path)

    def test_a_repeated_delivery_posts_once_even_after_a_restart(self):
        for delivery in ("1", "1", "2"):
            self.assertEqual(self.post("/ci", headers={"X-GitHub-Delivery": delivery}).status, 200)
        self.assertEqual(said(self.ori), POSTED * 2)
        self.restart()
        self.assertIn("already", self.post("/ci", headers={"Idempotency-Key": "1"}).body["skipped"])

    def test_a_delivery_that_was_posted_but_not_noted_is_not_posted_again(self):
        self.write_bot("ci", CI + "      fires_event: {type: ci.done}")
        self.write_bot("cd", on_event("type == 'ci.done'", channels="builds", template="Next"))
        with self.network.server.database.transaction():
            self.network.server.database.query(
                "CREATE TRIGGER full BEFORE INSERT ON records WHEN new.collection = 'seen' "
                "BEGIN SELECT raise(FAIL, 'disk full'); END"
            )
        self.assertEqual(self.post("/ci", headers={"Webhook-Id": "1"}).status, 503)
        self.network.server.database.query("DROP TRIGGER full")
        self.assertEqual(self.post("/ci", headers={"Webhook-Id": "1"}).status, 200)
        self.assertEqual(said(self.ori), [*POSTED, ("#builds", "Next")])

    def test_what_cannot_be_stored_is_no_success_and_can_be_sent_again(self):
        database = self.network.server.database
        database.query("PRAGMA busy_timeout = 0")
        with closing(sqlite3.connect(database.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            self.assertEqual(self.post("/ci", headers={"X-Delivery-Id": "1"}).status, 503)
        self.assertEqual(said(self.ori), [])
        self.assertEqual(self.post("/ci", headers={"X-Delivery-Id": "1"}).status, 200)
        self.assertEqual(said(self.ori), POSTED)

    def test_only_the_newest_deliveries_are_remembered(self):
        self.patch(bots, "MAX_REMEMBERED", 3)
        seen = bots.HandledKeys(self.network.server.database, "bot-x")
        for number in range(251):
            seen.add(str(number))
        self.assertEqual([each for each in range(251) if str(each) in seen], [248, 249, 250])

    def test_a_flood_is_refused_until_it_slows(self):
        statuses = [self.post("/ci").status for _ in range(BURST_RUNS + 1)]
        self.assertEqual(statuses, [200] * BURST_RUNS + [429])
        self.network.advance(1)
        self.assertEqual(self.post("/ci").status, 200)

    def test_a_filter_reads_the_body_and_headers_but_no_credentials(self):
        self.write_bot(
            "ci",
            """
            trigger: {filter: "headers.x-kind == 'run' and body.status == 'failed'"}
            output: {channels: builds, template: "{headers}"}
            """,
        )
        self.assertIn("filter", self.post("/ci").body["skipped"])
        secret = (
            "Proxy-Authorization",
            "Cookie",
            "Apikey",
            "X-Password",
            "Cf-Access-Jwt-Assertion",
        )
        self.post("/ci", headers={"X-Kind": "run", **dict.fromkeys(secret, "hunter2")})
        [(_, text)] = said(self.ori)
        self.assertIn('"x-kind": "run"', text)
        self.assertNotIn("hunter2", text)


class AccessTests(BotCase):
    def test_without_a_secret_only_this_machines_programs_may_post(self):
        self.write_bot("ci", CI)
        self.assertEqual(self.post("/ci", address=ELSEWHERE).status, 403)
        for header in (
            ("Origin", "https://example.test"),
            ("Origin", "http://localhost:7680"),
            ("Sec-Fetch-Site", "cross-site"),
            ("X-Forwarded-For", ELSEWHERE),
            ("Host", "example.test"),
        ):
            answer = self.post("/ci", headers=[header])
            self.assertEqual(answer.status, 403, header)
            self.assertIn("trigger.secret", answer.body["error"])
        self.assertEqual(said(self.ori), [])

    def test_a_secret_is_needed_from_anywhere_and_works_from_anywhere(self):
        self.write_bot("ci", CI.replace("type: webhook", "secret: sésame"))
        body = json.dumps(BUILD).encode()

        def signed(secret, body):
            digest = hmac.new(secret.encode(), body, "sha256").hexdigest()
            return {"X-Hub-Signature-256": f"sha256={digest}"}

        wrong = [{}, {"Authorization": "Bearer x"}, signed("x", body), signed("sésame", b"{}")]
        for headers in wrong:
            self.assertEqual(self.post("/ci", body, headers).status, 401, headers)
        self.assertEqual(said(self.ori), [])
        token = {"Authorization": "bearer sésame"}
        self.assertIn("in clear", self.post("/ci", body, token, ELSEWHERE).body["error"])
        proxied = {**token, "X-Forwarded-For": ELSEWHERE, "X-Forwarded-Proto": "https"}
        self.assertEqual(self.post("/ci", body, proxied).status, 200)
        self.assertEqual(self.post("/ci", body, signed("sésame", body), ELSEWHERE).status, 200)
        self.assertEqual(said(self.ori), POSTED * 2)

    def test_a_secret_under_the_wrong_key_lets_no_signature_pass(self):
        self.write_bot("ci", CI.replace("type: webhook", "secrets: s"))
        for header in (("X-Hub-Signature-256", "sha256=00"), ("Authorization", "Bearer x")):
            answer = self.post("/ci", headers=[header])
            self.assertEqual(answer.status, 403, header)
            self.assertIn("trigger.secret", answer.body["error"])
        self.assertEqual(said(self.ori), [])

    def test_a_new_secret_holds_at_once(self):
        self.write_bot("ci", CI)
        (self.bots / "ci/bot.yaml").write_text("trigger: {secret: s}\noutput: {channels: builds}")
        self.assertEqual(self.post("/ci").status, 401)
