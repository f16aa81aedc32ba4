"""Config files in a throwaway home."""

import os
import shutil
import tempfile
from pathlib import Path
from textwrap import dedent
from unittest import mock

from twisted.trial.unittest import SynchronousTestCase

from culture.config.loading import load_agent, load_machine
from culture.config.problems import ConfigError


class FilesCase(SynchronousTestCase):
    def setUp(self):
        # Not mktemp: a socket's path must be short.
        self.root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
        self.addCleanup(shutil.rmtree, self.root)
        self.home = self.root / "home"
        self.project = self.root / "project"
        self.project.mkdir()
        self.warnings = []
        # None of the user's own logins or keys is within reach.
        environment = {
            "CULTURE_HOME": str(self.home),
            "HOME": str(self.root),
            "XDG_RUNTIME_DIR": str(self.root),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "USER": "ori",
        }
        patch = mock.patch.dict(os.environ, environment, clear=True)
        patch.start()
        self.addCleanup(patch.stop)

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return path

    def machine(self, text):
        self.write(self.home / "server.yaml", text)
        return load_machine(None, self.warnings.append)

    def agent(self, text, suffix="a", **keywords):
        self.write(self.project / "culture.yaml", text)
        machine = self.machine(f"server:\n  name: spark\nagents:\n  {suffix}: {self.project}\n")
        return load_agent(machine, suffix, self.warnings.append, **keywords)

    def problems(self, load, *arguments):
        error = self.assertRaises(ConfigError, load, *arguments)
        return [(problem.line, problem.message) for problem in error.problems]

    def assertProblem(self, load, text, line, *words):
        ((found, message),) = self.problems(load, text)
        self.assertEqual(found, line, message)
        for word in words:
            self.assertIn(word, message)
