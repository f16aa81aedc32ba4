"""
The commands of docs/tutorial.md, run as written: two homes, and Claude on the scripted model.

To try another installation, such as a wheel's, set CULTURE_TEST_COMMAND to its `culture`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from twisted.internet import reactor
from twisted.internet.task import deferLater
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from culture.testing.model import Say, ScriptedModel, Shell, steps
from culture.testing.programs import claude_environment
from culture.testing.requirements import require_extra, require_program
from tests.net.ports import free_ports

PAGE = (Path(__file__).resolve().parents[2] / "docs/tutorial.md").read_text()
# Found now, because trial changes the working directory before it runs a test.
COMMAND = Path(
    os.environ.get("CULTURE_TEST_COMMAND") or Path(sys.executable).with_name("culture")
).absolute()
# Each block of commands starts with the machine that it is for.
BLOCK = re.compile(r"```sh\n# On (\w+)(.*?)\n(.*?)```", re.DOTALL)
CODING_PROGRAMS = {"claude", "codex", "copilot", "gemini", "opencode"}
GIT_CONFIG = "[user]\nname = Ori\nemail = ori@example.com\n[init]\ndefaultBranch = main\n"

TEST = """\
import subprocess, sys, unittest

class Tests(unittest.TestCase):
    def test_greeting(self):
        printed = subprocess.check_output([sys.executable, "greet.py", *{arguments}], text=True)
        self.assertEqual(printed, "{greeting}\\n")
"""
GREET = 'import sys\nprint("Hello", *sys.argv[1:])\n'


def writing(name, text):
    return Shell(f"printf %s {shlex.quote(text)} > {name}")


def script(request):
    """The first task fails its check once, and is put right only if the model is told why."""
    if not request.tools:
        return Say("OK")
    if "Write a README" in request.text:
        action = Shell("python3 greet.py Ada > README.md")
    elif "AssertionError" in request.prompt:
        action = writing("greet.py", GREET)
    elif "take a name" in request.prompt:
        action = writing("test_name.py", TEST.format(arguments=["Bo"], greeting="Hello Bo"))
    elif "write test_greet.py" in request.prompt:
        action = writing("test_greet.py", TEST.format(arguments=[], greeting="Hello"))
    elif "which system" in request.prompt:
        return Say("This is the other machine.")
    else:
        return Say("NO_REPLY")
    return steps(action, Say("I have written it."))(request)


def link_programs(folder):
    """Fill a folder for the PATH. It has no coding program: one here may have someone's login."""
    folder.mkdir()
    programs = {path.name: path for each in os.defpath.split(":") for path in Path(each).glob("*")}
    programs |= {"culture": COMMAND, "git": require_program("git"), "python3": sys.executable}
    for name in programs.keys() - CODING_PROGRAMS:
        (folder / name).symlink_to(programs[name])


class Machine:
    """A throwaway home, and a shell whose directory and variables last from block to block."""

    def __init__(self, home, programs, model_url):
        self.home = home
        self.environment = claude_environment(model_url, home) | {
            "PATH": str(programs),
            "USER": "ori",
            "XDG_RUNTIME_DIR": str(home),
        }
        del self.environment["ANTHROPIC_API_KEY"]  # The reader sets it.
        (home / ".gitconfig").write_text(GIT_CONFIG)
        (home / "shell-state").touch()
        self.ports = "--port {} --http-port {}".format(*free_ports(2))

    async def run(self, commands):
        """What the commands print. Each must succeed."""
        save = "{ export -p; printf 'cd %q\\n' \"$PWD\"; } > ~/shell-state"
        # `bash -e` goes on after a failure on the left of `&&`.
        lines = [". ~/shell-state", commands.replace(" && ", "\n"), save]
        done = await deferToThread(
            subprocess.run,
            ["bash", "-e", "-c", "\n".join(lines)],
            env=self.environment,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, f"{commands}\n{done.stdout}\n{self.logs()}"
        return done.stdout

    def keep_tls_on_loopback(self):
        """Otherwise an invitation opens the usual ports, on every address."""
        path = self.home / ".culture/server.yaml"
        config = yaml.load(path.read_text(), yaml.BaseLoader)
        port, http_port = free_ports(2)
        config["server"]["tls"] = {"host": "127.0.0.1", "port": port, "http_port": http_port}
        path.write_text(yaml.safe_dump(config))

    async def wait_for_tasks(self):
        for _ in range(120):
            states = {
                row["state"] for row in json.loads(await self.run("culture task list --json"))
            }
            if not states & {"queued", "working", "checking"}:
                return
            await deferLater(reactor, 1)
        raise AssertionError(f"the tasks are still {states}\n{self.logs()}")

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.home.glob(".culture/logs/*.log")))


class TutorialTests(TestCase):
    timeout = 600

    def setUp(self):
        require_extra("claude")
        self.assertTrue(COMMAND.is_file(), f"there is no {COMMAND}")
        # Not under the checkout, where a program would find our repository.
        root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
        self.addCleanup(shutil.rmtree, root, ignore_errors=True)
        link_programs(root / "bin")
        model = ScriptedModel(reactor, script)
        model.start()
        self.addCleanup(model.stop)
        self.machines = {}
        for name in ("spark", "thor"):
            self.machines[name] = Machine(root / name, root / "bin", model.url)
            self.addCleanup(self.machines[name].run, "culture down --now")
        self.printed = ""

    def adapt(self, commands, machine):
        """Every way in which what is run differs from the page."""
        invitation = re.search(r"^culture-link-\S+", self.printed, re.MULTILINE)
        for written, run in {
            r"^make install$": "",  # The command is on the PATH already.
            r'^make up ARGS="(.*)"$': r"culture up \1",
            r"^culture up\b": f"culture up {machine.ports}",
            r"spark\.example\.com": "127.0.0.1",
            r"\bSTRING\b": invitation[0] if invitation else "STRING",
        }.items():
            commands = re.sub(written, run, commands, flags=re.MULTILINE)
        return commands

    async def test_a_reader_gets_from_the_demo_to_two_accepted_tasks(self):
        blocks = BLOCK.findall(PAGE)
        self.assertEqual(len(blocks), PAGE.count("```sh"))
        for name, when, commands in blocks:
            machine = self.machines[name]
            if "link invite" in commands:
                machine.keep_tls_on_loopback()
            if when == ", when the tasks are done":
                await machine.wait_for_tasks()
            self.printed += await machine.run(self.adapt(commands, machine))

        for words in (
            "This answer is scripted",  # From the demo.
            "+class Tests(unittest.TestCase):",  # The request's diff.
            "This is the other machine.",
            '+print("Hello", *sys.argv[1:])',  # The task's diff.
            "\nHello Ada\n",
        ):
            self.assertIn(words, self.printed)
        for shown in re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL):
            self.assertIn(shown, self.printed)
        self.assertRegex(self.printed, r"Attempts: +2\n")
        self.assertRegex(self.printed, r"\nspark +up +own ")
        spark, thor = self.machines.values()
        self.assertEqual((spark.home / "greeter/README.md").read_text(), "Hello Ada\n")
        self.assertEqual(await spark.run("git status --short"), "")
        self.assertNotIn("Traceback", spark.logs() + thor.logs())
