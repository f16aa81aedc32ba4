"""Whole tasks, from the backlog to the branch."""

import os

from culture.contracts.events import Outcome, TurnEnd
from tests.harness.tasks.case import CHANNEL, CHECK, TaskCase, write


class LandingTests(TaskCase):
    def test_a_task_is_done_in_its_own_checkout_and_lands_checked(self):
        agent = self.worker(setup="echo prepared", sessions="shared")
        before = self.repository.files()
        task = self.add("Add a greeting")
        runner = self.turn(agent)
        self.assertNotEqual(runner.settings.directory, self.repository.root)
        self.assertIn("CULTURE_PORT", runner.settings.environment)
        self.assertIn("one task", runner.settings.system_prompt)
        self.assertIn("Add a greeting", self.do(agent, {"hello.txt": "hello\n"}))
        row = self.reaches(task, "ready")
        self.assertFalse(runner.running)
        self.assertEqual(self.on_branch("hello.txt"), "hello\n")
        self.assertEqual(self.repository.files(), before)
        check = row["evidence"]["check"]
        self.assertEqual((check["outcome"], check["command"]), ("passed", CHECK))
        self.assertIn(b"+hello", self.diff(task).patch)
        commands = {(step["tool"], step["state"]) for step in self.steps(task) if step["tool"]}
        self.assertEqual(commands, {("setup", "done"), ("check", "done")})
        self.assertIn("[thread:task-1] Done.", self.ori.answers(CHANNEL))
        self.settle(600)
        self.assertEqual(len(agent.prompts), 1)

    def test_an_agent_in_a_subfolder_works_in_that_folder_of_the_checkout(self):
        self.repository.commit({"lib/a.txt": "a\n"})
        agent = self.worker(directory=self.repository.root / "lib")
        task = self.add()
        self.do(agent, {"b.txt": "b\n"})
        self.reaches(task, "ready")
        self.assertEqual(self.on_branch("lib/b.txt"), "b\n")

    def test_a_failed_check_goes_back_to_the_session_and_raises_no_alert(self):
        agent = self.worker()
        task = self.add("Add a greeting")
        self.do(agent, {"hello.txt": "BAD word\n"})
        prompt = self.do(agent, {"hello.txt": "good\n"})
        self.assertIn("hello.txt:BAD word", prompt)
        self.assertNotIn("Add a greeting", prompt)
        self.assertIn("Add a greeting", agent.backend.heard[agent.runner.session][0])
        self.reaches(task, "ready")
        self.assertEqual(self.alerts("agent_error"), [])

    def test_a_task_that_never_passes_fails_with_its_diff_and_one_alert(self):
        agent = self.worker(task_attempts=2)
        task = self.add("A private matter")
        for _ in range(2):
            self.do(agent, {"hello.txt": "BAD\n"})
        self.assertEqual(self.reaches(task, "failed")["cause"], "check_failed")
        self.settle()
        self.assertIn(b"+BAD", self.diff(task).patch)
        self.assertOne(self.alerts("agent_error"), "Task 1 has failed")
        self.assertNotIn("private matter", str(self.ori.notices("#alerts")))
        self.assertEqual(self.landed(), [])

    def test_the_owners_check_runs_and_the_evidence_names_changed_config_and_tests(self):
        test = "def test_it():\n    pass\n"
        self.repository.commit({"culture.yaml": f'check: "{CHECK}"\n', "test_it.py": test})
        agent = self.worker()
        task = self.add()
        self.do(agent, {"culture.yaml": "check: 'true'\n", "test_it.py": None, "a.txt": "BAD\n"})
        self.assertIn("BAD", self.do(agent, {"a.txt": "fine\n"}))
        evidence = self.reaches(task, "ready")["evidence"]
        self.assertEqual(evidence["config_changed"], ["culture.yaml"])
        self.assertIn("test_it", str(evidence["tests_deleted"]))

    def test_with_no_check_it_is_unchecked_and_with_no_change_it_has_no_commit(self):
        agent = self.worker(check=None)
        changed, unchanged = self.add(), self.add()
        self.do(agent, {"a.txt": "a\n"}, changed)
        self.do(agent, {}, unchanged)
        row = self.reaches(unchanged, "ready")
        self.assertEqual((row["cause"], row["evidence"]["commit"]), ("no_change", ""))
        self.assertEqual(self.row(changed)["evidence"]["check"]["outcome"], "unchecked")
        self.assertEqual(len(self.landed()), 1)

    def test_of_two_that_conflict_the_second_goes_on_from_the_first(self):
        agent = self.worker(parallel_tasks=2)
        first, second = self.add("First"), self.add("Second")
        self.turn(agent, second)
        self.do(agent, {"notes.txt": "first\n"}, first)
        self.reaches(first, "ready")
        self.do(agent, {"notes.txt": "second\n"}, second)
        marked = (self.turn(agent, second).settings.directory / "notes.txt").read_text()
        self.assertIn("<<<<<<<", marked)
        self.assertIn("markers in: notes.txt", self.do(agent, {"notes.txt": "both\n"}))
        self.reaches(second, "ready")
        self.assertEqual((len(self.landed()), self.on_branch("notes.txt")), (2, "both\n"))

    def test_of_two_that_fail_together_the_second_goes_back(self):
        agent = self.worker(parallel_tasks=2, check="! ls a.txt b.txt")
        first, second = self.add(), self.add()
        self.turn(agent, second)
        self.do(agent, {"a.txt": "a\n"}, first)
        self.reaches(first, "ready")
        self.do(agent, {"b.txt": "b\n"}, second)
        self.assertTrue((self.turn(agent).settings.directory / "a.txt").exists())
        self.assertIn("check failed", self.do(agent, {"b.txt": None, "c.txt": "c\n"}))
        self.reaches(second, "ready")

    def test_a_task_starts_from_the_one_before_it_and_is_blocked_if_that_fails(self):
        agent = self.worker(task_attempts=1)
        first = self.add()
        second = self.add(after=[first])
        third = self.add(after=[second])
        self.do(agent, {"a.txt": "a\n"}, first)
        self.assertTrue((self.turn(agent, second).settings.directory / "a.txt").exists())
        self.do(agent, {"b.txt": "BAD\n"})
        self.assertEqual(self.reaches(third, "blocked")["cause"], "dependency")

    def test_one_is_dropped_and_the_other_accepted(self):
        agent = self.worker()
        first, second = self.add(), self.add()
        self.do(agent, {"a.txt": "a\n"}, first)
        self.do(agent, {"b.txt": "b\n"}, second)
        self.reaches(second, "ready")
        self.assertEqual(len(list(agent.home.tasks.glob("*/*/*/checkout"))), 2)
        self.ori.command("!sleep")
        self.act("drop", first)
        self.reaches(first, "dropped")
        self.act("accept", second)
        self.reaches(second, "accepted")
        self.assertEqual(set(self.repository.files()), {"notes.txt", "b.txt"})
        self.assertEqual(agent.status()["today"]["turns"], 2)
        self.until(lambda: not any(agent.home.tasks.glob("*/*/*/checkout")))

    def test_accepting_waits_for_a_turn_in_the_persons_directory(self):
        agent = self.worker()
        task = self.add()
        self.do(agent, {"a.txt": "a\n"})
        self.reaches(task, "ready")
        self.ori.say("@a look around")
        self.until(lambda: agent.runner.turn)
        self.act("accept", task)
        self.settle()
        self.assertNotIn("a.txt", self.repository.files())
        agent.finish("ok")
        self.reaches(task, "accepted")

    def test_a_base_that_fails_costs_no_model_until_an_owner_has_answered(self):
        self.repository.commit({"old.txt": "BAD\n"})
        agent = self.worker()
        task = self.add()
        self.assertEqual(self.reaches(task, "blocked")["cause"], "base_fails")
        self.assertEqual(agent.prompts, [])
        self.note(task, "Mend that too")
        self.assertIn("Mend that too", self.do(agent, {"old.txt": "still BAD\n"}))
        self.do(agent, {"old.txt": "good\n"})
        self.reaches(task, "ready")

    def test_it_is_committed_though_git_knows_nobody_and_the_model_could_not_commit(self):
        os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        agent = self.worker()
        task = self.add()
        self.do(agent, {"a.txt": "a\n", ".git/index.lock": ""})
        self.reaches(task, "ready")
        author = self.repository.git("log", "-1", "--format=%an", "culture/ready")
        self.assertEqual((author, self.on_branch("a.txt")), (b"Culture\n", "a\n"))

    def test_secrets_reach_neither_the_report_nor_the_diff(self):
        secret = "sk-0123456789abcdefghij"
        agent = self.worker(env={"API_KEY": secret}, check="seq 9000; echo $API_KEY")
        task = self.add()
        self.do(agent, {"a.txt": secret})
        row = self.reaches(task, "ready")
        self.assertIn("9000", row["evidence"]["check"]["output"])
        self.assertNotIn(secret, str([row, self.steps(task), self.diff(task)]))
        self.assertTrue(self.diff(task).masked)


