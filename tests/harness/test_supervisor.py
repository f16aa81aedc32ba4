"""Whispers, escalation, and a supervisor that fails."""

from culture.config.agent import Budget
from culture.config.daemon import Supervisor, Webhooks
from culture.contracts.events import Outcome, ToolCall, ToolResult, TurnEnd, Usage
from tests.harness.case import AgentCase


class SupervisorTests(AgentCase):
    def begin(self, verdict="OK", **settings):
        supervisor = Supervisor(backend="judge", **settings)
        self.agent = self.start_agent(machine={"supervisor": supervisor})
        self.judge, self.whispers = self.agent.judge, self.agent.backend.steered
        self.judge.script = lambda question: verdict
        self.ori.say("@a fix the build")

    def work(self, steps):
        for step in range(steps):
            self.agent.runner.run(f"edit {step}", f"output {step}")

    def repeat(self, times):
        for _ in range(times):
            self.agent.runner.run("make", "error", failed=True)

    def test_a_repeated_failure_gets_two_private_whispers_and_one_alert_with_no_model_call(self):
        self.begin()
        self.repeat(8)
        self.assertEqual((len(self.whispers), self.alerts("agent_spiraling")), (2, []))
        self.repeat(10)
        self.assertOne(self.alerts("agent_spiraling"), "request 1", "2 whispers did not help")
        self.assertEqual((len(self.whispers), self.judge.prompts, self.ori.stored()), (2, [], []))
        self.assertEqual(self.agent.status()["state"], "working")

    def test_the_judge_sees_tool_calls_inside_a_turn_in_a_session_with_no_tools(self):
        self.begin("DRIFT: Go back to the build.", window_size=3)
        self.work(5)
        self.assertOne(self.judge.prompts, "fix the build", "edit 4 => output 4", "edit 2")
        self.assertNotIn("edit 1", self.judge.prompts[0])
        self.assertOne(self.whispers, "Go back to the build.")
        [runner] = self.judge.runners
        settings = runner.settings
        self.assertEqual((settings.bare, settings.tools, settings.model), (True, (), "small"))
        self.assertFalse(runner.running)

    def test_it_asks_no_model_once_the_budget_is_spent(self):
        machine = {"supervisor": Supervisor(backend="judge", eval_interval=1)}
        agent = self.start_agent(machine=machine, budget=Budget(tokens=10))
        self.ori.say("@a fix the build")
        agent.runner.host.report(Usage(input_tokens=20))
        agent.runner.run("edit", "output")
        self.assertEqual(agent.judge.prompts, [])

    def test_a_good_verdict_starts_the_count_again(self):
        self.begin()
        verdicts = ["STALL: Act.", "STALL: Act.", "OK", "SHALLOW: Think.", "STALL: Act."]
        self.judge.script = lambda question: verdicts.pop(0)
        self.work(25)
        self.assertEqual((len(self.whispers), self.alerts("agent_spiraling")), (4, []))

    def test_a_program_that_cannot_be_steered_gets_the_whisper_between_commands(self):
        self.begin()
        self.agent.backend.can_steer = False
        self.agent.runner.host.report(ToolCall("slow", "shell", "make test"))
        self.repeat(3)
        self.assertOne(self.agent.prompts)
        self.agent.runner.host.report(ToolResult("slow", "passed"))
        self.assertOne(self.agent.prompts[1:], "fix the build", "Supervisor whisper")

    def test_a_verdict_after_the_turn_goes_with_the_next_prompt(self):
        self.begin("SHALLOW: Check first.", eval_interval=1)
        self.agent.finish("done")
        self.ori.say("@a next")
        self.assertOne(self.agent.prompts[1:], "@a next", "Check first.")

    def test_a_judge_that_hangs_fails_or_talks_nonsense_only_shows_in_status(self):
        self.begin()
        for verdict, shown in [
            (None, "failing: it gave no verdict in 3 min"),
            ("Lovely weather.", "failing: its answer was not a verdict"),
            (TurnEnd(Outcome.USAGE_LIMIT, error="no quota"), "failing: no quota"),
            ("OK", "watching"),
        ]:
            self.judge.script = lambda question, verdict=verdict: verdict
            self.work(5)
            self.advance(181 if verdict is None else 0)
            self.assertEqual(self.agent.status()["supervisor"], shown)
        self.agent.finish("done")
        self.assertEqual((self.ori.answers(), self.whispers), (["done"], []))

    def test_a_model_that_the_backend_lacks_is_tried_once(self):
        self.begin(model="unknown")
        self.work(10)
        models = [runner.settings.model for runner in self.judge.runners]
        self.assertEqual(models, ["unknown", "large", "large"])

    def test_what_the_judge_spends_is_counted_and_it_stops_with_the_agent(self):
        self.begin(None)
        self.work(5)
        self.judge.runners[0].host.report(Usage(input_tokens=70))
        self.assertEqual(self.agent.status()["today"]["input_tokens"], 70)
        self.agent.stop()
        self.assertFalse(self.judge.runners[0].running)

    def test_it_can_be_turned_off(self):
        self.begin(enabled=False)
        self.repeat(9)
        self.work(9)
        self.assertEqual((self.whispers, self.judge.prompts), ([], []))


class AlertChannelTests(AgentCase):
    def test_only_the_chosen_events_are_said_and_in_the_chosen_channel(self):
        webhooks = Webhooks(irc_channel="#ops", events=("agent_error",))
        agent = self.start_agent(machine={"webhooks": webhooks})
        self.ori.join("#ops")
        for end in ("done", TurnEnd(Outcome.FAILED, error="broke")):
            self.ori.say("@a go")
            agent.finish(end)
        self.assertOne(self.ori.notices("#ops"), "[agent_error] spark-a: Failed request 2")
        self.assertEqual(self.ori.notices("#alerts"), [])
