"""Tasks that are cut off, taken back, or handed to another agent."""

import subprocess
from secrets import token_hex

from culture.client import work
from culture.config.agent import Budget
from culture.contracts.events import Outcome, TurnEnd
from culture.net.processes import MARK_VARIABLE
from culture.protocol.tasks import TaskState
from tests.harness.tasks.case import CHANNEL, TaskCase, write


class GatedCase(TaskCase):
    def gated(self, only_if="true"):
        """A command that says when it has begun, and ends when the gate is opened."""
        self.begun, self.gate = self.root / "begun", self.root / "gate"
        wait = f"touch {self.begun}; until [ -e {self.gate} ]; do sleep 0.02; done"
        return f"if {only_if}; then {wait}; fi"


class KillTests(GatedCase):
    def test_in_setup(self):
        agent = self.worker(setup=self.gated())
        task = self.add()
        self.until(self.begun.exists)
        agent.kill()
        self.gate.touch()
        agent.start()
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")

    def test_in_the_turn_and_the_model_is_told_what_was_cut_off(self):
        agent = self.worker()
        task = self.add()
        write(self.turn(agent), {"half.txt": "half\n"})
        agent.kill()
        agent.start()
        prompt = self.do(agent, {"rest.txt": "rest\n"})
        self.assertIn("cut off by a crash", prompt)
        self.assertIn("half.txt", prompt)
        self.reaches(task, "ready")
        self.assertEqual(self.on_branch("half.txt"), "half\n")

    def test_a_program_that_outlives_its_daemon_is_ended_before_the_work_goes_on(self):
        agent, mark = self.worker(), token_hex(16)
        self.add()
        runs = self.turn(agent).settings.state_directory / "runs"
        runs.mkdir(parents=True)
        (runs / mark).write_bytes(bytes(runs.resolve()))
        stray = subprocess.Popen(["sleep", "60"], env=self.environment | {MARK_VARIABLE: mark})
        self.addCleanup(stray.wait)
        self.addCleanup(stray.kill)
        agent.kill()
        self.assertIsNone(stray.poll())
        agent.start()
        self.turn(agent)
        self.assertIsNotNone(stray.poll())

    def test_in_a_review(self):
        agent, reviewer = self.worker(reviewer="b"), self.worker("b", parallel_tasks=0)
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.turn(reviewer)
        reviewer.kill()
        reviewer.start()
        self.use(self.turn(reviewer), "task_review", verdict="accept")
        self.do(reviewer, {})
        self.reaches(task, "ready")
        self.assertEqual((len(self.landed()), len(agent.prompts)), (1, 1))

    def test_while_a_task_is_accepted(self):
        agent = self.worker(check=self.gated("[ -e moved.txt ]"))
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")
        self.repository.commit({"moved.txt": "the base has moved\n"})
        self.act("accept", task)
        self.until(self.begun.exists)
        agent.kill()
        self.gate.touch()
        agent.start()
        self.reaches(task, "accepted")
        self.assertEqual(set(self.repository.files()), {"notes.txt", "moved.txt", "a.txt"})

    def test_in_the_check(self):
        agent = self.worker(check=self.gated("[ -e a.txt ]"))
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.until(self.begun.exists)
        agent.kill()
        self.assertEqual(self.landed(), [])
        self.gate.touch()
        agent.backend.script = lambda prompt: "It was done already."
        agent.start()
        self.reaches(task, "ready")
        self.assertEqual((len(self.landed()), self.on_branch("a.txt")), (1, "a\n"))

    def test_between_landing_and_its_report_even_on_the_last_attempt(self):
        agent, held = self.worker(task_attempts=1), []

        def hold(go_on, result):
            if has_landed := getattr(result, "state", None) is TaskState.READY and not held:
                held.append(go_on)
            return has_landed

        self.after_thread = hold
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.until(lambda: held)
        self.clock.callLater(1, held[0])
        agent.kill()
        self.assertEqual(self.row(task)["state"], "checking")
        agent.start()
        self.assertEqual(self.reaches(task, "ready")["evidence"]["check"]["outcome"], "passed")
        self.assertEqual((len(self.landed()), len(agent.prompts)), (1, 1))

    def test_a_stop_by_its_owner_costs_no_attempt(self):
        agent = self.worker(task_attempts=1)
        task = self.add()
        self.turn(agent)
        agent.stop()
        agent.start()
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")

    def test_a_connection_that_is_lost_in_the_check_costs_no_turn(self):
        agent = self.worker(check=self.gated("[ -e a.txt ]"), task_attempts=1)
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.until(self.begun.exists)
        agent.connection.client.abort("cut")
        self.gate.touch()
        self.reaches(task, "ready")
        self.assertEqual(len(agent.prompts), 1)

    def test_a_job_that_came_while_the_agent_was_cut_off_is_taken(self):
        agent = self.worker()
        agent.connection.client.transport.write = lambda data: None
        agent.connection.client.dataReceived = lambda data: None
        task = self.add()
        self.assertEqual(self.row(task)["agent"], "spark-a")
        agent.kill()
        agent.start()
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")