class ReviewTests(TaskCase):
    def setUp(self):
        super().setUp()
        self.agent = self.worker(reviewer="b")
        self.reviewer = self.worker("b", parallel_tasks=0)
        self.task = self.add("Add a greeting")
        self.do(self.agent, {"hello.txt": "hullo\n"})

    def review(self, **verdict):
        runner = self.turn(self.reviewer)
        self.assertFalse(self.use(runner, "task_review", **verdict).failed)
        return self.do(self.reviewer, {"scratch.txt": "x"})

    def test_changes_are_asked_for_and_then_accepted(self):
        prompt = self.review(verdict="changes", comment="Spell it right")
        self.assertIn("+hullo", prompt)
        self.assertIn("Add a greeting", prompt)
        self.assertEqual(self.landed(), [])
        self.assertIn("Spell it right", self.do(self.agent, {"hello.txt": "hello\n"}))
        self.assertIn("+hello", self.review(verdict="accept"))
        self.reaches(self.task, "ready")
        self.assertEqual(
            self.repository.git("diff", "--name-only", "main", "culture/ready"), b"hello.txt\n"
        )
        self.assertEqual([len(each) for each in self.reviewer.backend.heard.values()], [1, 1])

    def test_the_comment_outlasts_a_crash(self):
        self.review(verdict="changes", comment="Spell it right")
        self.turn(self.agent).die()
        self.assertIn("Spell it right", self.do(self.agent, {}))

    def test_a_review_without_a_verdict_lands_nothing(self):
        runner = self.turn(self.reviewer)
        self.assertTrue(self.use(runner, "task_review", verdict="fine").failed)
        self.assertTrue(self.use(runner, "task_review", verdict="changes").failed)
        self.do(self.reviewer, {}, answer="It looks good.")
        self.settle()
        self.assertEqual(self.landed(), [])
        self.assertNotEqual(self.row(self.task)["state"], "ready")


