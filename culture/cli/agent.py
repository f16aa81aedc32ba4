"""``culture agent start``, ``stop`` and ``logs``."""

import contextlib
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from culture.cli import processes
from culture.cli.errors import CommandError
from culture.cli.logs import add_log_options, show_log
from culture.cli.server import chosen_server
from culture.cli.settings import add_config_option, machine_config, print_warning, registered_suffix
from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.config.loading import find_suffix, load_agent, load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.ipc import ControlError
from culture.ipc.client import call
from culture.protocol.names import full_nick, is_nick
from culture.services.pidfile import DaemonFiles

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
    parser.set_defaults(run=_stop)


def configure_logs(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent logs reviewer --follow"
    parser.add_argument("agent", metavar="AGENT", help="a suffix or a nick")
    add_config_option(parser)
    add_log_options(parser)
    parser.set_defaults(run=lambda given: show_log(agent_files(given, given.agent), given))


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
    named = list(dict.fromkeys(registered_suffix(machine, name) for name in arguments.agents))
    suffixes = named or list(machine.agents)
    if not suffixes:
        raise CommandError("no agent is registered; make one with `culture agent create`")
    if not arguments.foreground:
        return start_agents(machine, suffixes, skip_archived=not named)
    if len(suffixes) > 1:
        raise CommandError("--foreground runs one agent; name it", 2)
    agent = _load(machine, suffixes[0])
    _refuse_archived(agent)
    if (pid := _files(agent.nick).pid()) is not None:
        raise CommandError(f"{agent.nick} is already running (pid {pid}); stop it first")
    _launch(machine, agent).foreground()
    return 0


def start_agents(machine: MachineConfig, suffixes: Iterable[str], *, skip_archived: bool) -> int:
    """Start each that can be started, say why the others are not up, and return an exit status."""
    failures: list[int] = []
    launches: dict[str, processes.Launch] = {}
    for suffix in suffixes:
        with _Noting(failures):
            agent = _load(machine, suffix)
            if agent.archived and skip_archived:
                continue
            _refuse_archived(agent)
            launch = _launch(machine, agent)
            if _files(agent.nick).pid() is None:
                print(f"Starting {agent.nick}...", flush=True)
                launch.background()
            launches[agent.nick] = launch
    for nick, launch in launches.items():
        with _Noting(failures):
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
    from culture.contracts.discovery import installed_backends

    options = {name for backend in installed_backends().values() for name in backend.option_names}
    return load_agent(machine, suffix, print_warning, options)


def _refuse_archived(agent: AgentConfig) -> None:
    if agent.archived:
        raise CommandError(
            f"{agent.nick} is archived; run `culture agent unarchive {agent.suffix}`"
        )


def _files(nick: str) -> DaemonFiles:
    return DaemonFiles(Home.locate(), "agent", nick)


def _launch(machine: MachineConfig, agent: AgentConfig) -> processes.Launch:
    return processes.Launch(_files(agent.nick), [f"--config={machine.path}", agent.nick])


def _wait_until_up(nick: str, launch: processes.Launch) -> None:
    healthy_at = time.monotonic()
    reason = "it is still starting"
    for _ in processes.polling(processes.START_SECONDS):
        if _files(nick).pid() is None:
            raise launch.failure("it exited")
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


def agent_files(arguments: Namespace, name: str) -> DaemonFiles:
    """An agent by suffix or nick. One that has run is found even if the config is broken."""
    if is_nick(name) and _files(name).pid() is not None:
        return _files(name)
    try:
        machine = machine_config(arguments)
    except ConfigError:
        machine = None
    if machine and (suffix := find_suffix(machine, name)):
        return _files(full_nick(machine.server.name, suffix))
    nick = full_nick(chosen_server(arguments).name, name)
    if is_nick(nick) and _files(nick).log.exists():
        return _files(nick)
    return _files(registered_suffix(load_machine(arguments.config), name))  # Raises.


def running_agents(arguments: Namespace) -> list[DaemonFiles]:
    """All of this home's, or with ``--config`` those that the file lists."""
    running = DaemonFiles.running(Home.locate(), "agent")
    if arguments.config is None:
        return running
    machine = load_machine(arguments.config)
    return [files for files in running if find_suffix(machine, files.name)]


def _stop(arguments: Namespace) -> None:
    running = running_agents(arguments)
    _check_choice(arguments, [files.name for files in running])
    chosen = [agent_files(arguments, name) for name in arguments.agents] or running
    if not chosen:
        print("No agent is running.")
    for files in chosen:
        if files.pid() is None:
            print(f"{files.name} is not running.")
    processes.stop(chosen)