class FaultTests(TaskCase):
    def test_a_turn_runs_under_the_limit_for_tasks(self):
        agent = self.worker(turn_timeout_seconds=5, task_timeout_seconds=60)
        self.add()
        runner = self.turn(agent)
        self.settle(50)
        self.assertTrue(runner.turn)
        self.until(lambda: not runner.turn)
        self.assertIn("time limit", self.do(agent, {}))

    def test_a_program_that_dies_on_the_last_attempt_leaves_its_diff(self):
        agent = self.worker(task_attempts=1)
        task = self.add()
        write(self.turn(agent), {"half.txt": "half\n"})
        agent.runner.die()
        self.assertEqual(self.reaches(task, "failed")["cause"], "crashed")
        self.assertIn(b"+half", self.diff(task).patch)

    def test_a_program_that_cannot_start_costs_no_attempt(self):
        agent = self.worker(task_attempts=1)
        agent.backend.start_error = "not logged in"
        task = self.add()
        self.settle(20)
        self.assertIn("not logged in", agent.status()["problem"])
        agent.backend.start_error = None
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")

    def test_a_spent_budget_leaves_tasks_waiting(self):
        agent = self.worker(budget=Budget(turns=1), task_attempts=1)
        first, second = self.add(), self.add()
        self.do(agent, {"a.txt": "a\n"}, first)
        self.reaches(first, "ready")
        self.settle(120)
        self.assertEqual(self.row(second)["state"], "queued")
        self.skip_to(self.clock.seconds() + 12 * 3600)
        self.turn(agent, second)


class HandOverTests(GatedCase):
    def limit(self, runner, seconds):
        retry_at = self.clock.seconds() + seconds
        runner.end(TurnEnd(Outcome.USAGE_LIMIT, error="limit reached", retry_at=retry_at))

    def test_with_nobody_else_a_held_task_goes_on_when_the_limit_ends(self):
        agent = self.worker(task_attempts=1)
        task = self.add()
        self.limit(self.turn(agent), 100)
        self.settle(90)
        self.assertEqual((agent.status()["reason"], len(agent.prompts)), ("usage_limit", 1))
        self.assertIn("cut off", self.do(agent, {"a.txt": "a\n"}))
        self.reaches(task, "ready")

    def test_after_a_hand_over_an_agent_gets_no_task_until_its_limit_ends_or_it_is_reset(self):
        first = self.worker()
        handed_over = self.add()
        runner = self.turn(first)
        second = self.worker("b")
        self.limit(runner, 3600)
        self.turn(second, handed_over)
        task = self.add()
        self.settle(400)
        self.assertEqual(self.row(task)["state"], "queued")
        self.ori.command("!reset")
        self.turn(first, task)

    def test_another_agent_goes_on_from_the_checkout_and_the_record(self):
        first = self.worker()
        task = self.add("Add a greeting")
        runner = self.turn(first)
        second = self.worker("b")
        runner.run("make half")
        write(runner, {"half.txt": "half\n"})
        self.limit(runner, 300)
        prompt = self.do(second, {"rest.txt": "rest\n"})
        for words in ("Add a greeting", "half.txt", "make half", "spark-a"):
            self.assertIn(words, prompt)
        self.assertEqual(self.reaches(task, "ready")["agents"], ["spark-a", "spark-b"])
        self.settle(400)
        self.assertEqual((len(first.prompts), self.on_branch("half.txt")), (1, "half\n"))
        self.assertEqual(first.control("queue")["data"]["requests"], [])

    def test_the_task_of_an_agent_that_stays_away_goes_to_another(self):
        first = self.worker()
        task = self.add()
        write(self.turn(first), {"half.txt": "half\n"})
        second = self.worker("b")
        first.kill()
        self.turn(second, seconds=70)
        first.start()
        self.settle()
        self.assertIn("half.txt", self.do(second, {}))
        self.reaches(task, "ready")
        self.assertEqual((len(self.landed()), len(first.prompts)), (1, 1))

    def test_a_job_that_finds_its_agent_put_to_sleep_goes_to_another(self):
        first = self.worker()
        # The server has not yet heard that it takes no more.
        self.patch(
            first.service._workplace, "_workplace", lambda: first.service._workplace._reported
        )
        self.ori.command("!sleep")
        task = self.add()
        self.assertEqual(self.row(task)["agent"], "spark-a")
        self.turn(self.worker("b"), task)
        self.assertEqual(first.prompts, [])

    def test_a_task_that_is_dropped_in_its_check_ends_at_once_and_never_lands(self):
        agent = self.worker(check=self.gated("[ -e a.txt ]"))
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.until(self.begun.exists)
        self.act("drop", task)
        self.reaches(task, "dropped")
        self.assertEqual(self.landed(), [])

    def test_a_task_that_is_dropped_unheard_as_its_agent_finishes_never_lands(self):
        agent, seen = self.worker(check=self.gated("[ -e a.txt ]")), []
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.until(self.begun.exists)
        self.patch(type(agent.service._jobs._runs[1]), "call_off", lambda run, ending: None)
        self.after_thread = lambda go_on, result: seen.extend(self.landed())
        self.act("drop", task)
        self.gate.touch()
        self.reaches(task, "dropped")
        self.assertEqual(seen, [])

    def test_a_stop_in_its_thread_fails_it_and_keeps_its_diff(self):
        agent = self.worker()
        task = self.add()
        write(self.turn(agent), {"half.txt": "half\n"})
        self.assertIn("culture task stop", self.ori.command("!stop"))
        self.ori.say("[thread:task-1] @a !stop", CHANNEL, wait=0)
        self.assertEqual(self.reaches(task, "failed")["cause"], "stopped")
        self.assertIn(b"+half", self.diff(task).patch)
        self.assertIn("culture task retry 1", self.ori.command("!retry 1"))
        self.assertIn("culture task drop 1", self.ori.command("!undo 1"))
        [request], _ = self.result(work.page(self.ori.client, "REQUESTS"))
        self.assertEqual(request["may"], ["show"])
