"""Nothing but a schedule depends on the wall clock."""

from datetime import time

from culture.contracts.events import Outcome, TurnEnd
from tests.harness.case import HOUR, NOON, AgentCase, echo

DAY = 24 * HOUR


class SteppedClockTests(AgentCase):
    def test_setting_it_back_stalls_nothing_and_makes_no_request_of_plain_talk(self):
        agent = self.start_agent(echo)
        self.ori.say("@a one", wait=0)
        self.clock.step(-HOUR)
        self.advance(3)
        self.assertEqual(self.ori.answers(), ["re a one"])
        self.ori.say("rm -rf is dangerous", wait=0)
        self.clock.step(HOUR - 2)
        self.ori.say("and so is this")
        self.ori.say("@a two")
        self.assertEqual((self.ori.answers(), len(agent.prompts)), (["re a one", "re a two"], 2))

    def test_a_mention_with_a_time_before_the_agent_joined_is_answered_live_or_later(self):
        self.ori.say("@a before it was here")
        agent = self.start_agent(echo)
        self.clock.step(-300)
        self.ori.say("@a one")
        agent.stop()
        self.ori.say("@a two")
        agent.start()
        self.advance(3)
        self.assertEqual(self.ori.answers(), ["re a one", "re a two"])

    def test_a_turn_and_an_approval_go_on_after_the_machine_has_slept(self):
        agent = self.start_agent(permissions="ask")
        asked = self.ori.say("@a go", wait=1.3)
        self.clock.step(8 * HOUR)
        self.advance(5)
        deciding = agent.runner.wants("make")
        self.clock.step(8 * HOUR)
        self.advance(5)
        self.ori.command("@a !approve", "#general")
        self.assertTrue(self.successResultOf(deciding).allowed)
        self.assertIn("for 11 s", agent.status()["summary"])
        agent.finish("done")
        self.assertEqual(self.ori.states(asked)[-1], "done")

    def test_sleep_follows_the_wall_clock_within_a_minute(self):
        agent = self.start_agent(echo, machine={"sleep_start": time(23)})
        self.clock.step(12 * HOUR)
        self.ori.say("@a go", wait=60)
        self.assertEqual(agent.prompts, [])
        self.clock.step(9 * HOUR)
        self.advance(60)
        self.assertEqual(self.ori.answers(), ["re a go"])

    def test_a_usage_limit_ends_at_its_time_or_after_its_length_whichever_is_first(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.USAGE_LIMIT, retry_at=NOON + 5 * HOUR))
        self.clock.step(5 * HOUR)
        self.advance(60)
        self.assertEqual(len(agent.prompts), 2)
        agent.finish(TurnEnd(Outcome.USAGE_LIMIT, retry_at=self.clock.wall_seconds() + 200))
        self.clock.step(-DAY)
        self.advance(199)
        self.assertEqual(len(agent.prompts), 2)
        self.advance(2)
        self.assertEqual(len(agent.prompts), 3)

    def test_one_start_with_the_clock_far_ahead_prunes_nothing(self):
        agent = self.start_agent(echo)
        self.ori.dm("one")
        session = agent.runner.session
        for step in (40 * DAY, -40 * DAY):
            agent.stop()
            self.clock.step(step)
            agent.start()
        self.assertIn("request 1 is done", self.ori.command("!retry 1"))
        self.ori.dm("two")
        self.assertEqual(agent.runner.settings.resume, session)
