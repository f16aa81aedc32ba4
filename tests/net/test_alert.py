from twisted.trial.unittest import SynchronousTestCase

from culture.net.alert import MAX_TEXT, Alert, shorten


def body(text):
    return Alert("id", "agent_error", "spark-a", text, 0).webhook_body()


class BodyTests(SynchronousTestCase):
    def test_other_receivers_get_plain_fields(self):
        plain = {key: body("<b>")[key] for key in ("alert_id", "event", "agent", "message", "time")}
        self.assertEqual(
            list(plain.values()),
            ["id", "agent_error", "spark-a", "<b>", "1970-01-01T00:00:00.000Z"],
        )

    def test_text_cannot_ping_or_become_a_link(self):
        sent = body("<!channel> & @here [a](b)")
        self.assertEqual(sent["allowed_mentions"], {"parse": []})
        self.assertEqual(
            sent["content"], r"\[agent\_error\] spark-a: \<!channel\> & @here \[a\](b)"
        )
        self.assertEqual(
            sent["text"], "[agent_error] spark-a: &lt;!channel&gt; &amp; @\u200bhere [a](b)"
        )

    def test_long_text_fits_discord_and_is_cut_between_escapes(self):
        for character, ending in [("x", "x…"), ("🙂", "🙂…"), ("*", "\\*…")]:
            content = body(character * 3000)["content"]
            self.assertIn(len(content.encode("utf-16-le")) // 2, (1999, 2000))
            self.assertTrue(content.endswith(ending))

    def test_any_text_can_be_kept(self):
        self.assertEqual(shorten("a\ud800\r\nb"), "a\ufffd\nb")
        self.assertEqual(shorten("x" * 10**6), "x" * (MAX_TEXT - 1) + "…")
