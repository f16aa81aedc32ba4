"""Jobs and chat at the same time, and the tools for tasks."""

from datetime import time

from tests.harness.tasks.case import TaskCase


class LaneTests(TaskCase):
    def test_chat_is_answered_and_steered_while_tasks_run(self):
        agent = self.worker(parallel_tasks=2, max_programs=1)
        runners = [self.turn(agent, self.add()) for _ in range(2)]
        self.assertIn("working on tasks 1, 2; 0 queued", agent.status()["summary"])
        self.ori.say("@a hello")
        chat = self.until(lambda: agent.backend.runners[0].turn and agent.backend.runners[0])
        self.assertIn("working on request 3 and tasks 1, 2", agent.status()["summary"])
        self.assertEqual(self.ori.command("@a !steer briefly", "#general"), "Steering request 3.")
        chat.end("Hello")
        self.until(lambda: self.ori.answers() == ["Hello"])
        self.assertEqual([each for each in self.ori.notices() if "queued" in each], [])
        self.assertTrue(all(each.turn for each in runners))

    def test_the_schedule_holds_no_task_but_a_command_to_sleep_does(self):
        agent = self.worker(machine={"sleep_start": time(11), "sleep_end": time(18)})
        self.do(agent, {}, self.add())
        self.reaches(1, "ready")
        self.ori.command("!sleep")
        task = self.add()
        self.settle(30)
        self.assertEqual(self.row(task)["state"], "queued")
        self.ori.command("!wake")
        self.turn(agent, task)

    def test_winding_down_waits_for_a_job_takes_no_other_and_answers_chat_meanwhile(self):
        agent = self.worker()
        first, second = self.add(), self.add()
        self.turn(agent, first)
        wound_down = agent.service.wind_down()
        self.ori.say("@a hello")
        self.until(lambda: agent.backend.runners[0].turn)
        agent.backend.runners[0].end("Hello")
        self.assertNoResult(wound_down)
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(first, "ready")
        self.settle()
        self.successResultOf(wound_down)
        self.assertEqual(self.row(second)["state"], "queued")

    def test_clearing_every_session_leaves_a_tasks_alone(self):
        agent = self.worker()
        runner = self.turn(agent, self.add())
        self.ori.command("!clear all")
        self.settle()
        self.assertTrue(runner.turn)
        self.assertNotIn("cleared", runner.session)


class ToolTests(TaskCase):
    def asked_by(self, person, **keys):
        agent = self.worker(parallel_tasks=0, **keys)
        person.say("@a plan the night")
        self.until(lambda: agent.runner.turn)
        return agent

    def test_tasks_are_added_for_an_owner_once_each_and_within_the_chains_bounds(self):
        agent = self.asked_by(self.ori, max_chain_turns=3)
        self.assertEqual(agent.use("task_add", text="First"), "Added task 1.")
        self.assertEqual(agent.use("task_add", text="First"), "Added task 1.")
        self.assertIn("numbers", agent.use("task_add", failed=True, text="x", after="the first"))
        agent.use("task_add", text="Second", after="1")
        self.assertEqual((self.row(2)["after"], self.row(2)["owner"]), ([1], "spark-ori"))
        agent.use("task_add", text="Third")
        self.assertIn("no more tasks", agent.use("task_add", failed=True, text="Fourth"))

    def test_each_tool_is_refused_where_it_does_not_apply(self):
        agent = self.asked_by(self.eve)
        self.assertIn("owner's request", agent.use("task_add", failed=True, text="x"))
        self.assertIn("only for the work", agent.use("task_blocked", failed=True, reason="x"))
        self.assertIn("only for the review", agent.use("task_review", True, verdict="accept"))
        self.assertEqual(self.rows(), [])

    def test_a_task_cannot_review_itself_but_can_speak_and_add_another(self):
        agent = self.worker()
        self.turn(agent, self.add())
        self.assertIn("only for the review", agent.use("task_review", True, verdict="accept"))
        agent.use("clear_context", failed=True)
        agent.use("irc_send", target="#spark.tasks", text="Half way")
        self.assertIn("[thread:task-1] Half way", self.ori.answers("#spark.tasks"))
        self.assertEqual(agent.use("task_add", text="Tidy up"), "Added task 2.")
