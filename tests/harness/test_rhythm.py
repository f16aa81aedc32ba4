"""When an agent looks, sleeps and shows itself, and how talk between agents ends."""

import json
from datetime import time

from twisted.internet.defer import Deferred

from culture.config.daemon import Supervisor
from culture.contracts.events import Outcome, ToolCall, TurnEnd
from culture.protocol.extensions import STATE, TYPING
from culture.protocol.message import Message
from tests.harness.case import HOUR, NOON, AgentCase, echo

POLLING = {"poll_interval": None}
NIGHTS = {"sleep_start": time(23)}


def silent_in_polls(prompt):
    return "NO_REPLY" if prompt.startswith("[IRC Channel Poll") else echo(prompt)


class PollTests(AgentCase):
    def test_news_is_read_at_the_idle_interval_and_silence_posts_nothing(self):
        agent = self.start_agent(silent_in_polls, machine=POLLING)
        self.ori.say("hello everyone", wait=0)
        self.eve.say("anyone?", wait=599)
        self.assertEqual(agent.prompts, [])
        self.advance(2)
        self.assertEqual(
            agent.prompts,
            [
                "[IRC Channel Poll: #general] Recent unread messages:\n"
                "  <spark-ori> hello everyone\n  <spark-eve> anyone?\n\n"
                "Respond naturally if any messages need your attention."
            ],
        )
        self.assertEqual([chat.sender for chat in self.ori.stored()], ["spark-eve"])
        self.assertEqual(self.ori.notices("#alerts"), [])

    def test_a_poll_is_silent_even_if_the_model_first_says_why(self):
        self.start_agent(lambda prompt: "That is not for me.\n\nNO_REPLY", machine=POLLING)
        self.ori.say("hello", wait=601)
        self.assertEqual(self.ori.answers(), [])
        self.ori.say("@a what do you say in a poll?")
        self.assertOne(self.ori.answers(), "not for me")

    def test_polls_that_failed_are_in_the_digest(self):
        self.start_agent(lambda prompt: TurnEnd(Outcome.FAILED, error="401"), machine=POLLING)
        self.ori.say("hello", wait=601)
        self.assertIn("1 polls, of which 1 failed.", self.ori.command("!digest"))

    def test_a_mention_makes_the_channel_hot_and_a_poll_may_be_answered(self):
        agent = self.start_agent(lambda prompt: "noted", machine=POLLING)
        self.ori.say("@a go")
        self.ori.say("and more", wait=31)
        self.assertOne(agent.prompts[1:], "<spark-ori> and more")
        self.assertEqual(self.ori.answers(), ["noted", "noted"])

    def test_one_question_and_a_quiet_day_cost_one_model_call(self):
        watched = POLLING | {"supervisor": Supervisor(backend="judge")}
        agent = self.start_agent(echo, machine=watched, channels=("#general", "#alerts", "#system"))
        self.ori.say("@a go")
        self.ori.say("a notice", notice=True)
        self.ori.say("@b !status")
        self.start_agent(suffix="c").stop()
        self.advance(HOUR)
        self.skip_to(NOON + 24 * HOUR)
        self.assertEqual((len(agent.prompts), agent.judge.prompts), (1, []))

    def test_lines_that_the_model_has_read_are_not_news(self):
        agent = self.start_agent(machine=POLLING)
        self.ori.say("hello")
        agent.use("irc_read", channel="#general")
        self.advance(700)
        self.assertEqual(agent.prompts, [])


class SleepTests(AgentCase):
    def away(self):
        reply = self.result(self.ori.client.request(Message("WHOIS", ("spark-a",))))
        return [line.params[-1] for line in reply if line.command == "301"]

    def test_at_night_it_is_away_says_when_it_wakes_and_then_takes_all_up(self):
        agent = self.start_agent(silent_in_polls, machine=POLLING | NIGHTS)
        self.skip_to(NOON + 12 * HOUR)
        self.assertEqual(self.away(), ["asleep until 08:00 UTC"])
        self.ori.say("news")
        self.ori.say("@a one")
        self.ori.dm("two", wait=700)
        self.assertOne(self.ori.notices(), "Request 1 is queued: I am asleep until 08:00 UTC.")
        self.assertOne(self.ori.notices("spark-a"), "asleep")
        self.assertEqual(agent.prompts, [])
        self.skip_to(NOON + 20 * HOUR - 60)
        self.advance(61)
        self.assertEqual((self.ori.answers(), self.away()), (["re a one"], []))
        self.assertEqual(self.ori.answers("spark-a"), ["re two"])
        self.assertOne(agent.prompts[2:], "Channel Poll", "news")

    def test_a_manual_sleep_outlives_a_restart_and_lets_the_running_turn_end(self):
        agent = self.start_agent()
        self.ori.say("@a one")
        self.assertIn("asleep until woken", self.ori.command("!sleep"))
        self.ori.say("@a two")
        agent.finish("first")
        agent.stop()
        agent.start()
        self.assertEqual((len(agent.prompts), self.ori.answers()), (1, ["first"]))
        self.assertEqual(self.ori.command("!wake"), "I am awake, with 1 queued.")
        self.assertEqual(len(agent.prompts), 2)

    def test_a_manual_wake_holds_only_for_that_night(self):
        agent = self.start_agent(machine=NIGHTS)
        self.skip_to(NOON + 12 * HOUR)
        self.ori.command("!wake")
        self.skip_to(NOON + 15 * HOUR)
        self.assertEqual(self.away(), [])
        self.skip_to(NOON + 36 * HOUR)
        self.assertEqual(agent.status()["state"], "sleeping")


