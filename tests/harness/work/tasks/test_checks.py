"""The owner's check: what it sees, and its bounds."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import venv

import psutil

from culture.harness.work.git import GitError
from culture.harness.work.tasks import checks
from culture.harness.work.tasks.records import Obstacle
from culture.services.strays import end_strays
from tests.harness.work.tasks.case import WorkshopCase

# As setuptools writes it for a flat layout, in short.
FINDER = """
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "app":
            return importlib.util.spec_from_file_location(name, {!r})
sys.meta_path.append(Finder)
"""


class CheckTests(WorkshopCase):
    def detached(self):
        """A command that leaves a process in a session of its own."""
        program = (
            "import subprocess; server = subprocess.Popen(['sleep', '60'], start_new_session=True);"
            "print(server.pid)"
        )
        made, pid = self.folder / "made", self.folder / "pid"
        return f"{shlex.join([sys.executable, '-c', program])} > {made}; mv {made} {pid}"

    def left_running(self):
        try:
            process = psutil.Process(int((self.folder / "pid").read_text()))
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def wait_for_the_process(self):
        deadline = time.monotonic() + 30
        while not (self.folder / "pid").exists() and time.monotonic() < deadline:
            time.sleep(0.02)

    def test_it_sees_the_commit_and_nothing_that_the_model_or_a_check_left(self):
        self.configure(check="test ! -e build && mkdir -p build/x && chmod 500 build && git log -1")
        self.workshop.check_base(self.recipe)
        evidence = self.do(1, {"c": "c", "build/stale": ""}).evidence
        self.assertEqual(evidence.check.outcome, "passed")
        self.assertIn(evidence.commit, evidence.check.output)

    def test_a_pass_on_the_base_is_remembered_and_a_failure_for_a_minute(self):
        self.workshop.check_base(self.recipe)
        self.new_workshop().check_base(self.recipe)
        self.person.commit({"bad": ""})
        for _ in range(2):
            obstacle = self.assertRaises(Obstacle, self.workshop.check_base, self.recipe)
        self.assertOutcomes([obstacle.outcome(1)], "1 blocked base_fails")
        self.assertEqual(len(self.checked()), 2)
        self.patch(checks, "FAILED_BASE_SECONDS", 0)
        self.assertRaises(Obstacle, self.workshop.check_base, self.recipe)
        self.assertEqual(len(self.checked()), 3)

    def test_a_setup_that_fails_blocks_unless_the_work_broke_it(self):
        self.configure(setup="echo no network; false")
        obstacle = self.assertRaises(Obstacle, self.open, 1)
        self.assertEqual(obstacle.cause, "setup_fails")
        self.assertIn("no network", str(obstacle))
        self.configure(setup="test ! -e c")
        self.assertOutcomes([self.do(1, {"c": "c"})], "1 queued check_failed")
        self.do(2, {"d": "d"})
        self.assertIn("The setup", self.open(1).failure)

    def test_a_check_that_hangs_is_ended(self):
        self.configure(check="sleep 60", timeout=0.2)
        self.assertEqual(self.do(1, {"c": "c"}).evidence.check.outcome, "timed_out")

    def test_a_gigabyte_of_output_costs_no_memory(self):
        self.configure(check="echo first; head -c 1000000000 /dev/zero; echo ' last'; false")
        self.write(1, {"c": "c"})
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.land(1)
        self.assertLess(tracemalloc.get_traced_memory()[1], 10 << 20)
        self.assertRegex(self.open(1).failure, r"first\s+\[… about 999,\S+ bytes …\]\s+last$")

    def test_a_server_that_it_leaves_is_ended(self):
        self.configure(check=self.detached())
        self.assertOutcomes([self.do(1, {"c": "c"})], "1 ready")
        self.assertFalse(self.left_running())

    def test_a_stop_ends_it(self):
        self.configure(check=f"{self.detached()}; sleep 60")
        stopped = threading.Event()
        threading.Thread(target=lambda: (self.wait_for_the_process(), stopped.set())).start()
        self.assertRaises(GitError, self.new_workshop(stopped).check_base, self.recipe)
        self.assertFalse(self.left_running())

    def test_what_a_killed_daemons_check_left_is_ended(self):
        self.configure(check=f"{self.detached()}; sleep 60")
        for ending in (self.workshop.clean_up, lambda: end_strays(self.home)):
            (self.folder / "pid").unlink(missing_ok=True)
            if not (daemon := os.fork()):
                try:
                    self.workshop.check_base(self.recipe)
                finally:
                    os._exit(1)
            self.wait_for_the_process()
            ending()
            self.assertTrue(self.left_running())
            os.kill(daemon, signal.SIGKILL)
            os.waitpid(daemon, 0)
            ending()
            self.assertFalse(self.left_running())

    def test_a_command_that_only_the_persons_checkout_has_names_the_cure(self):
        self.person.write("build/bin/pytest", "#!/bin/sh\n").chmod(0o755)
        self.configure(check="build/bin/pytest -q")
        obstacle = self.assertRaises(Obstacle, self.workshop.check_base, self.recipe)
        self.assertIn(f"Write its full path ({self.person.root}/build/bin/pytest)", str(obstacle))


class EditableInstallTests(WorkshopCase):
    def assertTasksCodeRuns(self, package, install):
        self.person.commit({f"{package}/__init__.py": "", f"{package}/code.py": "print('theirs')"})
        venv.create(self.person.root / "build", symlinks=True)
        [site] = self.person.root.glob("build/lib/*/site-packages")
        for name, content in {**install, "library.py": "", "sitecustomize.py": ""}.items():
            (site / name).write_text(content)
        command = [str(self.person.root / "build/bin/python"), "-Pc", "import library, app.code"]
        self.assertEqual(subprocess.check_output(command), b"theirs\n")
        self.configure(check=shlex.join(command))
        outcome = self.do(1, {f"{package}/code.py": "print('ours')"})
        self.assertEqual(outcome.evidence.check.output, "ours\n")
        with self.open(2) as checkout:
            environment = {**os.environ, **checkout.environment}
            self.assertEqual(subprocess.check_output(command, env=environment), b"ours\n")
        deleted = {f"{package}/code.py": None}
        self.assertOutcomes([self.do(2, deleted)], "2 queued check_failed")

    def test_a_flat_layout(self):
        self.assertTasksCodeRuns("app", {"app.pth": f"{self.person.root}\n"})

    def test_a_src_layout(self):
        self.assertTasksCodeRuns("src/app", {"app.pth": f"{self.person.root}/src\n"})

    def test_a_finder(self):
        finder = FINDER.format(f"{self.person.root}/app/__init__.py")
        self.assertTasksCodeRuns("app", {"app.pth": "import finder\n", "finder.py": finder})
