"""Errors that pass, limits that reset, and errors that need a person."""

from culture.contracts.events import Outcome, TurnEnd
from tests.harness.case import HOUR, AgentCase, echo

OVERLOADED = TurnEnd(Outcome.UNAVAILABLE, error="529 overloaded")
NO_CREDIT = TurnEnd(Outcome.NEEDS_PERSON, error="balance too low", cure="add credit")


class ProviderErrorTests(AgentCase):
    def wait(self, seconds):
        for _ in range(seconds // 300):
            self.skip_to(self.clock.seconds() + 295)
            self.advance(5)

    def test_a_passing_error_is_retried_and_the_turn_is_continued(self):
        ends = iter([OVERLOADED, OVERLOADED, "done"])
        agent = self.start_agent(lambda prompt: next(ends))
        asked = self.ori.say("@a go", wait=16)
        self.assertEqual(self.ori.states(asked), ["waiting", "done"])
        self.assertOne(self.ori.notices(), "waiting for its provider (529 overloaded)")
        self.assertIn("cut off by an outage", agent.prompts[2])
        self.assertEqual((self.alerts("agent_error"), agent.status()["today"]["turns"]), ([], 1))

    def test_an_outage_that_lasts_costs_one_request_and_holds_the_rest(self):
        agent = self.start_agent(lambda prompt: OVERLOADED)
        asked = [self.ori.say(f"@a job {number}") for number in range(4)]
        self.wait(4 * HOUR)
        self.assertEqual(
            [self.ori.states(each)[-1] for each in asked], ["failed", "waiting", "queued", "queued"]
        )
        agent.backend.script = echo
        self.wait(2 * HOUR)
        self.assertEqual([self.ori.states(each)[-1] for each in asked[1:]], ["done"] * 3)

    def test_an_error_that_needs_a_person_holds_the_queue_with_one_alert(self):
        agent = self.start_agent(lambda prompt: NO_CREDIT)
        asked = [self.ori.say(f"@a job {number}") for number in range(3)]
        self.wait(2 * HOUR)
        self.assertOne(self.alerts("agent_error"), "balance too low", "add credit; then !reset")
        self.assertTrue(all("job 0" in prompt for prompt in agent.prompts))
        self.assertOne([self.eve.command("!status")], "balance too low", "add credit")
        self.assertEqual(agent.status()["state"], "broken")
        agent.stop()
        agent.start()
        self.assertEqual((agent.status()["state"], len(self.alerts("agent_error"))), ("broken", 1))
        agent.backend.script = echo
        self.ori.command("!reset")
        self.assertEqual([self.ori.states(each)[-1] for each in asked], ["done"] * 3)

    def test_a_restart_tries_again_at_once_what_needs_a_person_but_not_a_usage_limit(self):
        agent = self.start_agent()
        limited = TurnEnd(Outcome.USAGE_LIMIT, error="weekly limit")
        for end, state in ((NO_CREDIT, "done"), (limited, "waiting")):
            agent.backend.script = lambda prompt, end=end: end
            asked = self.ori.say("@a go")
            agent.stop()
            agent.backend.script = echo
            agent.start()
            self.advance(5)
            self.assertEqual(self.ori.states(asked)[-1], state)

    def test_a_change_of_model_lifts_the_hold_but_one_that_fails_does_not(self):
        refused = TurnEnd(Outcome.NEEDS_PERSON, error="no such model", cure="choose another")
        agent = self.start_agent()
        agent.backend.checks_model = True
        for name in ("small", "default"):
            agent.backend.script = lambda prompt: refused
            asked = self.ori.say("@a go")
            self.assertIn("(no such model)", self.ori.notices()[-1])
            self.assertNotIn("account", self.ori.notices()[-1])
            agent.backend.script = echo
            self.ori.command("@a !model huge", "#general")
            self.assertEqual(self.ori.states(asked), ["waiting"])
            self.ori.command(f"@a !model {name}", "#general")
            self.assertEqual(self.ori.states(asked), ["waiting", "done"])

    def test_the_cause_of_a_private_requests_hold_is_shown_only_there(self):
        self.start_agent(lambda prompt: NO_CREDIT)
        self.ori.dm("go")
        self.assertOne(self.ori.notices("spark-a"), "balance too low")
        public = self.alerts("agent_error")[0] + self.eve.command("!status")
        self.assertIn("add credit", public)
        self.assertNotIn("balance", public + self.eve.command("!queue"))

    def test_a_limit_shows_its_cause(self):
        self.start_agent(lambda prompt: TurnEnd(Outcome.USAGE_LIMIT, error="weekly limit"))
        self.ori.say("@a go")
        self.assertOne(self.ori.notices(), "the usage limit, until", "(weekly limit)")
