"""The IRC tools, as the model calls them."""

from twisted.internet.defer import CancelledError

from culture.contracts.events import Outcome, TurnEnd
from culture.protocol.extensions import REPLY
from culture.protocol.message import Message
from tests.harness.case import AgentCase


class ToolCase(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent(machine={"buffer_size": 3}, turn_timeout_seconds=100)
        self.use = self.agent.use


class SendingTests(ToolCase):
    def test_there_is_one_reply_by_text_by_tool_or_by_both(self):
        for sent, final in ((None, "one"), ("two", ""), ("three", "three\n")):
            self.ori.say("@a go")
            if sent:
                self.use("irc_send", target="#General", text=sent)
            self.agent.finish(final)
        self.assertEqual([chat.text for chat in self.ori.stored()], ["one", "two", "three"])

    def test_text_that_was_sent_elsewhere_is_still_the_answer(self):
        self.ori.say("@a go")
        self.use("irc_send", target="spark-eve", text="news")
        self.agent.finish("news")
        self.assertEqual((self.ori.answers(), self.eve.answers("spark-a")), (["news"], ["news"]))

    def test_a_send_that_cannot_arrive_fails_and_says_why(self):
        self.ori.join("#ops")
        for target, text, why in [
            ("spark-nobody", "hi", "No such nick"),
            ("#ops", "hi", "you have not joined that channel"),
            ("#general,#ops", "hi", "not one channel"),
            ("#general", " \n", "from 1 to"),
            ("#general", None, "needs text"),
        ]:
            self.assertIn(why, self.use("irc_send", failed=True, target=target, text=text))
        self.assertEqual(self.ori.stored() + self.ori.stored("#ops"), [])

    def test_with_the_server_away_a_message_is_kept_and_other_tools_fail(self):
        self.ori.say("@a go")
        self.network.stop()
        sending = self.agent.call("irc_send", target="#general", text="hi")
        self.assertIn("out of reach", self.use("irc_who", failed=True, channel="#general"))
        self.advance(31)
        self.assertIn("do not resend", self.successResultOf(sending).text)
        self.network.start()
        self.advance(15)
        self.assertEqual(self.ori.answers(), ["hi"])

    def test_the_control_socket_serves_the_same_tools(self):
        call = {"name": "irc_send", "arguments": {"target": "#general", "text": "hi"}}
        sent = self.agent.control("tool", call)["data"]
        self.assertEqual([chat.msgid for chat in self.ori.stored()], [sent["msgid"]])


class LookingTests(ToolCase):
    def test_read_gives_each_line_of_the_buffer_once_and_search_finds_older_ones(self):
        for word in ("Rowan", "hazel", "alder", "birch"):
            self.ori.say(word)
        read = self.use("irc_read", channel="#general", limit=2)
        self.assertRegex(read, r"^\S+ <spark-ori> hazel\n\S+ <spark-ori> alder\n\(1 more unread")
        self.assertRegex(self.use("irc_read", channel="#general"), r"^\S+ <spark-ori> birch$")
        self.assertEqual(self.use("irc_read", channel="#general"), "No unread messages.")
        found = self.use("irc_search", channel="#general", query="rowan")
        self.assertEqual(found, "2026-06-01T12:00:00Z <spark-ori> Rowan")

    def test_a_join_outlives_a_restart_until_a_part(self):
        self.ori.join("#ops")
        self.use("irc_join", channel="#ops")
        self.agent.stop()
        self.agent.start()
        self.assertIn("spark-a", self.use("irc_who", channel="#ops"))
        self.assertIn("#ops (2 here, joined)", self.use("irc_channels"))
        self.ori.say("@a leave")
        self.use("irc_part", channel="#ops")
        self.agent.stop()
        self.agent.start()
        self.assertEqual(self.agent.status()["channels"], ["#general"])

    def test_a_closed_channel_refuses_the_tool_and_shows_in_status_if_it_is_configured(self):
        self.ori.join("#inner")
        self.result(self.ori.client.request(Message("MODE", ("#inner", "+i"))))
        self.assertIn("#inner", self.use("irc_join", failed=True, channel="#inner"))
        other = self.start_agent(suffix="b", channels=("#inner", "#general"))
        self.assertIn("cannot join #inner", other.status()["problem"])
        self.assertEqual(other.status()["channels"], ["#general"])

    def test_a_topic_is_set_and_read(self):
        self.ori.say("@a go")
        self.use("irc_join", channel="#own")
        self.use("irc_topic", channel="#own", topic="Plans")
        self.assertEqual(self.use("irc_topic", channel="#own"), "Plans")

    def test_the_context_is_tidied_only_after_the_turn(self):
        self.ori.say("@a go")
        self.use("compact_context")
        self.use("clear_context")
        self.assertEqual(self.agent.backend.chores, [])
        self.agent.finish("done")
        self.assertEqual(self.agent.backend.chores, ["compact", "clear"])


class AskingTests(ToolCase):
    def ask(self, question, target="#general", **arguments):
        return self.agent.call("irc_ask", target=target, question=question, **arguments)

    def test_it_waits_for_the_asker_beyond_the_turns_limit_and_the_reply_is_no_request(self):
        self.ori.say("@a go")
        asking = self.ask("Use @dataclass?")
        self.eve.say("unrelated", wait=200)
        self.assertNoResult(asking)
        self.assertIn("waiting for an answer", self.agent.status()["summary"])
        self.assertOne(self.alerts("agent_question"), "Use @dataclass?")
        self.ori.say("@a yes")
        self.assertEqual(self.successResultOf(asking).text, "<spark-ori> @a yes")
        self.agent.finish("done")
        self.assertOne(self.agent.prompts)

    def test_a_question_for_one_person_waits_for_them(self):
        self.ori.say("@a go")
        asking = self.ask("@eve is it yours?")
        self.ori.say("no idea")
        self.eve.say("it is")
        self.assertEqual(self.successResultOf(asking).text, "<spark-eve> it is")

    def test_a_guest_cannot_answer_for_an_owner_and_their_mention_is_a_request(self):
        self.ori.say("@a go")
        for question in ("Force the push?", "@ori force the push?"):
            asking = self.ask(question)
            self.eve.say("yes", tags={REPLY: self.eve.chats[-1].msgid})
            other = self.eve.say("@a something else")
            self.assertNoResult(asking)
            self.assertEqual(self.eve.states(other), ["queued"])
            self.ori.say("no")
            self.assertEqual(self.successResultOf(asking).text, "<spark-ori> no")

    def test_an_owner_can_answer_for_a_guest(self):
        self.eve.say("@a go")
        asking = self.ask("Which branch?")
        self.ori.say("@a main")
        self.assertEqual(self.successResultOf(asking).text, "<spark-ori> @a main")

    def test_a_nick_may_be_given_without_the_servers_prefix(self):
        self.ori.dm("go")
        asking = self.ask("Which branch?", "ori")
        self.ori.dm("main")
        self.assertEqual(self.successResultOf(asking).text, "<spark-ori> main")
        self.use("irc_send", target="ori", text="Merged.")
        self.agent.finish("Merged.")
        self.assertEqual(self.ori.answers("spark-a"), ["Which branch?", "Merged."])

    def test_a_private_question_stays_out_of_the_alert(self):
        self.ori.dm("go")
        asking = self.ask("The password?", "spark-ori")
        self.assertNotIn("password", self.alerts("agent_question")[0])
        self.ori.dm("no")
        self.assertEqual(self.successResultOf(asking).text, "<spark-ori> no")

    def test_it_fails_when_nobody_answers(self):
        self.ori.say("@a go")
        asking = self.ask("Well?", timeout=20)
        self.advance(21)
        reply = self.successResultOf(asking)
        self.assertEqual((reply.failed, reply.text), (True, "nobody answered in 20 s"))
        self.assertOne(self.alerts("agent_timeout"))

    def test_another_agent_answers_or_its_daemon_says_why_not(self):
        other = self.start_agent(suffix="b")
        self.ori.say("@a go")
        for end, heard in (("42", "42"), (TurnEnd(Outcome.FAILED, error="broke"), "failed: broke")):
            asking = self.ask("@b how many?")
            other.finish(end)
            self.assertIn(heard, self.successResultOf(asking).text)

    def test_a_question_ends_with_its_turn_even_if_it_was_not_yet_sent(self):
        asked = self.ori.say("@a go")
        waiting = self.ask("One?")
        unsent = self.agent.runner.host.call_tool(
            "irc_ask", {"target": "#general", "question": "?"}
        )
        self.agent.finish("done")
        self.failureResultOf(waiting, CancelledError)
        self.failureResultOf(unsent, CancelledError)
        self.assertEqual(self.ori.states(asked)[-1], "done")
