"""The example of docs/backends/writing.md works as a package of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.contracts.discovery import installed_backends
from culture.testing.contract import RunnerContract
from culture.testing.requirements import require_extra

PAGE = Path(__file__).resolve().parents[2] / "docs/backends/writing.md"
FILE = re.compile(r"^`(\S+)`\n\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")


class ExampleTests(SynchronousTestCase):
    def python(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": self.root, "PYTHONPATH": self.site}
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=self.root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_it_installs_and_passes_the_contract(self):
        require_extra("codex")
        self.assertNotIn("local", installed_backends())
        self.root = Path(self.mktemp()).absolute()
        self.site, source = self.root / "site", self.root / "source"
        for name, text in FILE.findall(PAGE.read_text(encoding="utf-8")):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_text(text)
        self.python("pip", "install", *OFFLINE, "--target", self.site, source)
        # Away from the source, so that only the installed plugin can be found.
        tests = (source / "test_local.py").rename(self.root / "test_local.py")
        count = sum(name.startswith("test_") for name in dir(RunnerContract))
        self.assertIn(f"PASSED (successes={count})", self.python("twisted.trial", tests))
