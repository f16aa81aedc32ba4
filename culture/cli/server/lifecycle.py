"""``culture server``: running this machine's server."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from culture.cli.agent.open_requests import refuse_renamed_server
from culture.cli.daemons import processes
from culture.cli.daemons.logs import add_log_options, show_log
from culture.cli.daemons.selection import chosen_server, make_default
from culture.cli.errors import NOT_RUNNING, CommandError
from culture.cli.server.ports import port_problems
from culture.cli.server.state import describe, server_status
from culture.cli.settings import absolute_path, add_config_option, checked, machine_config
from culture.cli.terminal import progress
from culture.config import values
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.mesh import LINKS_VARIABLE, link_flag
from culture.config.registry import Manifest
from culture.config.saving import editing
from culture.services.pidfile import DaemonFiles

_FLAGS = ("name", "host", "port", "http_port", "data_dir")


def add_address_options(parser: ArgumentParser) -> None:
    port = checked(lambda text: values.Between(0, 65535)(values.integer(text)))
    parser.add_argument("--name", type=checked(values.server_name), help="the start of every nick")
    parser.add_argument("--port", type=port, help="the IRC port")
    parser.add_argument(
        "--http-port", type=port, metavar="PORT", help="the port of the console, files and webhooks"
    )


def given_flags(arguments: Namespace) -> dict[str, Any]:
    return {key: value for key in _FLAGS if (value := getattr(arguments, key, None)) is not None}


def configure_start(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server start --name spark --port 6668"
    add_config_option(parser)
    add_address_options(parser)
    parser.add_argument("--host", type=checked(values.host), help="the address to listen on")
    parser.add_argument("--data-dir", type=absolute_path, metavar="DIR", help="for the database")
    parser.add_argument(
        "--link",
        action="append",
        default=[],
        metavar="NAME:HOST:PORT:PASSWORD[:TRUST]",
        help="link to another server, for this run; it may be repeated",
    )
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
    _pass_on_links(arguments.link)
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


def _pass_on_links(links: list[str]) -> None:
    try:
        for link in links:
            link_flag(link)
    except ValueError as error:
        raise CommandError(str(error)) from None
    if links:
        os.environ[LINKS_VARIABLE] = "\n".join(links)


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


def _stop(arguments: Namespace) -> None:
    files = chosen_server(arguments)
    if not files.is_wanted():
        print(f"The server {files.name} is not running.")
    processes.stop([files])


def _status(arguments: Namespace) -> int:
    status = server_status(chosen_server(arguments))
    print(json.dumps(status, indent=2) if arguments.json else describe(status))
    return 0 if status["state"] == "running" else NOT_RUNNING


def start_server(
    machine: MachineConfig, flags: dict[str, Any], *, foreground: bool = False
) -> dict[str, Any]:
    """Return the server's status once it answers."""
    configured = machine
    machine = replace(machine, server=replace(machine.server, **flags))
    files = DaemonFiles(Home.locate(), "server", machine.server.name)
    if not foreground:
        processes.replace_dead_keeper(files.home)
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
    if not foreground:
        options.append(f"--started-as={files.name}")
    attempt = processes.StartAttempt(files, options)
    if pid is None:
        if not foreground:  # Under a process manager, nobody is there to read a refusal.
            refuse_renamed_server(configured)
        if problem := next(port_problems(machine), None):
            raise CommandError("; ".join(problem))
        make_default(files)
        if foreground:
            attempt.foreground()
    with progress(f"Starting the server {files.name}"):
        if pid is None:
            attempt.background()
        status = _wait_until_up(files, attempt)
    print(describe(status), flush=True)
    return status


def _wait_until_up(files: DaemonFiles, attempt: processes.StartAttempt) -> dict[str, Any]:
    for _ in processes.polling(processes.START_SECONDS):
        status = server_status(files)
        if status["state"] == "stopped":
            raise attempt.failure("it exited")
        if status["state"] == "running":
            return status
    raise attempt.failure(f"it has not answered in {processes.START_SECONDS} seconds")
