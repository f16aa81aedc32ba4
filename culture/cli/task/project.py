"""The git repository that a command is about, and this machine's agents in it."""

import os
import shutil
from pathlib import Path

from culture.cli.errors import CommandError
from culture.config.agent import AgentConfig
from culture.config.loading import load_agents
from culture.config.machine import MachineConfig
from culture.harness.work.git import Git, GitError, is_in_repository


def repository_of(directory: Path) -> Path | None:
    """The real path of the top folder of the repository that holds ``directory``."""
    if not is_in_repository(directory):
        return None
    if not shutil.which("git"):
        raise CommandError("tasks need the git program; install it")
    try:
        return Path(os.path.realpath(Git(directory).line("rev-parse", "--show-toplevel")))
    except GitError as error:
        raise CommandError(f"in {directory}, {error}") from None


def has_commit(repository: Path, revision: str = "HEAD") -> bool:
    words = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    return bool(Git(repository).line(*words, accept=(0, 1, 128)))


def agents_in(machine: MachineConfig, repository: Path) -> list[AgentConfig]:
    """Raises `ConfigError` if the only agents there have errors in their config."""
    agents, errors = [], []
    for suffix, agent in zip(machine.agents, load_agents(machine).values(), strict=True):
        directory = Path(os.path.realpath(machine.agents[suffix]))
        if directory.is_relative_to(repository) and repository_of(directory) == repository:
            if not isinstance(agent, AgentConfig):
                errors.append(agent)
            elif not agent.archived:
                agents.append(agent)
    if errors and not agents:
        raise errors[0]
    return agents
