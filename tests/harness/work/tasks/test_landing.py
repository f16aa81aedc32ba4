"""From a checkout to a checked commit on the branch."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from culture.harness.work.tasks import files
from culture.harness.work.tasks.records import Obstacle
from culture.protocol.steps import unpacked
from tests.harness.work.repository import lines
from tests.harness.work.tasks.case import Clone, WorkshopCase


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

    def test_the_persons_files_index_and_stash_are_left_alone_and_no_hook_runs(self):
        self.person.write("a.txt", "stashed")
        self.git("stash")
        self.person.write("b.txt", "staged")
        self.git("add", "b.txt")
        self.git("config", "commit.gpgSign", "true")
        self.git("config", "user.name", "Ori")
        for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
            self.person.write(f".git/hooks/{hook}", "#!/bin/sh\nexit 1\n").chmod(0o755)
        kept = ("index", "HEAD", "config", "refs/stash", "refs/heads/main")
        before = self.person.files(), [self.person.internals()[name] for name in kept]
        self.assertOutcomes([self.do(1, {"b.txt": "task"})], "1 ready")
        after = self.person.files(), [self.person.internals()[name] for name in kept]
        self.assertEqual(after, before)
        self.assertEqual(self.git("log", "-1", "--format=%an", "culture/ready"), "Ori")

    def test_no_check_is_unchecked_and_no_change_makes_no_commit(self):
        self.configure(check=None)
        self.assertEqual(self.do(1, {"c": "c"}).evidence.check.outcome, "unchecked")
        self.assertOutcomes([self.do(2, {})], "2 ready no_change")
        self.assertOutcomes([self.do(3, {"d": "d"}, after=[2])], "3 ready")
        self.assertEqual(self.subjects(), ["Task 1", "Task 3"])
        self.assertOutcomes(
            self.accept(1, 2, 3), "1 accepted", "2 accepted no_change", "3 accepted"
        )

    def test_a_task_that_fails_on_top_of_another_goes_back_there_with_the_output(self):
        self.configure(check="if test -e x -a -e y; then echo both; exit 3; fi")
        self.write(1, {"x": "x"})
        self.write(2, {"y": "y"})
        self.land(1)
        outcome = self.land(2)
        self.assertOutcomes([outcome], "2 queued check_failed")
        self.assertEqual(outcome.evidence.check.exit_code, 3)
        checkout = self.open(2)
        self.assertIn("both", checkout.failure)
        self.assertEqual(checkout.work_so_far, "y +1 -0")
        self.assertEqual(Clone(checkout.root).git("status", "-s"), b"?? y\n")
        self.assertEqual(Clone(checkout.root).read("x"), "x")

    def test_a_conflict_goes_back_with_markers_which_are_never_committed(self):
        self.write(1, {"a.txt": lines(at3="one")})
        self.write(2, {"a.txt": lines(at3="two", at15="far")})
        self.land(1)
        self.assertOutcomes([self.land(2)], "2 queued conflict")
        with self.open(2) as checkout:
            self.assertEqual(checkout.conflicts, ("a.txt",))
            self.assertIn("one\n=======\ntwo\n", Clone(checkout.root).read("a.txt"))
        self.do(3, {"c": "c"})
        self.assertOutcomes([self.do(2, {})], "2 queued conflict")
        self.assertOutcomes([self.do(2, {"a.txt": lines(at3="both")})], "2 ready")
        self.assertEqual(self.subjects(), ["Task 1", "Task 3", "Task 2"])

    def test_a_task_that_may_not_land_does_not(self):
        self.write(1, {"c": "c"})
        self.assertIsNone(self.workshop.land(1, self.recipe, (), lambda: False))
        self.assertIsNone(self.workshop.landed(1))
        self.assertEqual(self.git("branch", "--list", "culture/ready"), "")

    def test_a_task_waits_for_the_one_that_it_comes_after(self):
        self.assertOutcomes([self.do(2, {"c": "c"}, after=[1])], "2 queued after")

    def test_a_landed_task_is_found_with_its_evidence_and_is_not_landed_again(self):
        outcome = self.do(1, {"c": "c"})
        self.assertEqual(self.new_workshop().landed(1), outcome)
        self.assertEqual(self.land(1), outcome)
        self.assertEqual((len(self.checked()), self.subjects()), (1, ["Task 1"]))
        self.assertIsNone(self.new_workshop(backlog="other").landed(1))

    def test_a_review_cannot_change_the_task_and_the_check_is_not_repeated(self):
        self.write(1, {"c": "the-secret-word\n"})
        reviewed = self.workshop.land(1, self.recipe)
        self.assertOutcomes([reviewed], "1 in_review")
        self.assertIsNone(self.workshop.landed(1))
        diff = self.workshop.patch(1, ["the-secret-word"])
        self.assertIn(b"+++ b/c", unpacked(diff.parts))
        self.assertNotIn(b"secret-word", unpacked(diff.parts))
        with self.workshop.open_review(1, self.recipe) as review:
            self.assertEqual(Clone(review.root).read("c"), "the-secret-word\n")
            Clone(review.root).commit({"bad": ""})
        self.assertEqual(self.land(1).evidence, reviewed.evidence)
        self.assertEqual(len(self.checked()), 1)
        self.workshop.clean_up()
        self.assertFalse(review.root.exists())

    def test_a_lock_that_a_killed_git_left_on_the_branch_is_removed(self):
        self.patch(files, "_STALE_SECONDS", 0)
        self.person.write(".git/refs/heads/culture/ready.lock", "")
        self.assertOutcomes([self.do(1, {"c": "c"})], "1 ready")

    def test_agents_that_land_at_once_all_land(self):
        def work(number):
            workshop = self.new_workshop()
            with workshop.open_checkout(number, self.recipe) as checkout:
                (checkout.root / str(number)).touch()
                workshop.commit(number, f"Task {number}", "spark-a")
                return workshop.land(number, self.recipe, (), lambda: True)

        with ThreadPoolExecutor(3) as pool:
            self.assertOutcomes(pool.map(work, (1, 2, 3)), "1 ready", "2 ready", "3 ready")
        self.assertEqual(sorted(self.subjects()), ["Task 1", "Task 2", "Task 3"])


class BranchTests(WorkshopCase):
    def assertObstacle(self, words, call, *arguments):
        self.assertIn(words, str(self.assertRaises(Obstacle, call, *arguments)))

    def test_with_no_task_on_it_the_branch_follows_even_an_amended_base(self):
        self.do(1, {"c": "c"})
        self.accept(1)
        self.git("commit", "--amend", "-m", "Reworded")
        self.assertOutcomes([self.do(2, {"d": "d"}, after=[1])], "2 ready")
        self.assertEqual(self.subjects("culture/ready"), ["work", "Reworded", "Task 2"])

    def test_tasks_that_were_merged_by_hand_are_found(self):
        ways = [
            [("merge", "--no-ff", "-m", "Merge", "culture/ready")],
            [("cherry-pick", "-x", "culture/ready")],
            [("merge", "--squash", "culture/ready"), ("commit", "--no-edit")],
        ]
        for number, commands in enumerate(ways, 1):
            self.do(number, {str(number): "x"})
            self.assertEqual(self.subjects(), [f"Task {number}"])
            for command in commands:
                self.git(*command)
            self.assertOutcomes([self.workshop.landed(number)], f"{number} accepted")

    def test_tasks_keep_their_base_when_the_person_switches_branch(self):
        self.do(1, {"c": "c"})
        self.git("switch", "-c", "other")
        self.person.commit({"other": ""})
        self.do(2, {"d": "d"})
        self.assertOutcomes(self.accept(1, 2), "1 accepted", "2 accepted")
        self.assertEqual(self.subjects("main"), ["work", "Task 1", "Task 2"])
        self.assertEqual(self.git("status", "-s", "-b"), "## other")

    def test_a_branch_that_is_checked_out_or_has_the_persons_commits_is_not_moved(self):
        self.do(1, {"c": "c"})
        self.write(2, {"d": "d"})
        self.git("switch", "culture/ready")
        self.assertObstacle("is checked out in", self.land, 2)
        self.person.commit({"mine": ""})
        self.git("switch", "main")
        for call, argument in (self.land, 2), (self.drop, 1), (self.open, 3):
            self.assertObstacle("that Culture did not make", call, argument)
        self.assertOutcomes(self.accept(1), "1 ready in_the_way")
        self.assertEqual(self.subjects(), ["Task 1", "work"])
        self.git("merge", "culture/ready")
        self.assertOutcomes([self.land(2)], "2 ready")

    def test_a_missing_base_or_repository_is_named(self):
        self.configure(base_branch="trunk")
        self.assertObstacle("trunk does not exist", self.workshop.check_base, self.recipe)
        shutil.rmtree(self.person.root)
        self.assertObstacle("need a git repository", self.new_workshop().landed, 1)


class WithdrawingTests(WorkshopCase):
    def test_the_rest_are_checked_again_and_those_that_fail_go_back(self):
        self.configure(check="test -e x -o ! -e y")
        for number, name, after in (1, "x", []), (2, "y", []), (3, "z", [2]), (4, "w", []):
            self.do(number, {name: name}, after)
        expected = "1 dropped", "2 queued check_failed", "3 queued after", "4 ready"
        outcomes = self.drop(1)
        self.assertOutcomes(outcomes, *expected)
        self.assertEqual(self.subjects(), ["Task 4"])
        self.assertEqual(outcomes[-1].evidence.check.commit, self.git("rev-parse", "culture/ready"))
        self.assertEqual(self.drop(1), outcomes)

    def test_each_is_checked_with_the_recipe_of_its_own_folder(self):
        self.do(1, {"c": "c"})
        self.configure(folder=self.person.root / "web", check="test -e page")
        self.do(2, {"web/page": ""})
        self.configure(folder=self.person.root, check="false")
        self.assertEqual(self.drop(1)[1].evidence.check.command, "test -e page")

    def test_a_reopened_task_and_its_dependent_land_again(self):
        self.do(1, {"c": "c"})
        self.do(2, {"d": "d"}, [1])
        outcomes = self.workshop.withdraw([1, 2], self.recipe, drop=False)
        self.assertOutcomes(outcomes, "1 queued reopened", "2 queued reopened")
        self.assertOutcomes([self.do(1, {"e": "e"}), self.land(2, [1])], "1 ready", "2 ready")
        self.assertEqual(self.landed_files()[-3:], ["c", "d", "e"])

    def test_a_broken_base_does_not_prevent_a_drop(self):
        self.do(1, {"c": "c"})
        self.do(2, {"d": "d"})
        self.person.commit({"bad": ""})
        self.assertOutcomes(self.drop(1), "1 dropped", "2 ready")

    def test_it_may_be_killed_at_any_point(self):
        self.configure(check="test -e x -o ! -e y")
        for number, name in enumerate("xyz", 1):
            self.do(number, {name: name})
        outcomes = self.despite_kills(lambda: self.drop(1))
        self.assertOutcomes(outcomes, "1 dropped", "2 queued check_failed", "3 ready")
        self.assertEqual(self.subjects(), ["Task 3"])
