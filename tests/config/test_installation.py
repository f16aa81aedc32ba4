"""The commands that messages suggest fit the way in which Culture was installed."""

import configparser
import os
import shlex
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from culture.config import installation
from culture.config.installation import culture_command, extra_command
from tests.config.files import FilesCase

CHECKOUT = Path(__file__).resolve().parents[2]


class VirtualenvCase(FilesCase):
    def setUp(self):
        super().setUp()
        self.prefix = self.root / "my venv"
        self.python = str(self.write(self.prefix / "bin/python", ""))
        self.patch(sys, "prefix", str(self.prefix))
        self.patch(sys, "executable", self.python)
        self.patch(sys, "argv", ["-c"])

    def script(self, folder):
        path = self.write(folder / "culture", "#!/bin/sh\n")
        path.chmod(0o755)
        return path


class CultureCommandTests(VirtualenvCase):
    def test_off_the_path_it_is_named_in_full(self):
        script = self.script(self.prefix / "bin")
        self.assertEqual(shlex.split(culture_command()), [str(script)])

    def test_a_link_on_the_path_gives_the_short_name(self):
        (self.project / "culture").symlink_to(self.script(self.prefix / "bin"))
        os.environ["PATH"] = str(self.project)
        self.assertEqual(culture_command(), "culture")

    def test_another_program_of_that_name_is_not_suggested(self):
        script = self.script(self.prefix / "bin")
        os.environ["PATH"] = str(self.script(self.project).parent)
        self.assertEqual(shlex.split(culture_command()), [str(script)])

    def test_a_script_that_is_not_beside_python_is_found(self):
        self.patch(sys, "argv", [str(self.script(self.project))])
        self.assertEqual(shlex.split(culture_command()), sys.argv)

    def test_with_no_script_python_runs_the_module(self):
        self.assertEqual(shlex.split(culture_command()), [self.python, "-P", "-m", "culture"])


class ExtraCommandTests(VirtualenvCase):
    def installer(self):
        *words, requirement = shlex.split(extra_command("nats"))
        self.assertEqual(Requirement(requirement).name, "nats-py")
        return words

    def test_it_names_the_packages_that_the_extra_declares(self):
        setup = configparser.ConfigParser()
        setup.read(CHECKOUT / "setup.cfg")
        for extra in ("claude", "codex", "copilot", "nats", "otel"):
            declared = setup["options.extras_require"][extra].split()
            words = shlex.split(extra_command(extra))
            self.assertEqual(words[:4], [self.python, "-m", "pip", "install"])
            self.assertEqual(set(map(Requirement, words[4:])), set(map(Requirement, declared)))

    def test_under_pipx_it_injects(self):
        self.write(self.prefix / "pipx_metadata.json", "{}")
        self.assertEqual(self.installer(), ["pipx", "inject", "my venv"])

    def test_without_pip_it_uses_uv_if_that_made_the_virtualenv(self):
        self.patch(installation, "find_spec", lambda name: None)
        self.assertEqual(self.installer()[:4], [self.python, "-m", "ensurepip", "&&"])
        self.write(self.prefix / "pyvenv.cfg", "home = /usr/bin\nuv = 0.9.0\n")
        self.assertEqual(self.installer(), ["uv", "pip", "install", "--python", self.python])

    def test_a_clone_that_was_never_installed_is_named_by_its_path(self):
        def not_installed(name):
            raise metadata.PackageNotFoundError(name)

        self.patch(metadata, "requires", not_installed)
        self.assertEqual(
            shlex.split(extra_command("nats"))[-2:], ["--editable", f"{CHECKOUT}[nats]"]
        )
