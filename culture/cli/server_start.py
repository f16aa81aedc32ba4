"""Starting the server, and waiting until it answers."""

from dataclasses import replace
from typing import Any

from culture.cli import processes
from culture.cli.choosing import make_default
from culture.cli.errors import CommandError
from culture.cli.open_requests import refuse_renamed_server
from culture.cli.ports import port_problems
from culture.cli.server_state import describe, server_status
from culture.cli.terminal import progress
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.services.pidfile import DaemonFiles


def start_server(
    machine: MachineConfig, flags: dict[str, Any], *, foreground: bool = False
) -> dict[str, Any]:
    """Return the server's status once it answers."""
    configured = machine
    machine = replace(machine, server=replace(machine.server, **flags))
    files = DaemonFiles(Home.locate(), "server", machine.server.name)
    if not foreground:
        processes.keep_running(files.home)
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
    launch = processes.Launch(files, options)
    if pid is None:
        if not foreground:  # Under a process manager, nobody is there to read a refusal.
            refuse_renamed_server(configured)
        if problem := next(port_problems(machine), None):
            raise CommandError("; ".join(problem))
        make_default(files)
        if foreground:
            launch.foreground()
    with progress(f"Starting the server {files.name}"):
        if pid is None:
            launch.background()
        status = _wait_until_up(files, launch)
    print(describe(status), flush=True)
    return status


def _wait_until_up(files: DaemonFiles, launch: processes.Launch) -> dict[str, Any]:
    for _ in processes.polling(processes.START_SECONDS):
        status = server_status(files)
        if status["state"] == "stopped":
            raise launch.failure("it exited")
        if status["state"] == "running":
            return status
    raise launch.failure(f"it has not answered in {processes.START_SECONDS} seconds")
