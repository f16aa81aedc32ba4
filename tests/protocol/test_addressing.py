from random import Random

from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.addressing import Addressing, Command, may_name_someone, names_in, spoken
from culture.protocol.threads import unmarked

A = Addressing("spark", "spark-a", "a")


class MentionTests(SynchronousTestCase):
    def test_every_way_of_addressing_an_agent_is_a_mention(self):
        for text in [
            "@spark-a hi",
            "@a hi",
            "@Spark-A, hi",
            "spark-a: hi",
            "SPARK-A, hi",
            "what do you think, @a?",
            "ask @a.",
            "(@a)",
            "**@a** please",
            "\x02spark-a\x02: hi",
            "\x0304@a\x03 hi",
            "请@a看一下",
            "look:\n```\ncode\n```\n@a",
        ]:
            self.assertTrue(A.mentions_me(text), text)

    def test_other_names_addresses_and_code_are_not(self):
        for text in [
            "@spark-a-two hi",
            "spark-a-two: hi",
            "@ab hi",
            "@a_b",
            "@thor-a hi",
            "mail me@a now",
            "see @a.txt",
            "npm i @a/core",
            "https://example.com/@a",
            "spark-a is slow",
            "I told spark-a: no",
            "a: the first option",
            "```python\n@a\ndef f(): ...\n```",
        ]:
            self.assertFalse(A.mentions_me(text), text)

    def test_a_command_follows_the_name_or_opens_a_dm(self):
        self.assertEqual(A.command("@a !Status", False), Command("status"))
        self.assertEqual(
            A.command("spark-a: !deny too\nrisky ", False), Command("deny", "too\nrisky")
        )
        self.assertEqual(A.command("!stop 3", True), Command("stop", "3"))
        self.assertEqual(A.command("@a !stop", True), Command("stop"))

    def test_other_uses_of_the_mark_are_not_commands(self):
        for text in ["!stop", "@b !stop", "@a what does !stop do?", "@a !!!", "@a != b"]:
            self.assertIsNone(A.command(text, False), text)

    def test_a_line_to_someone_else_is_told_from_pasted_code(self):
        for text in ["@b do that", "spark-b: do that"]:
            self.assertTrue(A.opens_with_a_name(text), text)
        code = ["@property", "@cache  # slow", "@media screen {", '@import "a.css";']
        for text in [*code, "ValueError: bad", "pre-commit: failed"]:
            self.assertFalse(A.opens_with_a_name(text), text)

    def test_an_action_is_speech_and_a_ctcp_query_is_not(self):
        self.assertEqual(spoken("\x01ACTION pokes @a\x01"), "* pokes @a")
        self.assertIsNone(spoken("\x01VERSION\x01"))


class AnyNameTests(SynchronousTestCase):
    def test_the_names_in_a_line_are_those_that_an_agent_would_answer_to(self):
        agent, random = Addressing("spark", "spark-claude", "claude"), Random(5)
        parts = ["@", "@", "claude", "claude", "spark-", "spark-claude", "[thread:a] ", "```"]
        parts += [*" \n:,./-x\x02"]
        mentions = 0
        for _ in range(20_000):
            line = "".join(random.choices(parts, k=random.randint(1, 6)))
            if "--" in line:  # The agent also answers to the part before two hyphens.
                continue
            named = any(
                name.text == "spark-claude" or name == ("claude", True)
                for name in names_in(unmarked(line))
            )
            self.assertEqual(named, agent.mentions_me(unmarked(line)), repr(line))
            self.assertTrue(may_name_someone(line) or not named, repr(line))
            mentions += named
        self.assertGreater(mentions, 500)
