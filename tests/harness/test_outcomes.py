"""Every request gets an outcome, whatever goes wrong with the program."""

from twisted.internet.defer import Deferred

from culture.config.agent import Budget
from culture.contracts.events import Outcome, TurnEnd, Usage
from culture.contracts.interfaces import BackendError
from culture.harness.requests import shares
from tests.harness.case import HOUR, NOON, AgentCase, echo


class QueueTests(AgentCase):
    def test_turns_run_one_at_a_time_and_each_who_waits_is_told_once(self):
        agent = self.start_agent()
        asked = [self.ori.say(f"@a job {number}") for number in (1, 2, 3)]
        self.assertEqual(len(agent.prompts), 1)
        for answer in "xyz":
            agent.finish(answer)
        self.assertEqual(self.ori.answers(), list("xyz"))
        self.assertEqual(
            self.ori.notices(),
            [f"spark-ori: Request {ahead + 1} is queued behind {ahead}." for ahead in (1, 2)],
        )
        self.assertEqual(self.ori.states(asked[2]), ["queued", "done"])
        self.assertEqual(len(self.alerts("agent_complete")), 3)

    def test_a_full_queue_refuses(self):
        self.patch(shares, "MAX_OPEN", 2)
        self.start_agent()
        asked = [self.ori.say("@a job") for _ in range(3)]
        self.assertEqual(self.ori.states(asked[2]), ["refused"])

    def test_a_failure_is_told_in_the_providers_words_but_a_dms_not_in_the_alert(self):
        self.start_agent(lambda prompt: TurnEnd(Outcome.FAILED, error=f"400 in {prompt[-6:]}"))
        self.ori.say("@a public")
        self.eve.dm("secret")
        self.assertOne(self.ori.notices(), "Request 1 failed: 400 in public. !retry 1")
        self.assertOne(self.eve.notices("spark-a"), "400 in secret")
        public, private = self.alerts("agent_error")
        self.assertIn("400 in public", public)
        self.assertNotIn("secret", private)


class CrashTests(AgentCase):
    def test_the_working_request_is_interrupted_and_the_rest_run_in_the_resumed_session(self):
        agent = self.start_agent()
        first = self.ori.say("@a one")
        self.ori.say("@a two")
        self.ori.say("@a three")
        agent.backend.script = echo
        agent.runner.die()
        self.advance(5)
        self.assertEqual(self.ori.states(first), ["interrupted"])
        self.assertEqual(self.ori.answers(), ["re a two", "re a three"])
        self.assertEqual((len(agent.prompts), agent.runner.settings.resume), (3, "session 0"))
        self.assertOne(self.alerts("agent_error"), "request 1")

    def test_the_cause_of_a_crash_is_told(self):
        agent = self.start_agent()
        self.ori.say("@a one")
        agent.runner.die("out of memory")
        self.assertOne(self.ori.notices(), "interrupted", "out of memory")

    def test_a_programs_last_words_about_a_dm_stay_out_of_the_alert(self):
        agent = self.start_agent()
        self.eve.dm("secret")
        agent.runner.die("cannot parse: secret")
        self.assertOne(self.eve.notices("spark-a"), "cannot parse")
        [alert] = self.alerts("agent_error")
        self.assertNotIn("secret", alert)

    def test_a_key_that_an_error_quotes_is_not_said_in_chat(self):
        agent = self.start_agent(env={"SOME_API_KEY": "sk-12345678"})
        error = "refused ?key=sk-12345678"
        self.ori.say("@a one")
        agent.finish(TurnEnd(Outcome.FAILED, error=error))
        agent.backend.compact_error = error
        said = [self.ori.command("!compact")]
        self.ori.say("@a two")
        agent.backend.start_error = error
        agent.runner.die(error)
        self.advance(10)
        said += [self.eve.command("!status"), *self.ori.notices(), *self.alerts("agent_error")]
        self.assertEqual(["?key=[secret]" in text for text in said], [True] * 7, said)

    def test_a_start_that_never_ends_is_explained(self):
        agent = self.start_agent()
        agent.backend.started = Deferred()
        agent.runner.die()
        self.advance(301.5)
        self.assertEqual(agent.status()["problem"], "fake cannot start: it was not ready in 5 min")

    def test_a_program_that_exits_while_idle_is_restarted(self):
        agent = self.start_agent(echo)
        agent.runner.die("exit status 0")
        self.ori.say("@a hi")
        self.assertEqual([chat.text for chat in self.ori.stored()], ["re a hi"])

    def test_a_missing_program_is_told_and_shown_and_the_request_waits_for_it(self):
        agent = self.start_agent(echo)
        agent.backend.start_error = "no such program"
        agent.runner.die()
        self.ori.say("@a hi")
        self.assertOne(self.ori.notices(), "queued", "no such program")
        self.assertEqual(agent.status()["state"], "broken")
        self.assertIn("no such program", self.eve.command("!status"))
        agent.backend.start_error = None
        self.advance(300)
        self.assertEqual((self.ori.answers(), agent.status()["problem"]), (["re a hi"], None))

    def trip_breaker(self, agent):
        for _ in range(3):
            agent.runner.die()
            self.advance(10)

    def test_three_crashes_open_the_breaker_with_one_alert_and_a_later_retry(self):
        agent = self.start_agent(echo)
        self.trip_breaker(agent)
        self.assertIn("the next try is at 12:05 UTC", agent.status()["problem"])
        self.assertEqual(len(agent.backend.runners), 3)
        self.advance(300)
        agent.runner.die()
        self.advance(590)
        self.assertEqual(len(agent.backend.runners), 4)
        self.assertOne(self.alerts("agent_error"), "keeps failing")

    def test_reset_closes_the_breaker(self):
        agent = self.start_agent(echo)
        self.trip_breaker(agent)
        self.ori.say("@a hi")
        self.ori.command("!reset")
        self.assertEqual((self.ori.answers(), agent.status()["state"]), (["re a hi"], "idle"))


