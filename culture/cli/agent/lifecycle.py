"""``culture agent start``, ``stop`` and ``logs``: the agents' daemons."""

import contextlib
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from culture.cli.agent.open_requests import stranded
from culture.cli.daemons import processes
from culture.cli.daemons.logs import add_log_options, show_log
from culture.cli.daemons.selection import agent_files, files_of_agent, running_agents
from culture.cli.errors import CommandError
from culture.cli.hints import runnable
from culture.cli.settings import add_config_option, machine_config, print_warning, registered_suffix
from culture.cli.terminal import progress
from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.loading import load_agent
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.ipc import ControlError
from culture.ipc.client import call
from culture.protocol.work import Activity, Reason
from culture.services.strays import end_strays

# A problem that outlasts the first few retries is worth reporting.
_LASTING_SECONDS = 4


def configure_start(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture agent start reviewer\n  culture start --all"
    _add_choice(parser, "every registered agent that is not archived")
    parser.add_argument("--foreground", action="store_true", help="stay here, and print the log")
    parser.set_defaults(run=_start)


def configure_stop(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture agent stop reviewer\n  culture stop --all"
    _add_choice(parser, "every running agent")
    add_now_option(parser)
    parser.set_defaults(run=_stop)


def configure_logs(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent logs reviewer --follow"
    parser.add_argument("agent", metavar="AGENT", help="a suffix or a nick")
    add_config_option(parser)
    add_log_options(parser)
    parser.set_defaults(run=lambda given: show_log(agent_files(given, given.agent), given))


def add_now_option(parser: ArgumentParser) -> None:
    parser.add_argument("--now", action="store_true", help="do not let a running turn finish")


def _add_choice(parser: ArgumentParser, everything: str) -> None:
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="a suffix or a nick")
    parser.add_argument("--all", action="store_true", help=everything)
    add_config_option(parser)


def _check_choice(arguments: Namespace, available: list[str]) -> None:
    if arguments.agents and arguments.all:
        raise CommandError("give either names or --all", 2)
    if not arguments.agents and not arguments.all and len(available) > 1:
        raise CommandError(f"say which agent ({', '.join(available)}), or use --all", 2)


def _start(arguments: Namespace) -> int:
    machine = machine_config(arguments)
    _check_choice(arguments, list(machine.agents))
    if not arguments.agents and not machine.agents:
        raise CommandError("no agent is registered; make one with `culture agent create`")
    if arguments.foreground:
        name, *others = arguments.agents or machine.agents
        if others:
            raise CommandError("--foreground runs one agent; name it", 2)
        run_agent_in_foreground(machine, name)
    named = list(dict.fromkeys(registered_suffix(machine, name) for name in arguments.agents))
    return start_agents(machine, named or machine.agents, skip_archived=not named)


def _stop(arguments: Namespace) -> None:
    running = running_agents(arguments)
    _check_choice(arguments, [files.name for files in running])
    chosen = [agent_files(arguments, name) for name in arguments.agents] or running
    if not chosen:
        print("No agent is running.")
    for files in chosen:
        if not files.is_wanted():
            print(f"{files.name} is not running.")
    processes.stop(chosen, now=arguments.now)
    if not arguments.agents:
        end_strays(Home.locate())


def run_agent_in_foreground(machine: MachineConfig, name: str) -> None:
    """Under a process manager, the status of a config error says not to try again."""
    agent = _load(machine, name)
    _refuse_archived(agent, os.EX_CONFIG)
    if (pid := files_of_agent(agent.nick).pid()) is not None:
        raise CommandError(f"{agent.nick} is already running (pid {pid}); stop it first")
    _start_attempt(machine, agent).foreground()


def start_agents(machine: MachineConfig, suffixes: Iterable[str], *, skip_archived: bool) -> int:
    """Start each that can be started, say why the others are not up, and return an exit status."""
    processes.replace_dead_keeper(Home.locate())
    left_behind = "\n".join(map(str, stranded(machine)))
    if left_behind:
        print(runnable(f"warning: {left_behind}"), file=sys.stderr)
    failures: list[int] = []
    attempts: dict[str, processes.StartAttempt] = {}
    for suffix in suffixes:  # One agent's failure stops no other.
        with ReportingErrors(failures):
            agent = _load(machine, suffix)
            if agent.archived and skip_archived:
                continue
            _refuse_archived(agent)
            if left_behind and not Home.locate().registration(agent.nick).is_symlink():
                raise CommandError(f"{agent.nick} is not started, as it may be that agent renamed")
            attempt = _start_attempt(machine, agent)
            if files_of_agent(agent.nick).pid() is None:
                with progress(f"Starting {agent.nick}"):
                    attempt.background()
            attempts[agent.nick] = attempt
    for nick, attempt in attempts.items():
        with ReportingErrors(failures), progress(f"Waiting for {nick} to join", logged=False):
            _print_arrival(nick, _wait_until_up(nick, attempt), machine)
    return max(failures, default=0)


class ReportingErrors(contextlib.AbstractContextManager[None]):
    """Prints an error, with hints that run in this shell, and keeps its status in a list."""

    def __init__(self, statuses: list[int]) -> None:
        self._statuses = statuses

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, ConfigError):
            print(runnable(str(error)), file=sys.stderr)
            self._statuses.append(os.EX_CONFIG)
        elif isinstance(error, CommandError):
            print(runnable(f"culture: {error}"), file=sys.stderr)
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


def _start_attempt(machine: MachineConfig, agent: AgentConfig) -> processes.StartAttempt:
    return processes.StartAttempt(
        files_of_agent(agent.nick), [f"--config={machine.path}", agent.nick]
    )


def _wait_until_up(nick: str, attempt: processes.StartAttempt) -> dict[str, Any]:
    """Returns the agent's status."""
    healthy_at = time.monotonic()
    reason = "it is still starting"
    for _ in processes.polling(processes.START_SECONDS):
        if files_of_agent(nick).pid() is None:
            raise attempt.failure(files_of_agent(nick).history()["last_exit"] or "it exited")
        try:
            status: dict[str, Any] = call(nick, "status", timeout=10)
        except ControlError as error:
            reason, healthy_at = str(error), time.monotonic()
            continue
        reason = status["problem"] or f"it is {status['state']}"
        # A hold from before this start is lifted once the agent has connected.
        if status["state"] == "broken" and status["reason"] != Reason.NEEDS_PERSON:
            break
        if not status["problem"]:
            healthy_at = time.monotonic()
            if status["connected"] and status["state"] != "starting":
                return status
        elif time.monotonic() - healthy_at > _LASTING_SECONDS:
            break
    raise CommandError(
        f"{nick} is not up: {reason}\n"
        f"It is left running. See `culture agent logs {nick}`; `culture stop {nick}` ends it."
    )


def _print_arrival(nick: str, status: dict[str, Any], machine: MachineConfig) -> None:
    where = f" in {', '.join(status['channels'])}" if status["channels"] else ""
    print(f"{nick} is up{where} ({status['backend']}, pid {status['pid']}).", flush=True)
    if status["state"] == Activity.SLEEPING:
        asleep = status["summary"].partition(";")[0]  # As in "asleep until 08:00".
        hint = f"It is {asleep}, so its requests wait. `culture agent wake {nick}` wakes it."
        print(runnable(hint, machine.path), flush=True)
