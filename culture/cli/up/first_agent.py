"""What ``culture up`` makes for a newcomer: an agent to talk to."""

import os
from collections.abc import Mapping
from pathlib import Path

from culture.cli.agent.create import create_agent
from culture.cli.agent.registration import unregister_agent
from culture.cli.terminal import progress
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.registry import AgentFile, Manifest
from culture.config.saving import editing
from culture.contracts.discovery import installed_backends
from culture.contracts.interfaces import IBackend
from culture.demo import workspace as demo_workspace
from culture.protocol.names import full_nick

DEMO = "demo"
_PREFERRED = ("claude", "codex", "copilot", "acp")


def choose_backend(backends: Mapping[str, IBackend]) -> tuple[str | None, list[str]]:
    """The first real backend that is ready for work; or else None, and what each one lacks."""
    lacks = []
    others = sorted(set(backends) - {*_PREFERRED, DEMO})
    for name in (each for each in (*_PREFERRED, *others) if each in backends):
        try:
            readiness = backends[name].check(os.environ, {})
        except Exception as error:  # One broken plugin must not hide the others.
            lacks.append(f"{name}: its check failed: {error}")
            continue
        if readiness.installed and readiness.logged_in:
            return name, []
        unsure = f"it does not say if it is logged in; `culture agent join NAME --backend {name}`"
        is_unsure = readiness.installed and readiness.logged_in is None
        lacks.append(f"{name}: {unsure if is_unsure else readiness.cure}")
    return None, lacks


def ensure_agent(machine: MachineConfig) -> str | None:
    """Make an agent unless there is a real one. If none can be had, return how to get one."""
    assert machine.path is not None
    has_demo = machine.agents.get(DEMO) == Home.locate().workspaces / DEMO
    if len(machine.agents) > has_demo:
        return None
    with progress("Looking for a coding agent that is logged in"):
        backends = installed_backends()
        chosen, lacks = choose_backend(backends)
    if chosen:
        _make_agent(machine.path, chosen)
        if has_demo:
            unregister_agent(machine.path, DEMO, force=True)
        return None
    if DEMO in backends and backends[DEMO].check(os.environ, {}).installed:
        if not has_demo:
            _make_agent(machine.path, DEMO)
        demo_workspace.ensure_repository(Home.locate().workspaces / DEMO)
        lead = f"{full_nick(machine.server.name, DEMO)} is a demo: its answers are scripted."
    else:
        lead = "There is no agent yet."
    lines = "".join(f"\n  {each}" for each in lacks)
    return f"{lead} For a real one, do one of these and run `culture up` again:\n{lines}"


def _make_agent(config: Path, backend: str) -> None:
    home = Home.locate()
    workspace = home.workspaces / backend
    home.create(home.workspaces, workspace)
    if not AgentFile(workspace).find(backend):
        settings = {"backend": backend, "channels": ["#general"]}
        if backend == DEMO:
            settings["check"] = demo_workspace.CHECK
        create_agent(config, backend, workspace, settings)
        return
    with editing():  # It was made before, and unregistered since.
        manifest = Manifest.open(config)
        manifest.add(backend, workspace)
        manifest.save()
