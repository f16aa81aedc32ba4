"""Finding the server or the agents that a command's arguments mean."""

import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from culture.cli.settings import (
    absolute_path,
    add_config_option,
    machine_config,
    registered_suffix,
)
from culture.config import values
from culture.config.home import Home
from culture.config.loading import find_suffix, load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.protocol.names import full_nick, is_nick
from culture.services.pidfile import DaemonFiles


def _default_server(home: Home) -> DaemonFiles | None:
    try:
        name = values.server_name((home.pids / "default_server").read_text())
    except (FileNotFoundError, ValueError):
        return None
    return DaemonFiles(home, "server", name)


def make_default(files: DaemonFiles) -> None:
    current = _default_server(files.home)
    if current is None or current.pid() is None:
        files.home.create(files.home.pids)
        (files.home.pids / "default_server").write_text(f"{files.name}\n")


def chosen_server(arguments: Namespace) -> DaemonFiles:
    """The server that a command is about. A broken config does not hide one that is running."""
    home = Home.locate()
    if name := getattr(arguments, "name", None):
        return DaemonFiles(home, "server", name)
    if arguments.config:
        return DaemonFiles(home, "server", load_machine(arguments.config).server.name)
    candidates = list(filter(None, [_default_server(home)]))
    with contextlib.suppress(ConfigError):
        candidates.append(DaemonFiles(home, "server", load_machine().server.name))
    running = [each for each in candidates if each.pid()] + DaemonFiles.running_or_kept(
        home, "server"
    )
    return (running or candidates or [DaemonFiles(home, "server", load_machine().server.name)])[0]


def add_data_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--data-dir", type=absolute_path, metavar="DIR", help="the server's data")


def data_directory(arguments: Namespace, machine: MachineConfig) -> Path:
    """A running server may have been given its own with a flag."""
    running = (chosen_server(arguments).facts() or {}).get("data_dir")
    return Path(arguments.data_dir or running or machine.server.data_dir or Home.locate().data)


def running_servers(arguments: Namespace) -> list[DaemonFiles]:
    """All of this home's, or with ``--config`` the one that the file names."""
    if arguments.config:
        return [files for files in [chosen_server(arguments)] if files.is_wanted()]
    return DaemonFiles.running_or_kept(Home.locate(), "server")


def files_of_agent(nick: str) -> DaemonFiles:
    return DaemonFiles(Home.locate(), "agent", nick)


def agent_files(arguments: Namespace, name: str) -> DaemonFiles:
    """An agent by suffix or nick. One that has run is found even if the config is broken."""
    if is_nick(name) and files_of_agent(name).is_wanted():
        return files_of_agent(name)
    try:
        machine = machine_config(arguments)
    except ConfigError:
        machine = None
    if machine and (suffix := find_suffix(machine, name)):
        return files_of_agent(full_nick(machine.server.name, suffix))
    nick = full_nick(chosen_server(arguments).name, name)
    if is_nick(nick) and files_of_agent(nick).log.exists():
        return files_of_agent(nick)
    return files_of_agent(registered_suffix(load_machine(arguments.config), name))  # Raises.


def running_agents(arguments: Namespace) -> list[DaemonFiles]:
    """All of this home's, or with ``--config`` those that the file lists."""
    running = DaemonFiles.running_or_kept(Home.locate(), "agent")
    if arguments.config is None:
        return running
    machine = load_machine(arguments.config)
    return [files for files in running if find_suffix(machine, files.name)]