class PresenceTests(AgentCase):
    def tags(self, name):
        return [line.tags[name] for line in self.ori.lines if name in line.tags]

    def test_a_working_agent_types_and_its_state_is_tagged(self):
        agent = self.start_agent()
        self.ori.say("@a go", wait=10)
        agent.finish("done")
        self.advance(10)
        self.assertEqual(self.tags(TYPING), ["active"] * 3 + ["done"])
        self.assertEqual(self.tags(STATE), ["working"])

    def test_it_types_while_its_program_wakes(self):
        agent = self.start_agent(rest_after_seconds=1)
        agent.backend.started = Deferred()
        self.advance(2)
        self.ori.say("@a go")
        self.assertEqual((self.tags(TYPING), agent.prompts), (["active"], []))

    def test_presence_follows_the_turn_and_tells_nothing_of_the_request(self):
        agent = self.start_agent()
        sent = []
        client = agent.connection.client
        self.patch(client, "send", lambda line, send=client.send: (sent.append(line), send(line)))
        self.eve.dm("secret")
        agent.runner.host.report(ToolCall("1", "shell", "make"))
        self.network.pump()
        agent.runner.wants("make").addErrback(lambda cancelled: None)
        self.network.pump()
        agent.finish("done")
        published = [json.loads(line.params[0]) for line in sent if line.command == "PRESENCE"]
        states = [(each["state"], each["task"]) for each in published]
        busy = [(state, "request 1") for state in ("thinking", "working", "listening")]
        self.assertEqual(states, [("idle", ""), *busy, ("idle", "")])  # First with one queued.


class ChainTests(AgentCase):
    def test_two_agents_who_mention_each_other_are_stopped_with_one_alert(self):
        first = self.start_agent(lambda prompt: "@b your turn" if "@a " in prompt else "private")
        second = self.start_agent(lambda prompt: "@a your turn", suffix="b")
        self.ori.say("@a begin")
        self.assertEqual(len(first.prompts + second.prompts), 13)
        self.assertOne(self.ori.notices(), "more than 12 times")
        self.assertOne(self.alerts("agent_spiraling"), "#general")
        self.ori.dm("hello")
        self.assertEqual(self.ori.answers("spark-a"), ["private"])
        self.ori.say("@a again")
        self.assertEqual(len(first.prompts + second.prompts), 27)

    def test_a_chain_that_branches_is_stopped_by_its_total(self):
        agents = [
            self.start_agent(lambda prompt: "@a @b @c more", suffix, max_chain_turns=10)
            for suffix in "abc"
        ]
        self.ori.say("@a begin", wait=60)
        self.assertIn(sum(len(agent.prompts) for agent in agents), range(10, 20))
        self.assertOne(self.alerts("agent_spiraling"))

    def test_agents_who_answer_each_others_polls_are_stopped(self):
        machine = {"poll_interval": 10}
        agents = [
            self.start_agent(lambda prompt: "I agree", suffix, machine, max_hops=3)
            for suffix in "ab"
        ]
        self.ori.say("thoughts?", wait=300)
        self.assertIn(sum(len(agent.prompts) for agent in agents), range(4, 9))
        self.assertOne(self.alerts("agent_spiraling"))

    def test_a_loop_in_dms_is_stopped_too(self):
        first = self.start_agent(lambda prompt: "thanks", max_hops=4)
        second = self.start_agent(lambda prompt: "thanks", "b", max_hops=4)
        first.use("irc_send", target="spark-b", text="hello")
        self.assertEqual(len(first.prompts + second.prompts), 4)
        self.assertOne(self.alerts("agent_spiraling"), "in private")
