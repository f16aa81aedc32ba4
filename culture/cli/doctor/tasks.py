"""Whether the agents could do tasks as they are configured to."""

import shutil
from collections.abc import Iterator

from culture.cli.doctor.findings import Finding, or_else, problem, warning
from culture.cli.doctor.setup import Setup
from culture.cli.errors import CommandError
from culture.cli.task.project import has_commit, repository_of
from culture.config.agent import AgentConfig
from culture.config.declarations import AGENT_FILE
from culture.protocol.names import fold, full_nick


def check_tasks(setup: Setup) -> list[Finding]:
    if not setup.agents:
        return []
    if not shutil.which("git"):
        level = problem if any(map(_is_for_tasks, setup.agents)) else warning
        return [level("git is not installed, so there are no tasks, diffs or undo", "install git")]
    findings = [
        finding
        for agent in filter(_is_for_tasks, setup.agents)
        for finding in (*_reviewer(setup, agent), *_repository(agent))
    ]
    return or_else(findings, "git is installed, and no agent's keys for tasks are wrong")


def _is_for_tasks(agent: AgentConfig) -> bool:
    return bool(agent.setup or agent.check or agent.reviewer or agent.base_branch)


def _reviewer(setup: Setup, agent: AgentConfig) -> Iterator[Finding]:
    if not agent.reviewer:
        return
    wanted = fold(full_nick(setup.machine.server.name, agent.reviewer))
    cure = f"name another agent of this server as `reviewer` in {agent.directory / AGENT_FILE}"
    if wanted == fold(agent.nick):
        yield problem(f"{agent.nick} is its own reviewer", cure)
    elif wanted not in {fold(each.nick) for each in setup.agents}:
        yield problem(
            f"the reviewer of {agent.nick}, {agent.reviewer}, is no agent that can run here, "
            "so its tasks would wait in review",
            cure,
        )


def _repository(agent: AgentConfig) -> Iterator[Finding]:
    try:
        repository = repository_of(agent.directory)
    except CommandError as error:
        yield problem(f"{agent.nick} can do no task: {error}", "mend that repository")
        return
    if repository is None or not has_commit(repository):
        yield problem(
            f"{agent.nick} has keys for tasks, but {agent.directory} is in no git repository "
            "with a commit",
            "run `git init` there and make a first commit, or remove those keys",
        )
    elif agent.base_branch and not has_commit(repository, f"refs/heads/{agent.base_branch}"):
        yield problem(
            f"the base_branch of {agent.nick}, {agent.base_branch}, is no branch of {repository}",
            f"make that branch, or correct {agent.directory / AGENT_FILE}",
        )
