"""``culture server``: running this machine's server."""

import contextlib
import errno
import json
import socket
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from culture.cli import processes
from culture.cli.errors import NOT_RUNNING, CommandError
from culture.cli.logs import add_log_options, show_log
from culture.cli.settings import absolute_path, add_config_option, checked, machine_config
from culture.config import values
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.config.registry import Manifest
from culture.config.saving import editing
from culture.services.pidfile import DaemonFiles

_FLAGS = ("name", "host", "port", "http_port", "data_dir")
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def add_address_options(parser: ArgumentParser) -> None:
    port = checked(lambda text: values.Between(0, 65535)(values.integer(text)))
    parser.add_argument("--name", type=checked(values.server_name), help="the start of every nick")
    parser.add_argument("--port", type=port, help="the IRC port")
    parser.add_argument("--http-port", type=port, metavar="PORT", help="the WebSocket's port")


def add_data_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--data-dir", type=absolute_path, metavar="DIR", help="the server's data")


def data_directory(arguments: Namespace, machine: MachineConfig) -> Path:
    """A running server may have been given its own with a flag."""
    running = (chosen_server(arguments).facts() or {}).get("data_dir")
    return Path(arguments.data_dir or running or machine.server.data_dir or Home.locate().data)


def given_flags(arguments: Namespace) -> dict[str, Any]:
    return {key: value for key in _FLAGS if (value := getattr(arguments, key, None)) is not None}


def configure_start(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server start --name spark --port 6668"
    add_config_option(parser)
    add_address_options(parser)
    parser.add_argument("--host", type=checked(values.host), help="the address to listen on")
    parser.add_argument("--data-dir", type=absolute_path, metavar="DIR", help="for the database")
    parser.add_argument("--foreground", action="store_true", help="stay here, and print the log")
    parser.set_defaults(run=_start)


def configure_stop(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server stop"
    _add_choice_options(parser)
    parser.set_defaults(run=_stop)


def configure_status(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server status --json"
    _add_choice_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_status)


def configure_logs(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server logs --follow"
    _add_choice_options(parser)
    add_log_options(parser)
    parser.set_defaults(run=lambda arguments: show_log(chosen_server(arguments), arguments))


def _add_choice_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--name", type=checked(values.server_name), help="which server")


def _start(arguments: Namespace) -> None:
    machine = machine_config(arguments)
    flags = given_flags(arguments)
    start_server(machine, flags, foreground=arguments.foreground)
    if machine.path is None:
        _remember(flags)
    elif differing := [
        f"server.{key}"
        for key in ("name", "port")
        if key in flags and flags[key] != getattr(machine.server, key)
    ]:
        keys = " and ".join(differing)
        print(
            f"warning: agents will not find it until {machine.path} has the same {keys}",
            file=sys.stderr,
        )


def _remember(flags: dict[str, Any]) -> None:
    """With no config, agents and other commands could not find a server that flags moved."""
    if not flags:
        return
    with editing():
        manifest = Manifest.open(Home.locate().config)
        for key, value in flags.items():
            manifest.put(("server", key), str(value) if isinstance(value, Path) else value)
        manifest.save()
    print(f"Wrote these settings to {manifest.document.path}.")


def start_server(
    machine: MachineConfig, flags: dict[str, Any], *, foreground: bool = False
) -> dict[str, Any]:
    """Return the server's status once it answers."""
    machine = replace(machine, server=replace(machine.server, **flags))
    files = DaemonFiles(Home.locate(), "server", machine.server.name)
    if (pid := files.pid()) is not None:
        status = server_status(files)
        if foreground or status["state"] == "unresponsive":
            raise CommandError(
                f"the server {files.name} is already running (pid {pid}); stop it first"
            )
        if status["state"] == "running":
            print(describe(status).replace(" is running", " is already running"))
            return status
    options = [f"--{key.replace('_', '-')}={value}" for key, value in flags.items()]
    if machine.path:
        options.append(f"--config={machine.path}")
    launch = processes.Launch(files, options)
    if pid is None:
        _check_ports(machine)
        _make_default(files)
        if foreground:
            launch.foreground()
        launch.background()
    for _ in processes.polling(processes.START_SECONDS):
        status = server_status(files)
        if status["state"] == "stopped":
            raise launch.failure("it exited")
        if status["state"] == "running":
            print(describe(status), flush=True)
            return status
    raise launch.failure(f"it has not answered in {processes.START_SECONDS} seconds")


def _bind(host: str, port: int) -> None:
    if ":" in host:
        socket.create_server((host, port), family=socket.AF_INET6).close()
    else:
        socket.create_server((host, port)).close()


def is_local(host: str) -> bool:
    try:
        _bind(host, 0)
    except (OSError, UnicodeError, TypeError):
        return False
    return True


def _check_ports(machine: MachineConfig) -> None:
    server = machine.server
    where = machine.path or Home.locate().config
    if not is_local(server.host):
        raise CommandError(
            f"{server.host} is not an address of this machine; correct server.host in {where}"
        )
    for key in ("port", "http_port"):
        port = getattr(server, key)
        try:
            _bind(server.host, port)
        except OSError as error:
            taken = error.errno == errno.EADDRINUSE
            cause = "is taken by another program" if taken else "is not open to this user"
            flag = f"--{key.replace('_', '-')}"
            raise CommandError(
                f"port {port} {cause}; choose another with {flag}, or as server.{key} in {where}"
            ) from None


def _default_server(home: Home) -> DaemonFiles | None:
    try:
        name = values.server_name((home.pids / "default_server").read_text())
    except (FileNotFoundError, ValueError):
        return None
    return DaemonFiles(home, "server", name)


def _make_default(files: DaemonFiles) -> None:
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
    running = [each for each in candidates if each.pid()] + DaemonFiles.running(home, "server")
    return (running or candidates or [DaemonFiles(home, "server", load_machine().server.name)])[0]


def _stop(arguments: Namespace) -> None:
    files = chosen_server(arguments)
    if files.pid() is None:
        print(f"The server {files.name} is not running.")
    processes.stop([files])


def _status(arguments: Namespace) -> int:
    status = server_status(chosen_server(arguments))
    print(json.dumps(status, indent=2) if arguments.json else describe(status))
    return 0 if status["state"] == "running" else NOT_RUNNING


def server_status(files: DaemonFiles) -> dict[str, Any]:
    pid = files.pid()
    facts = files.facts()
    if facts is None:
        state = "stopped" if pid is None else "starting"
    else:
        state = "running" if _answers(reachable(facts["host"]), facts["port"]) else "unresponsive"
    return {"name": files.name, "state": state, "pid": pid, **(facts or {}), "log": str(files.log)}


def reachable(host: str) -> str:
    """The address at which this machine reaches a server that listens on ``host``."""
    return _ANY_ADDRESS.get(host, host)


def _answers(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), timeout=5) as connection:
            connection.sendall(b"PING status\r\nQUIT\r\n")
            return bool(connection.recv(512))
    except OSError:
        return False


def describe(status: dict[str, Any]) -> str:
    if status["state"] == "stopped":
        return f"The server {status['name']} is not running."
    address = f" on {status['host']}:{status['port']}" if "port" in status else ""
    return f"The server {status['name']} is {status['state']}{address} (pid {status['pid']})."
