"""Runs the owner's `setup` and `check`, within bounds, and ends all that they start."""

import fcntl
import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from select import poll

import psutil

from culture.harness.work.git import GitError
from culture.harness.work.tasks.project import Project
from culture.harness.work.tasks.records import CommandRun, Recipe
from culture.net.processes import MARK_VARIABLE, ending, ending_abandoned, identity_of
from culture.protocol.tasks import Check, CheckOutcome

HEAD_BYTES = 4000
TAIL_BYTES = 12_000
_LOOK_MILLISECONDS = 50
_PYTHON_PATH = Path(__file__).with_name("python_path")
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def variables_for(project: Project, root: Path, recipe: Recipe) -> dict[str, str]:
    """What is added to the environment of everything that runs in a checkout."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    python_path = filter(None, (str(_PYTHON_PATH), recipe.environment.get("PYTHONPATH")))
    return {
        "CULTURE_PORT": str(port),
        "CULTURE_REPOSITORY": str(project.root),
        "CULTURE_CHECKOUT": str(root),
        "PYTHONPATH": os.pathsep.join(python_path),
    }


def end_abandoned_commands(project: Project) -> None:
    for pause in ending_abandoned(project.folder.glob("runs/*")):
        time.sleep(pause)


class _Output:
    """The head and the tail of a stream of any length."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._length = 0

    def add(self, chunk: bytes) -> None:
        self._length += len(chunk)
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-TAIL_BYTES:])[-TAIL_BYTES:]

    def __str__(self) -> str:
        head, tail = self._head, self._tail
        if missing := self._length - len(head) - len(tail):
            # A word that is cut goes altogether, since half a secret could not be masked.
            head = re.sub(rb"\A\S*", b"", head[::-1])[::-1]
            tail = f"\n[… about {missing:,} bytes …]\n".encode() + re.sub(rb"\A\S*", b"", tail)
        return _COLOURS.sub("", (head + tail).decode(errors="replace")).replace("\0", "")


@dataclass(frozen=True)
class Shell:
    """Runs commands in one checkout."""

    project: Project
    root: Path
    recipe: Recipe
    on_run: Callable[[CommandRun], None]

    def run(self, name: str, command: str, commit: str) -> Check:
        self.on_run(CommandRun(name, command, commit))
        began, output = time.monotonic(), _Output()
        if (self.root / self.recipe.folder).is_dir():
            status = self._run(command, output)
        else:
            status = 1
            output.add(os.fsencode(f"The folder {self.recipe.folder} is not in this commit."))
        outcomes = {0: CheckOutcome.PASSED, None: CheckOutcome.TIMED_OUT}
        outcome = outcomes.get(status, CheckOutcome.FAILED)
        seconds = round(time.monotonic() - began, 2)
        result = Check(outcome, command, commit, status, seconds, str(output))
        if outcome == CheckOutcome.FAILED:
            result = replace(result, output=result.output + self._advice(command))
        self.on_run(CommandRun(name, command, commit, result))
        return result

    def _run(self, command: str, output: _Output) -> int | None:
        """The exit status, or None if the time ran out."""
        directory = self.root / self.recipe.folder
        environment = {
            **{k: v for k, v in self.recipe.environment.items() if k not in _REDIRECTING},
            **variables_for(self.project, self.root, self.recipe),
            "PWD": str(directory),
        }
        deadline = time.monotonic() + self.recipe.timeout
        with self._started(command, directory, environment) as process:
            assert process.stdout
            pipe = poll()
            pipe.register(process.stdout)
            # The end of the output says nothing: a server that is left running keeps it open.
            while (status := process.poll()) is None and time.monotonic() < deadline:
                if self.project.git.stopped.is_set():
                    raise GitError("the agent stopped before the command had finished")
                if pipe.poll(_LOOK_MILLISECONDS):
                    chunk = os.read(process.stdout.fileno(), 1 << 20)
                    output.add(chunk)
                    if not chunk:
                        pipe.unregister(process.stdout)
            if pipe.poll(0):
                output.add(os.read(process.stdout.fileno(), 1 << 20))
        return status

    @contextmanager
    def _started(
        self, command: str, directory: Path, environment: Mapping[str, str]
    ) -> Iterator["subprocess.Popen[bytes]"]:
        mark, runs = secrets.token_hex(16), self.project.folder / "runs"
        runs.mkdir(exist_ok=True)
        with (self.project.folder / mark).open("wb", buffering=0) as record:
            # It is locked before others can see it, or they would take it for abandoned.
            fcntl.flock(record, fcntl.LOCK_EX)
            record.write(bytes(runs))
            os.replace(record.name, runs / mark)
            with subprocess.Popen(
                ["/bin/sh", "-c", command],
                cwd=directory,
                env={**environment, MARK_VARIABLE: mark},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as process:
                known = []
                try:
                    with suppress(psutil.Error):
                        known.append(psutil.Process(process.pid))
                        record.write(b"\0" + identity_of(known[0]))
                    yield process
                finally:
                    for pause in ending(mark, known):
                        time.sleep(pause)
            (runs / mark).unlink(missing_ok=True)

    def _advice(self, command: str) -> str:
        """What to do if the command names a file that only the person's own checkout has."""
        for word in re.findall(r"[\w.@+/-]+", command):
            path = self.recipe.folder / word
            theirs = self.project.root / path
            if not os.path.exists(theirs) or os.path.lexists(self.root / path):
                continue
            if self.project.git.run("check-ignore", "--", path, accept=(0, 1, 128)):
                return (
                    f"\n{word} is ignored by git, so a task's checkout does not have it. Write its "
                    f"full path ({theirs}), make it in `setup`, or list it in .worktreeinclude."
                )
        return ""
