"""``!diff``: the start of a patch, in a DM."""

from tests.harness.work.test_checkpoints import CheckpointCase


class DiffTests(CheckpointCase):
    def test_it_is_sent_by_dm_and_only_to_those_who_may_see_it(self):
        self.edited()
        told = self.ori.command("@a !diff", "#general")
        self.assertRegex(told, r"(?s)Request 1: 1 file, \+1 -1.\n```diff\n.*\n-3\n\+turn\n.*```")
        self.bob.command("!diff 1")
        self.assertNotIn("code.py", str(self.eve.lines) + str(self.bob.lines))

    def test_a_long_one_is_cut_and_cannot_end_its_own_code_block(self):
        agent = self.start()
        self.ori.say("@a write")
        self.write("notes.md", "````\n\x1b[2J\n" + "line\n" * 5000)
        agent.finish("Done.")
        told = self.ori.command("!diff 1").splitlines()
        self.assertEqual((told[1], told[-2], len(told)), ("`````diff", "`````", 64))
        self.assertIn(r"+\x1b[2J", told)
        self.assertIn("culture agent diff spark-a 1", told[-1])

    def test_outside_a_repository_it_says_why_there_is_none(self):
        self.start_agent(lambda prompt: "Done.", directory=self.root / "plain")
        self.ori.say("@a go")
        self.assertIn("not in a git repository", self.ori.command("!diff 1"))
