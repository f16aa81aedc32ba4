"""Whether each agent's program is installed and logged in. No model is called."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping

import psutil

from culture.cli.doctor.findings import Finding, ok, problem, warning
from culture.cli.doctor.setup import Setup
from culture.config.agent import AgentConfig
from culture.contracts.discovery import find_backend
from culture.contracts.interfaces import BackendError
from culture.services.pidfile import DaemonFiles


def check_backends(setup: Setup) -> Iterator[Finding]:
    if not setup.machine.agents:
        yield warning("no agent is registered", "run `culture agent create NAME` in a project")
    supervisor = setup.machine.supervisor
    for agent in setup.agents:
        environment = {**_environment(DaemonFiles(setup.home, "agent", agent.nick)), **agent.env}
        watcher = supervisor.backend if supervisor.enabled else None
        for name in dict.fromkeys([agent.backend, watcher or agent.backend]):
            yield _check(name, agent, environment)
        yield from _check_mcp_servers(agent, environment)


def _check_mcp_servers(agent: AgentConfig, environment: Mapping[str, str]) -> Iterator[Finding]:
    """A program goes on in silence without a server that it cannot start."""
    for name, server in agent.mcp_servers.items():
        for program in server.command_line[:1]:
            path = {**environment, **server.env}.get("PATH")
            wanted = agent.directory / program if "/" in program else program
            if not shutil.which(wanted, path=path):
                yield problem(
                    f"the MCP server {name}, for {agent.nick}, has no program {program}",
                    "give one program as its `command`, and the arguments as `args`",
                )


def _environment(files: DaemonFiles) -> Mapping[str, str]:
    """A running agent's own, since a process manager gives it another than this shell's."""
    with contextlib.suppress(psutil.Error):
        if (pid := files.pid()) and (environment := psutil.Process(pid).environ()):
            return environment
    return os.environ


def _check(name: str, agent: AgentConfig, environment: Mapping[str, str]) -> Finding:
    subject = f"{name}, for {agent.nick},"
    try:
        backend = find_backend(name)
        with contextlib.chdir(agent.directory):  # Its command may be a relative path.
            readiness = backend.check(environment, agent.options)
    except BackendError as error:
        return problem(f"{subject} cannot be used", str(error))
    except Exception as error:  # One broken plugin must not hide the other findings.
        return problem(f"{subject} failed its check: {error}", "reinstall or update its plugin")
    if not readiness.installed:
        return problem(f"{subject} is not installed", readiness.cure or "install its program")
    if readiness.logged_in is False:
        return problem(f"{subject} is not logged in", readiness.cure or "log its program in")
    using = f" with {readiness.credential}" if readiness.credential else ""
    if readiness.logged_in is None:
        return ok(f"{subject} is installed; only --deep can tell if it is logged in{using}")
    return ok(f"{subject} is installed and logged in{using}")
