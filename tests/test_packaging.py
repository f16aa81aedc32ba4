"""However it is installed, twistd finds the plugins from outside the checkout."""

import os
import shutil
import site
import subprocess
import sysconfig
import tempfile
import venv
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.testing.requirements import require_program

CHECKOUT = Path(__file__).resolve().parent.parent
PROBE = """
import culture
from twisted.application.service import IServiceMaker
from twisted.plugin import getPlugins
from culture.contracts.discovery import installed_backends
print(culture.__file__)
print(*(maker.tapname for maker in getPlugins(IServiceMaker)), *installed_backends())
"""


def page_files(package):
    return {path.relative_to(package) for path in (package / "console/page").rglob("*")}


class InstallationTests(SynchronousTestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
        self.addCleanup(shutil.rmtree, self.root)
        self.source = self.root / "source"
        litter = shutil.ignore_patterns("__pycache__", "dropin.cache")
        for name in ("culture", "twisted"):
            shutil.copytree(CHECKOUT / name, self.source / name, ignore=litter)
        for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", "Makefile"):
            shutil.copy(CHECKOUT / name, self.source)
        self.prefix = self.root / "venv"
        venv.create(self.prefix, symlinks=True)
        self.borrow_dependencies()

    def borrow_dependencies(self):
        """Link in all that is installed here but Culture itself, so that no network is needed."""
        borrowed = self.root / "borrowed"
        borrowed.mkdir()
        for folder in site.getsitepackages():
            for entry in Path(folder).glob("*"):
                if "culture" not in entry.name and not (borrowed / entry.name).exists():
                    (borrowed / entry.name).symlink_to(entry)
        # Its plugins folder may hold a copy of ours, and a cache would be written there.
        twisted = (borrowed / "twisted").resolve()
        (borrowed / "twisted").unlink()
        (borrowed / "twisted").mkdir()
        for entry in twisted.iterdir():
            if entry.name != "plugins":
                (borrowed / "twisted" / entry.name).symlink_to(entry)
        (borrowed / "twisted" / "plugins").mkdir()
        shutil.copy(twisted / "plugins" / "__init__.py", borrowed / "twisted" / "plugins")
        packages = sysconfig.get_path("purelib", "venv", {"base": self.prefix})
        Path(packages, "borrowed.pth").write_text(f"{borrowed}\n")

    def run_program(self, *command, cwd=None, status=0):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.root)}
        done = subprocess.run(
            command, cwd=cwd or self.root, env=environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stderr if status else done.stdout

    def pip(self, verb, *arguments):
        offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
        self.run_program(self.prefix / "bin/python", "-m", "pip", verb, *offline, *arguments)

    def assertInstalled(self, under):
        location, plugins = self.run_program(self.prefix / "bin/python", "-c", PROBE).splitlines()
        self.assertTrue(Path(location).is_relative_to(under), location)
        self.assertEqual(page_files(Path(location).parent), page_files(CHECKOUT / "culture"))
        expected = {"culture-server", "culture-agent", "claude", "codex", "copilot", "acp"}
        self.assertEqual(expected - set(plugins.split()), set())
        self.assertIn("culture", self.run_program(self.prefix / "bin/culture", "--version"))

    def test_from_a_wheel(self):
        self.pip("wheel", self.source)
        self.pip("install", "--no-compile", *self.root.glob("*.whl"))
        self.assertInstalled(self.prefix)

    def test_from_a_git_url(self):
        git = (require_program("git"), "-c", "user.name=Test", "-c", "user.email=t@example.com")
        for arguments in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
            self.run_program(*git, *arguments, cwd=self.source)
        self.pip("install", "--no-compile", f"git+{self.source.as_uri()}")
        self.assertInstalled(self.prefix)

    def test_editable(self):
        self.pip("install", "--editable", self.source)
        self.assertInstalled(self.source)

    def make(self, target, status=0):
        return self.run_program(
            require_program("make"), target, f"VENV={self.prefix}", cwd=self.source, status=status
        )

    def test_make_install_puts_the_command_on_the_path_and_replaces_no_other(self):
        self.pip("install", "--editable", self.source)
        for name in ("bin/pip", ".installed"):  # Or make would ask an index.
            (self.prefix / name).touch()
        link = self.root / ".local/bin/culture"
        self.make("install")
        export = self.make("install").splitlines()[-1]
        found = self.run_program("sh", "-c", f"{export}; command -v culture && culture --version")
        self.assertEqual(found.split()[:2], [str(link), "culture"])
        self.make("uninstall")
        self.assertFalse(link.is_symlink())

        link.write_text("Mine.")
        self.assertIn("is another program", self.make("install", status=2))
        self.make("uninstall")
        self.assertEqual(link.read_text(), "Mine.")
