"""Starting agents, and waiting until they are up."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable

from culture.cli import processes
from culture.cli.choosing import files_of
from culture.cli.errors import CommandError
from culture.cli.open_requests import stranded
from culture.cli.settings import print_warning
from culture.cli.terminal import progress
from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.loading import load_agent
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.ipc import ControlError
from culture.ipc.client import call

# A problem that outlasts the first few retries is worth reporting.
_LASTING_SECONDS = 4


def become_agent(machine: MachineConfig, name: str) -> None:
    """Under a process manager, the status of a config error says not to try again."""
    agent = _load(machine, name)
    _refuse_archived(agent, os.EX_CONFIG)
    if (pid := files_of(agent.nick).pid()) is not None:
        raise CommandError(f"{agent.nick} is already running (pid {pid}); stop it first")
    _launch(machine, agent).foreground()


def start_agents(machine: MachineConfig, suffixes: Iterable[str], *, skip_archived: bool) -> int:
    """Start each that can be started, say why the others are not up, and return an exit status."""
    processes.keep_running(Home.locate())
    left_behind = "\n".join(map(str, stranded(machine)))
    if left_behind:
        print(f"warning: {left_behind}", file=sys.stderr)
    failures: list[int] = []
    launches: dict[str, processes.Launch] = {}
    for suffix in suffixes:
        with _Noting(failures):
            agent = _load(machine, suffix)
            if agent.archived and skip_archived:
                continue
            _refuse_archived(agent)
            if left_behind and not Home.locate().registration(agent.nick).is_symlink():
                raise CommandError(f"{agent.nick} is not started, as it may be that agent renamed")
            launch = _launch(machine, agent)
            if files_of(agent.nick).pid() is None:
                with progress(f"Starting {agent.nick}"):
                    launch.background()
            launches[agent.nick] = launch
    for nick, launch in launches.items():
        with _Noting(failures), progress(f"Waiting for {nick} to join", logged=False):
            _wait_until_up(nick, launch)
    return max(failures, default=0)


class _Noting(contextlib.AbstractContextManager[None]):
    """Prints an error and keeps its status, so that one agent's failure stops no other."""

    def __init__(self, statuses: list[int]) -> None:
        self._statuses = statuses

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, ConfigError):
            print(error, file=sys.stderr)
            self._statuses.append(os.EX_CONFIG)
        elif isinstance(error, CommandError):
            print(f"culture: {error}", file=sys.stderr)
            self._statuses.append(error.status)
        return isinstance(error, ConfigError | CommandError)


def _load(machine: MachineConfig, suffix: str) -> AgentConfig:
    from culture.contracts.discovery import option_names

    return load_agent(machine, suffix, print_warning, option_names())


def _refuse_archived(agent: AgentConfig, status: int = 1) -> None:
    if agent.archived:
        raise CommandError(
            f"{agent.nick} is archived; run `culture agent unarchive {agent.suffix}`", status
        )


def _launch(machine: MachineConfig, agent: AgentConfig) -> processes.Launch:
    return processes.Launch(files_of(agent.nick), [f"--config={machine.path}", agent.nick])


def _wait_until_up(nick: str, launch: processes.Launch) -> None:
    healthy_at = time.monotonic()
    reason = "it is still starting"
    for _ in processes.polling(processes.START_SECONDS):
        if files_of(nick).pid() is None:
            raise launch.failure(files_of(nick).history()["last_exit"] or "it exited")
        try:
            status = call(nick, "status", timeout=10)
        except ControlError as error:
            reason, healthy_at = str(error), time.monotonic()
            continue
        reason = status["problem"] or f"it is {status['state']}"
        if status["state"] == "broken":
            break
        if not status["problem"]:
            healthy_at = time.monotonic()
            if status["connected"] and status["state"] != "starting":
                where = f" in {', '.join(status['channels'])}" if status["channels"] else ""
                print(
                    f"{nick} is up{where} ({status['backend']}, pid {status['pid']}).", flush=True
                )
                return
        elif time.monotonic() - healthy_at > _LASTING_SECONDS:
            break
    raise CommandError(
        f"{nick} is not up: {reason}\n"
        f"It is left running. See `culture agent logs {nick}`; `culture stop {nick}` ends it."
    )
