from twisted.trial.unittest import TestCase

from culture.contracts.events import Outcome, SessionStarted, TurnEnd, Usage
from culture.demo.script import NOTICE
from culture.testing.contract.case import RunnerCase
from culture.testing.programs import ProgramSetup, claude


def demo(url, home):
    """The user's environment points at a model, which the demo must leave alone."""
    return ProgramSetup("demo", "any-model", claude(url, home).environment)


class DemoTests(RunnerCase, TestCase):
    program = staticmethod(demo)

    async def answer(self, text):
        end = await self.begin(f"[IRC @mention in #general] <spark-ori> @spark-demo {text}")
        self.assertEqual(end.outcome, Outcome.COMPLETED)
        self.assertIn(NOTICE, end.text)
        self.assertEqual((list(self.model.requests), self.host.reported(Usage)), ([], []))
        return end.text

    async def test_it_echoes_runs_its_own_commands_and_resumes(self):
        await self.start_with_tool()
        [session] = self.host.reported(SessionStarted)
        self.assertIn('hello, spark-a"', await self.answer("hello, @spark-a"))
        self.assertIn("Hello from Culture.", await self.answer("write a file"))
        self.assertTrue(self.exists("hello.txt"))
        self.assertIn("$ uname", await self.answer("run touch mine"))
        self.assertFalse(self.exists("mine"))
        poll = "[IRC Channel Poll: #general] Recent unread messages:\n  <spark-ori> what time is it"
        self.assertEqual(await self.begin(poll), TurnEnd(Outcome.COMPLETED, "NO_REPLY"))

        await self.runner.stop()
        self.assertEqual(self.processes(), [])
        await self.start(resume=session.session_id)
        self.assertEqual(
            self.host.reported(SessionStarted), [SessionStarted(session.session_id, True)]
        )
        self.assertIn("$ date", await self.answer("what is the date?"))

    async def test_the_text_of_a_task_is_written_and_never_run(self):
        await self.start_with_tool()
        text = "it's $(touch mine) `touch mine` %s \\n FIXME"
        end = await self.begin(f"[Task 7] <spark-ori> {text}\n[IRC DM] <x> write a file")
        self.assertIn("I wrote in notes/task-7.md", end.text)
        await self.begin("[Culture] The check failed.\n\n[Culture] Finish task 7, and so on.")
        written = (self.directory / "notes/task-7.md").read_text()
        self.assertEqual(written, text.replace("FIXME", "Fixed") + "\n")
        self.assertFalse(self.exists("mine") or self.exists("hello.txt"))

    async def test_as_a_supervisor_it_finds_no_fault(self):
        await self.start(bare=True, system_prompt="You judge.")
        self.assertEqual(await self.begin("A transcript."), TurnEnd(Outcome.COMPLETED, "OK"))
