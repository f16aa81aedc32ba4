"""Running the files that a page of the docs shows, as a project outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
FILE = re.compile(r"^`(\S+)`\n\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
WITH_FIXTURES = ("pytest", "-p", "culture.testing.fixtures")


class Project:
    """A throwaway folder. Packages that are installed in its ``site`` can be imported."""

    def __init__(self, case):
        self._case = case
        self.root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
        case.addCleanup(shutil.rmtree, self.root)
        self.site = self.root / "site"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            "PYTHONPATH": str(self.site),
        }

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def extract(self, page, folder="."):
        """Write each block of code that has a file's name above it."""
        for name, text in FILE.findall((DOCS / page).read_text(encoding="utf-8")):
            self.write(Path(folder, name), text)

    def python(self, *arguments, status=0):
        """What ``python -m`` prints. It must exit with ``status``."""
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=self.root,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        self._case.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout
