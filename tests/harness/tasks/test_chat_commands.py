"""``!task`` and ``!tasks``."""

from culture.client import tasks
from culture.protocol.extensions import REPLY
from culture.protocol.tasks import MAX_TEXT_CHARACTERS
from tests.harness.tasks.case import CHANNEL, TaskCase


class CommandCase(TaskCase):
    def replies(self, said):
        return [chat for chat in self.ori.chats if chat.tags.get(REPLY) == said.msgid]

    def ask(self, text, target="spark-a", count=1):
        """The last of the ``count`` replies."""
        said = self.ori.say(text, target, wait=0)
        self.until(lambda: len(self.replies(said)) >= count)
        return self.replies(said)[-1].text

    def text_of(self, number):
        return self.result(tasks.notes(self.ori.client, number))[0]["text"]


class AddingTests(CommandCase):
    def test_any_text_is_a_task_for_that_agent_with_the_askers_authority(self):
        self.worker()
        for number, text in enumerate(("list the files", "!stop", "drop 1\n\n    and more"), 1):
            self.assertIn(f"Added task {number}.", self.ask(f"@a !task {text}", "#general"))
            self.assertEqual(self.text_of(number), text)
        self.assertEqual({row["to"] for row in self.rows()}, {"spark-a"})
        self.assertIn("ori", self.row(1)["owner"])

    def test_a_paste_that_comes_a_line_at_a_time_is_one_task_and_no_request(self):
        agent = self.worker()
        for line in ("!task Mend this:", "```", "!stop", "```", "  and test it"):
            self.ori.dm(line, wait=2)
        self.assertIn('1 "Mend this:"', self.ask("!tasks") and self.ask("!tasks"))
        self.assertEqual(self.text_of(1), "Mend this:\n```\n!stop\n```\n  and test it")
        self.turn(agent)
        self.settle()
        self.assertEqual(len(agent.prompts), 1)

    def test_what_was_said_to_an_absent_agent_is_added_in_order_when_it_is_back(self):
        agent = self.worker()
        agent.stop()
        texts = ["long " * 200 + "one", "two"]
        for text in texts:
            self.ori.dm(f"!task {text[:300]}\n{text[300:]}".strip())
        self.ori.dm("!task three")
        agent.start()
        self.until(lambda: len(self.rows()) == 3)
        self.assertEqual([self.text_of(n)[-3:] for n in (1, 2, 3)], ["one", "two", "ree"])

    def test_a_stop_does_not_lose_a_task_that_waits_for_more_lines(self):
        agent = self.worker()
        self.ori.dm("!task Do it", wait=0)
        agent.stop()
        self.assertEqual(self.text_of(1), "Do it")

    def test_nor_does_a_kill_and_it_is_added_once(self):
        agent = self.worker()
        said = self.ori.dm("!task Do it", wait=0)
        self.ori.dm("and this", wait=0)
        agent.kill()
        agent.start()
        self.until(lambda: self.replies(said))
        agent.stop()
        agent.start()
        self.advance(5)
        self.assertEqual((len(self.replies(said)), len(self.rows())), (1, 1))
        self.assertEqual(self.text_of(1), "Do it\nand this")

    def test_what_cannot_be_a_task_is_refused(self):
        self.worker()
        self.assertIn("say what is to be done", self.ask("!task"))
        for slip in ("list", "drop 1 2", "Accept all"):
            self.assertIn(f"say !tasks {slip}", self.ask(f"!task {slip}"))
        self.assertIn(
            "at most", self.ask("!task " + ("x" * 199 + "\n") * (MAX_TEXT_CHARACTERS // 190))
        )
        self.assertIn("owners", self.eve.command("!task Do it"))
        self.assertEqual(self.rows(), [])


class TwinTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.agent = self.worker()
        self.add("A secret plan")
        self.do(self.agent, {"plan.txt": "secret words\n"})
        self.reaches(1, "ready")

    def test_what_quotes_a_task_is_said_in_no_other_channel_than_its_own(self):
        for command in ("!tasks", "!tasks show 1", "!tasks diff 1"):
            said = self.ori.say(f"@a {command}", wait=1)
            by_dm = [chat.text for chat in self.replies(said) if chat.direct]
            self.assertOne(by_dm, "A secret plan")
        self.assertIn("Tasks: 1 ready.", self.ask("@a !digest", "#general"))
        self.assertNotIn("secret", str(self.eve.stored()))
        self.assertIn("+secret words", self.ask("@a !tasks diff 1", CHANNEL))

    def test_the_digest_leads_with_tasks_and_lists_no_job(self):
        digest = self.ask("!digest")
        self.assertTrue(
            digest.startswith('Tasks that are ready:\n  1 "A secret plan": ready for main; 1')
        )
        self.assertIn("0 done", digest)

    def test_a_drop_tells_of_those_that_go_with_it(self):
        self.add("More", after=[1])
        self.do(self.agent, {"more.txt": "more\n"})
        self.reaches(2, "ready")
        told = self.ask("!tasks drop 1", count=2)
        self.assertEqual(
            [line[:17] for line in told.split("\n")], ["Task 1 is dropped", "Task 2 is dropped"]
        )
        self.assertEqual(self.landed(), [])

    def test_accept_says_what_really_happened(self):
        mine = self.repository.root / "plan.txt"
        mine.write_text("mine\n")
        self.assertRegex(
            self.ask("!tasks accept all", count=2), r"(?s)Task 1 is ready for main: .*plan\.txt"
        )
        mine.unlink()
        self.assertIn("Task 1 is accepted", self.ask("!tasks accept 1", count=2))
        self.assertEqual(mine.read_text(), "secret words\n")

    def test_mistakes_are_explained_and_change_nothing(self):
        for command, explanation in (
            ("!tasks drop 1 9", "no task 9"),
            ("!tasks drop all", "is not a task"),
            ("!tasks drop", "say !tasks"),
            ("!tasks retry 1", "only one that is failed"),
        ):
            self.assertIn(explanation, self.ask(command))
        self.assertEqual((self.row(1)["state"], self.row(1)["pending"]), ("ready", None))
