from twisted.trial.unittest import SynchronousTestCase

from culture.net.chat_services import chat_body


class LinkTests(SynchronousTestCase):
    def test_discord_gets_a_link_whole_and_the_text_around_it_escaped(self):
        link = "https://github.com/o/my_repo/pull/1#issuecomment-2"
        self.assertEqual(chat_body(f"_see_ {link}_ *")["content"], f"\\_see\\_ {link}\\_ \\*")

    def test_slack_gets_a_link_whole_and_no_ping_beside_it(self):
        body = chat_body("@here https://npmjs.com/package/@types/node?a=1&b=2")
        self.assertEqual(
            body["text"], "@\u200bhere https://npmjs.com/package/@types/node?a=1&amp;b=2"
        )

    def test_a_link_cannot_hide_its_address_or_carry_a_ping(self):
        body = chat_body("[bank](https://a.example/@channel) https://a.example/<!here>|**x**")
        self.assertEqual(
            body["content"],
            r"\[bank\](https://a.example/%40channel) https://a.example/\<!here\>\|\*\*x\*\*",
        )
        self.assertEqual(
            body["text"],
            "[bank](https://a.example/%40channel) https://a.example/&lt;!here&gt;|**x**",
        )
