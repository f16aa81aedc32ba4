"""Moving the person's branch, and their files with it."""

from culture.harness.work.git import Git, GitError
from culture.harness.work.tasks import files
from tests.harness.work.repository import lines
from tests.harness.work.tasks.case import Clone, WorkshopCase


class AcceptingTests(WorkshopCase):
    def status(self):
        return self.git("status", "--porcelain", "--ignored").splitlines()

    def assertRefused(self, words):
        before = self.person.files(), self.person.internals()["index"], self.subjects("main")
        [outcome] = self.accept(1)
        self.assertOutcomes([outcome], "1 ready in_the_way")
        self.assertIn(words, outcome.detail)
        after = self.person.files(), self.person.internals()["index"], self.subjects("main")
        self.assertEqual(after, before)

    def test_on_a_base_that_has_moved_the_new_commit_is_checked(self):
        self.do(1, {"a.txt": lines(at1="task")})
        self.person.commit({"a.txt": lines(at15="mine")})
        [outcome] = self.accept(1)
        commit = self.git("rev-parse", "main")
        self.assertEqual((outcome.evidence.check.commit, self.checked()[-1]), (commit, commit))
        self.assertEqual(self.person.read("a.txt"), lines(at1="task", at15="mine"))
        self.git("diff-index", "--quiet", "HEAD")

    def test_a_task_that_conflicts_with_the_moved_base_goes_back(self):
        self.do(1, {"b.txt": "task\n"})
        self.do(2, {"c": "c"})
        self.person.commit({"b.txt": "mine\n"})
        self.assertOutcomes(self.accept(1, 2), "1 queued conflict", "2 accepted")
        self.assertEqual(self.open(1).conflicts, ("b.txt",))

    def test_a_base_that_fails_is_blamed_and_no_task_goes_back(self):
        self.do(1, {"c": "c"})
        self.person.commit({"bad": ""})
        self.assertRefused("That is on main")

    def test_a_change_that_the_person_copied_is_accepted(self):
        self.do(1, {"c": "c"})
        self.person.commit({"c": "c"})
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual(self.subjects(), [])

    def test_a_subset_goes_first_but_not_without_what_it_comes_after(self):
        self.do(1, {"c": "c"})
        self.do(2, {"d": "d"}, [1])
        self.do(3, {"e": "e"})
        self.assertOutcomes(self.accept(2, 3), "2 ready in_the_way", "3 accepted", "1 ready")
        self.assertEqual(self.subjects("main"), ["work", "Task 3"])
        self.assertEqual(self.subjects(), ["Task 1", "Task 2"])

    def test_the_persons_other_changes_stay_as_they_are(self):
        self.do(1, {"a.txt": "task", "new/deep/é *\n.txt": "x"})
        self.person.write("b.txt", "staged")
        self.git("add", "b.txt")
        for name in ("b.txt", "new/mine", ".env"):
            self.person.write(name, "mine")
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual(self.status(), ["MM b.txt", "?? new/mine", "!! .env"])
        self.assertEqual(self.git("show", ":b.txt"), "staged")

    def test_changes_of_every_kind_that_are_in_the_way_are_named(self):
        self.do(
            1, {"a.txt": "task", "b.txt": None, ".gitignore": "", ".env": "x", "d/e": "", "f": ""}
        )
        for name in ("a.txt", "b.txt", ".env", "d", "f/g"):
            path = self.person.write(name, "mine")
            self.assertRefused(f"in the way: {name}.")
            path.unlink()
            self.git("checkout", ".")
        self.person.write("a.txt", "staged")
        self.git("add", "a.txt")
        self.person.write("a.txt", lines())
        self.assertRefused("a.txt")
        self.git("reset")
        self.person.write(".git/index.lock", "")
        self.assertRefused("Another git")
        (self.person.root / ".git/index.lock").unlink()
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual(self.status(), [])

    def test_a_refusal_is_for_all_and_names_the_tasks_that_change_the_files(self):
        for number, name in enumerate(("c", "b.txt", "d/e"), 1):
            self.do(number, {name: "task"})
        for name, words in (("b.txt", "Task 2 changes"), ("d", "Tasks 2, 3 change")):
            self.person.write(name, "mine")
            outcomes = self.accept(1, 2, 3)
            self.assertOutcomes(outcomes, *(f"{n} ready in_the_way" for n in (1, 2, 3)))
            self.assertIn(words, outcomes[0].detail)

    def test_the_evidence_names_the_base_whatever_is_checked_out(self):
        self.assertEqual(self.do(1, {"c": "c"}).evidence.base, "main")
        self.git("switch", "-c", "feature")
        [outcome] = self.accept(1)
        self.assertEqual((outcome.state, outcome.evidence.base), ("accepted", "main"))

    def test_files_folders_and_links_may_change_places(self):
        self.person.commit({"folder/inner": "x"})
        with self.open(1) as checkout:
            model = Clone(checkout.root)
            model.git("rm", "-r", "folder", "b.txt")
            model.write("b.txt/inner", "y").chmod(0o755)
            (checkout.root / "folder").symlink_to("b.txt")
            self.workshop.commit(1, "Swap", "spark-a")
        self.land(1)
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual((self.person.files(), self.status()), (model.files(), []))

    def test_the_base_may_be_checked_out_in_another_worktree_or_sparsely(self):
        self.person.commit({"far/file": "old"})
        self.do(1, {"far/file": "new", "c": "c"})
        self.git("switch", "--detach")
        other = Clone(self.folder / "other")
        self.git("worktree", "add", str(other.root), "main")
        other.git("sparse-checkout", "set", "near")
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual((other.read("c"), other.git("status", "-s")), ("c", b""))
        self.assertFalse((other.root / "far").exists() or (self.person.root / "c").exists())

    def test_it_may_be_killed_at_any_point(self):
        self.do(1, {"c": "c"})
        self.do(2, {"a.txt": "task", "b.txt": None})
        self.person.write("mine", "mine")
        self.assertOutcomes(self.despite_kills(lambda: self.accept(2), 2), "2 accepted", "1 ready")
        self.assertEqual((self.status(), self.subjects()), (["?? mine"], ["Task 1"]))
        self.assertEqual(list(self.person.root.glob(".git/**/*.lock")), [])

    def test_the_locks_of_a_git_that_is_killed_as_it_moves_the_base_are_removed(self):
        run = Git.run

        def killed(git, *arguments, **options):
            if arguments[0] == "update-ref":
                self.person.write(".git/HEAD.lock", "")
                self.person.write(".git/refs/heads/main.lock", "")
                raise GitError("killed")
            return run(git, *arguments, **options)

        self.do(1, {"a.txt": "task"})
        self.patch(files, "_STALE_SECONDS", 0)
        patch = self.patch(Git, "run", killed)
        self.assertRaises(GitError, self.accept, 1)
        patch.restore()
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual(self.status(), [])
