"""From a checkout to a checked commit on the branch."""

from tests.harness.work.tasks.case import WorkshopCase


class LandingTests(WorkshopCase):
    def test_a_task_lands_as_one_checked_commit_and_is_accepted(self):
        self.workshop.check_base(self.recipe)
        outcome = self.do(1, {"new.txt": "new\n", "b.txt": None})
        self.assertOutcomes([outcome], "1 ready")
        commit = self.git("rev-parse", "culture/ready")
        evidence = outcome.evidence
        self.assertEqual((evidence.commit, evidence.check.commit), (commit, commit))
        self.assertEqual(
            (str(evidence.changes), evidence.check.outcome), ("2 files, +1 -1", "passed")
        )
        self.assertEqual(
            self.git("log", "-1", "--format=%an %(trailers)", commit),
            "Culture Culture-Task: 1\nCulture-Agent: spark-a\nCulture-Backlog: word",
        )
        self.assertOutcomes([self.do(2, {"c": "c"}), self.do(3, {"d": "d"})], "2 ready", "3 ready")
        self.assertOutcomes(self.drop(2), "2 dropped", "3 ready")
        self.assertOutcomes(self.accept(1, 3), "1 accepted", "3 accepted")
        self.assertEqual(self.subjects("main"), ["work", "Task 1", "Task 3"])
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.workshop.clean_up()
        self.assertEqual(list(self.home.tasks.glob("*/*/*/checkout")), [])
