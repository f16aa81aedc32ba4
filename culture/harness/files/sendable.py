"""Which files of this machine may be sent. Each call blocks, so it belongs in a thread."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from culture.config.agent import AgentConfig
from culture.config.declarations import AGENT_FILE
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.secrets import SHORTEST_SECRET
from culture.harness.files.received import MAX_BYTES
from culture.harness.work.git import Git, GitError, is_in_repository
from culture.ipc import ControlError

_CHUNK_BYTES = 1 << 20
_NEVER = "{} is Culture's own, or another session's, and is never sent"


@dataclass(frozen=True)
class Sendable:
    """The rules for one session."""

    directory: Path  # Its working directory.
    private: Sequence[Path]  # What holds Culture's secrets, or people's words.
    secrets: Sequence[str] = field(repr=False)
    received: Path | None = None  # The files that came with its requests.

    @classmethod
    def of(
        cls, home: Home, machine: MachineConfig, agent: AgentConfig, secrets: Sequence[str]
    ) -> "Sendable":
        server = machine.server
        configs = [home.config, home.legacy_config, home.bots, machine.path, agent.password_file]
        key = server.tls.key or server.tls.certificate
        private = filter(None, [*home.private_paths, server.data_dir, key, *configs])
        return cls(agent.directory, list(private), secrets)

    def find(self, given: str) -> Path:
        """The real path of the file that ``given`` names. Raises `ControlError`."""
        try:
            path = Path(os.path.realpath(self.directory / os.path.expanduser(given)))
            is_private = path.name == AGENT_FILE or any(
                _is_in(path, each) and not _is_in(self.directory, each) for each in self.private
            )
            if is_private and not self._was_received(path):
                raise ControlError(_NEVER.format(given))
            _check(path, path.stat())
        except (OSError, ValueError) as error:
            raise ControlError(f"cannot read {given!r}: {_cause(error)}") from None
        return path

    def reason_to_ask(self, path: Path) -> str | None:
        """Why sending it needs approval, if it does."""
        if self._was_received(path):
            return None
        directory = self.directory.resolve()
        if not path.is_relative_to(directory):
            return "it is outside the working directory"
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if not is_in_repository(directory):
            return "it is a hidden file" if is_hidden else None
        git, name = Git(directory), f"./{path.relative_to(directory)}"
        try:
            if git.fields("check-ignore", "-z", "--stdin", given=[name], accept=(0, 1)):
                return "git ignores it"
            if is_hidden and not git.run("--literal-pathspecs", "ls-files", "--", name):
                return "it is a hidden file that git does not track"
        except GitError:
            return "git cannot say whether it ignores it"
        return None

    def copy(self, path: Path, copy: Path) -> None:
        """
        Copy what `find` has found, unless it holds a secret. Raises `ControlError`.

        The copy is what is sent, since the model's commands can change the file meanwhile.
        """
        secrets = [os.fsencode(each) for each in self.secrets if len(each) >= SHORTEST_SECRET]
        overlap = max(map(len, secrets), default=1)
        try:
            # Without O_NONBLOCK, a pipe that has taken the file's place would never open.
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
                opened = os.fstat(source.fileno())
                has_no_links = Path(os.path.realpath(path)) == path
                if not (has_no_links and os.path.samestat(opened, path.lstat())):
                    raise ControlError(f"{path} has been replaced; send it again")
                _check(path, opened)
                with copy.open("wb") as target:
                    left, seen = opened.st_size, b""
                    while chunk := source.read(min(left, _CHUNK_BYTES)):
                        left, seen = left - len(chunk), seen[-overlap:] + chunk
                        if any(secret in seen for secret in secrets):
                            raise ControlError(
                                f"{path} holds one of this agent's keys or passwords, and is "
                                "never sent; send a copy without it"
                            )
                        target.write(chunk)
        except OSError as error:
            raise ControlError(f"cannot copy {path}: {_cause(error)}") from None

    def _was_received(self, path: Path) -> bool:
        return self.received is not None and _is_in(path, self.received)


def _check(path: Path, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise ControlError(f"{path} is not a regular file; to send a folder, make an archive of it")
    if not 0 < status.st_size <= MAX_BYTES:
        raise ControlError(f"{path} is {'too large to send' if status.st_size else 'empty'}")


def _is_in(path: Path, other: Path) -> bool:
    """Whether it is ``other`` or lies in it. Names are not enough: a disk may ignore their case."""
    return any(_are_same(each, other) for each in (path, *path.parents))


def _are_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return False


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