class BlockingTests(TaskCase):
    def setUp(self):
        super().setUp()
        self.agent = self.worker(permissions="ask", approval_timeout_seconds=20)
        self.task = self.add()
        self.runner = self.turn(self.agent)
        write(self.runner, {"half.txt": "half\n"})

    def assertBlocked(self, cause, words):
        row = self.reaches(self.task, "blocked")
        self.assertEqual(row["cause"], cause)
        self.assertIn(words, row["detail"])
        self.assertIn(b"+half", self.diff(self.task).patch)
        self.turn(self.agent, self.add())
        self.assertOne([each for each in self.alerts("agent_question") if "Task 1" in each])

    def test_the_model_blocks_it_and_an_answer_resumes_it(self):
        self.use(self.runner, "task_blocked", reason="Which colour?")
        self.assertBlocked("needs_person", "Which colour?")
        self.do(self.agent, {})
        self.note(self.task, "@a blue")
        self.assertEqual(self.turn(self.agent, self.task).session, self.runner.session)
        self.assertIn("blue", self.do(self.agent, {}))
        self.reaches(self.task, "ready")
        self.assertEqual((self.on_branch("half.txt"), len(self.agent.prompts)), ("half\n", 3))

    def test_a_question_to_a_person_blocks_it(self):
        self.use(self.runner, "irc_ask", target="#general", question="@ori which colour?")
        self.assertBlocked("question", "which colour?")
        self.assertEqual(self.ori.answers(), [])

    def test_an_approval_that_expires_blocks_it(self):
        self.runner.wants("rm -r build")
        self.assertBlocked("approval", "rm -r build")