class TimeoutTests(AgentCase):
    def test_a_long_turn_is_ended_and_reported(self):
        agent = self.start_agent(turn_timeout_seconds=60)
        self.ori.say("@a go", wait=59)
        self.assertIsNotNone(agent.runner.turn)
        self.advance(2)
        self.assertOne(self.ori.notices(), "failed: it ran past its limit of 60 s")
        self.assertOne(self.alerts("agent_timeout"), "request 1")
        self.assertEqual((agent.runner.turn, agent.runner.running), (None, True))

    def test_with_no_limit_it_is_neither_ended_nor_sent_twice(self):
        agent = self.start_agent(turn_timeout_seconds=0)
        self.ori.say("@a go", wait=HOUR / 2)
        agent.finish("at last")
        self.assertEqual((len(agent.prompts), self.ori.answers()), (1, ["at last"]))

    def test_a_program_that_ignores_the_cancel_is_stopped_and_resumed(self):
        agent = self.start_agent(turn_timeout_seconds=60)
        agent.backend.can_cancel = False
        stuck, first = agent.runner, self.ori.say("@a one")
        self.ori.say("@a two", wait=70)
        self.assertEqual((stuck.running, self.ori.states(first)), (False, ["failed"]))
        self.assertEqual((len(agent.prompts), agent.runner.settings.resume), (2, stuck.session))


class UsageLimitTests(AgentCase):
    def test_the_request_is_held_through_a_restart_and_runs_after_the_reset(self):
        agent = self.start_agent(budget=Budget(turns=1))
        asked = self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.USAGE_LIMIT, retry_at=NOON + 600))
        self.assertOne(self.ori.notices(), "waiting for the usage limit, until 12:10 UTC")
        self.eve.dm("me too")
        self.assertOne(self.eve.notices("spark-a"), "queued", "usage limit")
        agent.kill()
        agent.start()
        self.advance(500)
        self.assertEqual((len(agent.prompts), agent.status()["state"]), (1, "waiting"))
        self.advance(100)
        self.assertOne(agent.prompts[1:], "cut off by the usage limit", "@a go")
        agent.finish("done")
        self.assertEqual(self.ori.states(asked), ["waiting", "done"])

    def test_with_no_reset_time_it_backs_off_and_says_so_once(self):
        agent = self.start_agent(lambda prompt: TurnEnd(Outcome.USAGE_LIMIT))
        self.ori.say("@a go", wait=60 + 120 + 240 + 1)
        self.assertEqual(len(agent.prompts), 4)
        self.assertOne(self.ori.notices())
        self.assertOne(self.alerts("agent_error"), "usage limit")

    def test_reset_tries_at_once(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.USAGE_LIMIT, retry_at=NOON + 9 * HOUR))
        self.assertEqual(self.ori.command("!reset"), "Trying request 1 again.")
        self.assertEqual(len(agent.prompts), 2)


