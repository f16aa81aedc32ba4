"""Runs the git program. Each call blocks, so it belongs in a thread."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from select import poll

from culture.harness.wording import clip

SECONDS = 120
MAX_OUTPUT_BYTES = 128 * 1024 * 1024
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
# These say where the user's settings are. Every other GIT_ variable could redirect a command.
_KEPT = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_LOOK_MILLISECONDS = 100


class GitError(Exception):
    """Git could not do it. The message says why, in one line."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # None unless git ended by itself.


class TooMuchOutput(GitError):
    """Git printed more than the caller has room for."""


@dataclass(frozen=True)
class Git:
    """Git in one directory, with no prompts and no hooks."""

    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    # Any thread may set it. The running command is then killed, and no other starts.
    stopped: threading.Event = field(default_factory=threading.Event)
    # Locks that git inherits, so that they last for as long as it outlives a killed daemon.
    locks: tuple[int, ...] = ()
    settings: tuple[str, ...] = ()  # Each is NAME=VALUE.

    def at(self, directory: Path) -> "Git":
        return replace(self, directory=directory)

    def holding(self, lock: int) -> "Git":
        return replace(self, locks=(*self.locks, lock))

    def using(self, **variables: str | Path) -> "Git":
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, variables={**self.variables, **added})

    def run(
        self,
        *arguments: str | Path,
        given: bytes = b"",
        accept: Collection[int] = (0,),
        seconds: float = SECONDS,
        limit: int = MAX_OUTPUT_BYTES,
    ) -> bytes:
        """What git prints. Raises `GitError` unless its exit status is one to ``accept``."""
        self._check_not_stopped()
        settings = [word for each in self.settings for word in ("-c", each)]
        try:
            # With files for the other two streams, only one pipe has to be watched.
            with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
                stdin.write(given)
                stdin.seek(0)
                with subprocess.Popen(
                    ["git", *_SETTINGS, *settings, *arguments],
                    cwd=self.directory,
                    env=self._environment(),
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    start_new_session=True,
                    pass_fds=self.locks,
                ) as process:
                    output = self._read(process, seconds, limit)
                stderr.seek(0)
                complaint = stderr.read(2000).decode(errors="replace")
        except OSError as error:
            raise GitError(f"git cannot run: {error}") from None
        if process.returncode not in accept:
            why = clip(complaint, 500) or f"its exit status was {process.returncode}"
            raise GitError(f"git failed: {why}", process.returncode)
        return output

    def line(
        self, *arguments: str | Path, given: bytes = b"", accept: Collection[int] = (0,)
    ) -> str:
        return os.fsdecode(self.run(*arguments, given=given, accept=accept)).removesuffix("\n")

    def fields(
        self, *arguments: str | Path, given: Iterable[str] = (), accept: Collection[int] = (0,)
    ) -> list[str]:
        """For commands with ``-z``, which read and print fields that each end with a NUL."""
        data = os.fsencode("".join(f"{each}\0" for each in given))
        return os.fsdecode(self.run(*arguments, given=data, accept=accept)).split("\0")[:-1]

    def _environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in _KEPT or not name.startswith("GIT_")
        }
        return {**inherited, **_VARIABLES, **self.variables}

    def _check_not_stopped(self) -> None:
        if self.stopped.is_set():
            raise GitError("the agent stopped before git had finished")

    def _read(self, process: "subprocess.Popen[bytes]", seconds: float, limit: int) -> bytes:
        assert process.stdout
        deadline, output, pipe = time.monotonic() + seconds, bytearray(), poll()
        pipe.register(process.stdout)
        try:
            while time.monotonic() < deadline:
                self._check_not_stopped()
                if pipe.poll(_LOOK_MILLISECONDS):
                    if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                        return bytes(output)
                    output += chunk
                    if len(output) > limit:
                        raise TooMuchOutput(f"git printed more than {limit:,} bytes")
            raise GitError(f"git took more than {seconds:g} s")
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def is_in_repository(directory: Path) -> bool:
    """Whether it is worth starting git there."""
    return top_folder(directory) is not None


def top_folder(directory: Path) -> Path | None:
    """The real path of the nearest folder that looks like the top of a repository."""
    directory = Path(os.path.realpath(directory))
    for each in (directory, *directory.parents):
        # Codex's sandbox can leave an empty .git in a folder that it may write to, such as /tmp.
        if os.path.isfile(each / ".git") or os.path.lexists(each / ".git" / "HEAD"):
            return each
    return None
