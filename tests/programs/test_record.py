"""A request's record, its diff and its undo: two linked servers, and each real program."""

import json
import os
import re
import signal
import subprocess
import sys

from twisted.internet import reactor

from culture.testing.model import CallTool, Hang, Say, Shell, steps
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, opencode
from culture.testing.waiting import wait_until
from tests.programs.deployment import Deployment, DeploymentCase, link_up, together

FRUIT = "".join(f"fruit {number}\n" for number in range(20))
ENDED = re.compile(r"  tool \S+: (?:done|failed)")
DELETE = "rm old.bin"
FAIL = "echo broke-$((2 + 3)) >&2; exit 3"


def claude_edit(path):
    change = {"file_path": path, "old_string": "fruit 3", "new_string": "quince"}
    return [CallTool("Read", {"file_path": path}), CallTool("Edit", change)]


def codex_edit(path):
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-fruit 3\n+quince\n*** End Patch"
    return [Shell(f"apply_patch <<'END'\n{patch}\nEND")]  # To Codex this is an edit.


def copilot_edit(path):
    return [CallTool("edit", {"path": path, "old_str": "fruit 3", "new_str": "quince"})]


def opencode_edit(path):
    change = {"filePath": path, "oldString": "fruit 3", "newString": "quince"}
    return [CallTool("read", {"filePath": path}), CallTool("edit", change)]


PROGRAMS = {
    "claude": (claude, claude_edit),
    "codex": (codex, codex_edit),
    "copilot": (copilot, copilot_edit),
    "opencode": (opencode, opencode_edit),
}


class Repository:
    """A person's repository, in which they have work of every kind that is not committed."""

    def __init__(self, directory, environment):
        self.directory, self._environment = directory, environment
        self.git("init", "-q")
        self.write("fruit.txt", FRUIT)
        self.write("staged.txt", "committed\n")
        (directory / "old.bin").write_bytes(bytes(range(256)))
        (directory / "old.bin").chmod(0o755)
        self.git("add", ".")
        self.git("-c", "user.name=Ori", "-c", "user.email=ori@example.com", "commit", "-qm", "Add")
        self.write("staged.txt", "staged\n")
        self.git("add", "staged.txt")
        self.write("staged.txt", "staged\nand then not\n")
        self.write("fruit.txt", FRUIT + "the person's own line\n")
        self.write("untracked.txt", "no end of line\r\nhere")

    def write(self, name, text):
        (self.directory / name).write_bytes(text.encode())

    def git(self, *words, given=None):
        where = {"cwd": self.directory, "env": self._environment}
        return subprocess.check_output(["git", *words], input=given, timeout=60, **where)

    def state(self):
        """Each file's bytes and whether it is a program, and all that git holds for the person."""
        paths = (path.relative_to(self.directory) for path in self.directory.rglob("*"))
        files = {
            str(name): (path.read_bytes(), os.access(path, os.X_OK))
            for name in paths
            if name.parts[0] != ".git" and (path := self.directory / name).is_file()
        }
        return files | {".git": (self.git("ls-files", "--stage"), self.git("show-ref", "--head"))}


class RecordTests(DeploymentCase):
    timeout = 900

    async def test_each_programs_work_is_followed_kept_and_undone(self):
        """One test for all four, because most of its time goes in starting servers."""
        spark, self.thor = self.spark, Deployment("thor")
        self.addCleanup(self.thor.down)
        for suffix, (program, _) in PROGRAMS.items():
            spark.add_agent(suffix, program, None)
        await link_up(spark, self.thor)
        await together(*map(self.check, PROGRAMS))
        self.assertNotIn("Traceback", self.thor.logs())

    async def check(self, suffix):
        spark, nick = self.spark, f"spark-{suffix}"
        repository = Repository(spark.directories[suffix], spark.environment)
        before = repository.state()
        await self.follow_a_turn(suffix, str(repository.directory / "fruit.txt"))
        self.assertIn("2 files, +1 -1", (await spark.hear(suffix, "Finished.")).text)
        after = repository.state()
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        self.assertEqual(changed, {"fruit.txt", "old.bin"}, suffix)

        # The keeper soon starts it again, but the record and the diff come from the servers.
        os.kill((await spark.status(suffix))["pid"], signal.SIGKILL)
        for server in (spark, self.thor):
            record = json.loads(await server.culture("agent", "show", nick, "--json"))
            self.check_steps(record["steps"])
        diff = (await self.thor.culture("agent", "diff", nick)).encode()
        repository.git("apply", "--reverse", given=diff)
        self.assertEqual(repository.state(), before, suffix)
        repository.git("apply", given=diff)
        self.assertEqual(repository.state(), after, suffix)

        repository.write("later.txt", "written after the turn\n")
        await spark.culture("start", suffix)
        await spark.culture("agent", "undo", suffix)
        later = {"later.txt": (b"written after the turn\n", False)}
        self.assertEqual(repository.state(), before | later, suffix)

    async def follow_a_turn(self, suffix, path):
        """The model takes each step only once the other server has printed the one before."""
        replies = [*PROGRAMS[suffix][1](path), Shell(DELETE, "Now the old one."), Shell(FAIL)]
        hangs = [Hang() for _ in range(len(replies) + 1)]
        script = steps(*hangs)
        self.spark.models[suffix].script = lambda asked: script(asked) if asked.tools else Say("OK")
        await self.spark.ori.say("#general", f"@{suffix} tidy up")
        await wait_until(reactor, lambda: hangs[0].reached, f"{suffix} to begin", 300)

        output = self.thor.root / f"{suffix}.out"
        words = ["agent", "show", f"spark-{suffix}", "--follow"]
        with output.open("w") as file:
            follower = subprocess.Popen(
                [sys.executable, "-m", "culture", *words],
                env=self.thor.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.addCleanup(follower.wait)
        self.addCleanup(follower.kill)

        async def until(condition, what):
            try:
                await wait_until(reactor, condition, what, 120)
            except AssertionError as error:
                self.fail(f"{error}; {suffix}'s follower printed:\n{output.read_text()}")

        await until(lambda: "tidy up" in output.read_text(), "the heading")
        for count, (hang, reply) in enumerate(zip(hangs, replies, strict=False), 1):
            hang.release(reply)
            await until(lambda n=count: len(ENDED.findall(output.read_text())) == n, f"{reply}")
        for words in ("fruit.txt", "> Now the old one.", f"> {DELETE}", ": failed", "| broke-5"):
            await until(lambda words=words: words in output.read_text(), words)
        self.assertIsNone(follower.poll())
        hangs[-1].release(Say("Finished."))
        await until(lambda: follower.poll() is not None, "the follower to end")
        self.assertEqual(follower.returncode, 0, output.read_text())
        self.assertIn("Changes: 2 files", output.read_text())

    def check_steps(self, record):
        *_, edit, delete, failure = (step for step in record if step["kind"] == "tool")
        self.assertEqual((edit["tool"].lower(), edit["state"]), ("edit", "done"))
        self.assertTrue(edit["text"].endswith("fruit.txt"), edit)
        self.assertEqual((delete["text"], delete["state"]), (DELETE, "done"))
        self.assertEqual((failure["text"], failure["state"]), (FAIL, "failed"))
        self.assertIn("broke-5", failure["output"])
        [remark] = (step for step in record if step["text"] == "Now the old one.")
        self.assertTrue(edit["index"] < remark["index"] < delete["index"], record)