class FullContextTests(AgentCase):
    def test_it_is_compacted_then_cleared_and_at_last_the_request_fails(self):
        agent = self.start_agent(lambda prompt: TurnEnd(Outcome.CONTEXT_FULL, error="too long"))
        self.ori.say("@a go")
        self.assertEqual(agent.backend.chores, ["compact", "clear"])
        self.assertEqual(["@a go" in prompt for prompt in agent.prompts], [True] * 3)
        self.assertOne(self.ori.notices(), "failed: too long")

    def test_a_stop_during_the_compaction_does_not_clear_the_conversation(self):
        agent = self.start_agent()
        agent.backend.compacted = Deferred()
        asked = self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.CONTEXT_FULL))
        self.ori.command("!stop")
        agent.backend.compacted.errback(BackendError("compaction was cancelled"))
        self.assertEqual(self.ori.states(asked), ["cancelled"])
        self.assertEqual(agent.backend.chores, ["compact"])

    def test_a_program_that_dies_between_two_prompts_is_not_given_the_second(self):
        agent = self.start_agent()
        agent.backend.compacted = Deferred()
        asked = self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.CONTEXT_FULL))
        agent.runner.die()
        agent.backend.compacted.callback(None)
        self.assertEqual((self.ori.states(asked), len(agent.prompts)), (["interrupted"], 1))

    def test_if_it_cannot_be_compacted_a_new_session_gets_the_request(self):
        agent = self.start_agent()
        agent.backend.compact_error = "too long even for that"
        self.ori.say("@a go")
        agent.finish(TurnEnd(Outcome.CONTEXT_FULL))
        agent.finish("done")
        self.assertEqual(agent.runner.session, "session 0, cleared")
        self.assertEqual([chat.text for chat in self.ori.stored()], ["done"])


class BudgetTests(AgentCase):
    def test_a_spent_budget_refuses_until_midnight_even_after_a_restart(self):
        agent = self.start_agent(echo, budget=Budget(turns=1))
        self.ori.say("@a one")
        agent.stop()
        agent.start()
        self.ori.say("@a two")
        self.assertOne(self.ori.notices(), "refused: today's budget of 1 turns is spent")
        self.skip_to(NOON + 12 * HOUR)
        self.ori.say("@a three")
        self.assertEqual(self.ori.answers(), ["re a one", "re a three"])

    def test_cached_tokens_are_counted_apart_and_a_turn_is_ended_at_its_next_tool_call(self):
        agent = self.start_agent(budget=Budget(tokens=1000))
        asked = self.ori.say("@a go")
        agent.runner.host.report(Usage(400, 100, cached_tokens=90_000))
        agent.runner.run("ls")
        self.assertIn("500 tokens (and 90,000 cached)", agent.status()["summary"])
        self.assertEqual(self.ori.states(asked), [])
        agent.runner.host.report(Usage(400, 100))
        agent.runner.run("ls")
        self.assertOne(self.ori.notices(), "failed: today's budget of 1,000 tokens is spent")
        self.assertOne(self.alerts("agent_error"), "budget")

    def test_a_program_that_stops_at_the_budget_is_neither_limited_nor_crashed(self):
        agent = self.start_agent(budget=Budget(cost=1))
        self.ori.say("@a one")
        agent.runner.host.report(Usage(cost=1.5))
        agent.finish(TurnEnd(Outcome.USAGE_LIMIT, budget_spent=True))
        self.advance(5)
        self.assertOne(self.ori.notices(), "$1.00")
        self.assertOne(self.alerts("agent_error"), "budget")
        self.assertNotIn("usage limit", str([self.ori.notices(), self.alerts("agent_error")]))
        self.assertFalse(agent.runner.running)

    def test_an_answer_that_passes_the_budget_is_still_posted(self):
        agent = self.start_agent(budget=Budget(cost=1))
        self.ori.say("@a one")
        agent.runner.host.report(Usage(cost=1.5))
        agent.finish("dear")
        self.ori.say("@a two")
        self.assertEqual(self.ori.answers(), ["dear"])
        self.assertOne(self.ori.notices(), "$1.00")


class RestingTests(AgentCase):
    def test_an_idle_program_is_stopped_and_the_next_request_resumes_its_session(self):
        agent = self.start_agent(echo, rest_after_seconds=100)
        self.ori.say("@a one", wait=99)
        self.assertTrue(agent.runner.running)
        self.advance(2)
        self.assertEqual((agent.runner.running, agent.status()["state"]), (False, "resting"))
        self.ori.say("@a two")
        self.assertEqual(agent.runner.settings.resume, "session 0")
        self.assertEqual([chat.text for chat in self.ori.stored()], ["re a one", "re a two"])

    def test_it_rests_neither_in_a_turn_nor_when_told_never_to(self):
        working = self.start_agent(rest_after_seconds=100)
        restless = self.start_agent(suffix="b", rest_after_seconds=0)
        self.ori.say("@a go", wait=500)
        self.assertEqual((working.runner.running, restless.runner.running), (True, True))
