import shutil
import tempfile
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from tests.chaos.task_checker import Added, check_tasks
from tests.chaos.task_project import Project

ADDED = [Added("job-1", 1), Added("job-2", 2, after=1)]


class TaskCheckerTests(SynchronousTestCase):
    def setUp(self):
        home = Path(tempfile.mkdtemp(prefix="chaos-"))
        self.addCleanup(shutil.rmtree, home)
        self.project = Project(home / "project")
        self.before = self.project.persons_files()
        self.clone = home / "clone"
        self.project.git(
            "clone", "-q", "-c", "user.name=A", "-c", "user.email=a@b", ".", self.clone
        )
        self.rows = {}

    def git(self, *words):
        return self.project.git("-C", self.clone, *words).strip()

    def land(self, number, text="fine\n"):
        (self.clone / f"done/job-{number}").write_text(text)
        self.git("add", ".")
        self.git("commit", "-qm", "Do it")
        self.git("push", "-qf", "origin", "HEAD:refs/heads/culture/ready")
        self.note(number, "ready", self.git("rev-parse", "HEAD"))

    def note(self, number, state, commit=""):
        self.rows[number] = {"number": number, "state": state, "evidence": {"commit": commit}}

    def faults(self, added=ADDED[:1], dropped=()):
        rows = list(self.rows.values())
        return dict(check_tasks(self.project, self.before, added, dropped, rows).faults)

    def test_passes_tasks_that_landed_once(self):
        self.land(1)
        self.land(2, "needs job-1\n")
        self.assertEqual(self.faults(ADDED), {})

    def test_passes_a_drop_that_took_a_later_task_with_it(self):
        self.note(1, "dropped")
        self.note(2, "dropped")
        self.assertEqual(self.faults(ADDED, dropped=[1]), {})

    def test_finds_a_task_that_is_called_ready_and_is_not_on_the_branch(self):
        self.land(1)
        self.note(2, "ready")
        self.assertEqual(self.faults(ADDED), {"lost": ["job-2"]})

    def test_finds_a_change_that_was_lost_in_a_conflict(self):
        self.land(1)
        self.assertEqual(self.faults([Added("job-1", 1, is_shared=True)]), {"lost": ["job-1"]})

    def test_finds_a_task_that_the_server_has_forgotten_or_left_open(self):
        self.land(1)
        self.rows[1]["state"] = "working"
        self.assertEqual(self.faults(), {"in another state": ["job-1"]})
        self.rows.clear()
        self.assertIn("in another state", self.faults())

    def test_finds_a_task_that_was_added_twice(self):
        self.land(1)
        self.note(2, "ready")
        self.assertEqual(self.faults(), {"listed but never added": ["2"]})

    def test_finds_a_second_landing(self):
        self.land(1)
        self.land(1, "again\n")
        self.assertEqual(self.faults(), {"landed twice": ["job-1"]})

    def test_finds_two_tasks_in_one_commit(self):
        (self.clone / "done/job-2").write_text("fine\n")
        self.land(1)
        self.assertEqual(list(self.faults()), ["commits that are not one task"])

    def test_finds_a_dropped_task_on_the_branch_and_one_that_comes_after_it(self):
        for number in (1, 2):
            self.land(number)
            self.note(number, "dropped")
        self.assertEqual(self.faults(ADDED, [1]), {"dropped but on the branch": ["job-1", "job-2"]})

    def test_finds_evidence_of_another_commit(self):
        self.land(1)
        self.note(1, "ready", self.git("rev-parse", "HEAD^"))
        self.assertEqual(self.faults(), {"with evidence of another commit": ["job-1"]})

    def test_finds_a_failing_commit_below_one_that_passes(self):
        self.land(2, "needs job-1\n")
        self.land(1)
        failing = [self.git("rev-parse", "HEAD^")]
        self.assertEqual(self.faults(ADDED), {"commits that fail the check": failing})

    def test_finds_a_failing_commit_that_is_no_longer_on_the_branch(self):
        self.land(1, "broken\n")
        failing = [self.git("rev-parse", "HEAD")]
        self.git("reset", "-q", "--hard", "HEAD^")
        self.land(1)
        self.assertEqual(self.faults(), {"commits that fail the check": failing})

    def test_finds_each_kind_of_change_to_the_persons_checkout(self):
        self.land(1)
        project = self.project
        for name, change in {
            "untracked.txt": lambda: project.write("untracked.txt", "no end of line\nhere"),
            ".env": (project.directory / ".env").unlink,
            "notes.txt": lambda: (project.directory / "notes.txt").chmod(0o755),
            ".git/index": lambda: project.git("add", "shared.txt"),
            ".git/refs/stash": lambda: project.git("stash", "drop", "-q"),
            ".git/refs/heads/experiment": lambda: project.git(
                "branch", "-f", "experiment", "culture/ready"
            ),
            ".git/index.lock": lambda: project.write(".git/index.lock", ""),
        }.items():
            self.before = project.persons_files()
            change()
            self.assertIn(name, self.faults()["of the person's files changed"])