class NoteTests(TaskCase):
    def test_a_note_is_steered_into_the_turn_and_not_given_again(self):
        agent = self.worker()
        task = self.add()
        self.turn(agent)
        self.note(task, "In French, please")
        self.until(lambda: agent.backend.steered)
        self.assertOne(agent.backend.steered, "In French")
        self.do(agent, {"a.txt": "salut\n"})
        self.reaches(task, "ready")
        self.settle()
        self.assertEqual(len(agent.prompts), 1)
        self.note(task, "Now in Dutch")
        prompt = self.do(agent, {"a.txt": "hoi\n"})
        self.assertIn("Dutch", prompt)
        self.assertNotIn("French", prompt)
        self.reaches(task, "ready")
        self.assertEqual((len(self.landed()), self.on_branch("a.txt")), (1, "hoi\n"))

    def test_a_session_that_its_program_has_lost_is_given_every_note(self):
        agent = self.worker()
        self.add("Add a greeting")
        agent.backend.lost.add(self.turn(agent).session)
        self.do(agent, {"a.txt": "BAD\n"})
        self.assertIn("Add a greeting", self.do(agent, {"a.txt": "good\n"}))

    def test_a_context_that_is_cleared_for_room_is_given_the_task_again(self):
        agent = self.worker()
        agent.backend.compact_error = "too long"
        self.add("Add a greeting")
        self.do(agent, {"a.txt": "BAD\n"})
        self.turn(agent).end(TurnEnd(Outcome.CONTEXT_FULL))
        self.assertIn("Add a greeting", self.do(agent, {"a.txt": "good\n"}))


class MovedBaseTests(TaskCase):
    def setUp(self):
        super().setUp()
        self.agent = self.worker()
        self.add("First")
        self.do(self.agent, {"first.txt": "first\n"})
        self.before = self.reaches(1, "ready")["evidence"]

    def test_a_new_task_has_the_persons_commits_and_those_that_wait_are_checked_on_them(self):
        self.repository.commit({"helper.py": "pass\n"})
        runner = self.turn(self.agent, self.add("Second"))
        for name in ("helper.py", "first.txt"):
            self.assertTrue((runner.settings.directory / name).exists())
        self.until(lambda: self.row(1)["evidence"] != self.before)
        tip = self.repository.git("rev-parse", "culture/ready").decode().strip()
        self.assertEqual(self.row(1)["evidence"]["check"]["commit"], tip)
        self.do(self.agent, {"second.txt": "second\n"})
        self.reaches(2, "ready")
        self.assertEqual(self.landed(), ["First", "Second"])

    def test_a_waiting_task_that_conflicts_with_them_goes_back(self):
        self.repository.commit({"first.txt": "mine\n"})
        self.turn(self.agent, self.add("Second"))
        self.assertEqual(self.reaches(1, "queued")["cause"], "conflict")
        self.assertEqual((self.row(2)["state"], self.landed()), ("working", []))

    def test_commits_that_break_the_check_block_the_new_task_and_move_nothing(self):
        tip = self.repository.git("rev-parse", "culture/ready")
        for name in ("mine.txt", "first.txt"):
            self.repository.commit({name: "BAD\n"})
            self.assertEqual(self.reaches(self.add(), "blocked")["cause"], "base_fails")
            self.assertEqual(self.repository.git("rev-parse", "culture/ready"), tip)
            self.assertEqual(self.row(1)["state"], "ready")


class RetryTests(TaskCase):
    def test_a_retry_checks_the_base_afresh(self):
        service = self.project / "service"
        agent = self.worker(check=f"test -e '{service}'")
        self.assertEqual(self.reaches(self.add(), "blocked")["cause"], "base_fails")
        service.touch()
        self.act("retry", 1)
        self.do(agent, {"hello.txt": "hello\n"})
        self.reaches(1, "ready")
