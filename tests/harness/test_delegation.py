"""Work that one agent hands to another with @name."""

from culture.contracts.events import Outcome, TurnEnd
from culture.protocol.extensions import REPLY
from tests.harness.case import AgentCase


class DelegationTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.a, self.b = self.start_agent(), self.start_agent(suffix="b")

    def test_the_answer_wakes_the_asker_once_in_the_same_chain_and_thread(self):
        asked = self.ori.say("[thread:fix] @a fix it")
        self.a.finish("@b please review")
        self.b.finish("@a looks good")
        self.assertOne(self.a.prompts[1:], "spark-b has finished", "looks good")
        self.assertTrue(self.successResultOf(self.a.runner.wants("git push")).allowed)
        self.a.finish("Merged.")
        last = self.ori.stored()[-1]
        self.assertEqual((last.text, last.tags[REPLY]), ("[thread:fix] Merged.", asked.msgid))
        self.assertEqual(self.ori.states(asked), ["done", None])
        self.assertEqual((len(self.a.prompts), len(self.b.prompts)), (2, 1))

    def test_from_a_dm_the_reply_goes_back_there_even_after_a_restart(self):
        for target, text in (("#general", "@b count them"), ("spark-b", "count them")):
            self.ori.dm("walrus")
            self.a.use("irc_send", target=target, text=text)
            self.a.finish("Asked.")
            self.a.stop()
            self.b.finish("42")
            self.a.start()
            self.assertIn("walrus", self.a.context())
            self.a.finish(f"42 by {target}")
            self.assertEqual(self.ori.answers("spark-a")[-1], f"42 by {target}")
        self.assertEqual(self.eve.answers(), ["@b count them", "42"])

    def test_an_answer_that_must_wait_its_turn_posts_no_notice(self):
        self.ori.say("@a fix it")
        self.a.finish("@b please review")
        self.ori.say("@a another job")
        self.b.finish("looks good")
        self.assertEqual(self.ori.notices(), [])
        self.a.finish("Done.")
        self.assertIn("looks good", self.a.prompts[2])

    def test_a_failure_comes_back_too_and_silence_posts_nothing(self):
        self.ori.say("@a fix it")
        self.a.finish("@b please review")
        self.b.finish(TurnEnd(Outcome.FAILED, error="broke"))
        self.assertIn("failed: broke", self.a.prompts[1])
        before = self.ori.stored()
        self.a.finish("NO_REPLY")
        self.assertEqual(self.ori.stored(), before)

    def test_a_question_that_was_waited_for_wakes_nobody_afterwards(self):
        self.ori.say("@a go")
        asking = self.a.call("irc_ask", target="#general", question="@b how many?")
        self.b.finish("42")
        self.successResultOf(asking)
        self.a.finish("42")
        self.assertOne(self.a.prompts)

    def test_the_model_is_told_that_nobody_else_hears_a_dm(self):
        self.ori.dm("go")
        self.assertIn("wakes nobody", self.a.use("irc_send", target="ori", text="@b do it"))
        self.assertIn("Nobody else hears a DM", self.a.runner.settings.system_prompt)
