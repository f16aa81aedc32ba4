"""The client of the keeper, which restarts daemons: see `culture.services.keeper`."""

import json
import socket
import subprocess
import time
from contextlib import chdir, suppress
from dataclasses import asdict
from typing import Any

from culture.cli.errors import CommandError
from culture.config.home import Home
from culture.services.launching import (
    KEEPER_SOCKET,
    ON_TERMINAL,
    Invocation,
    invocation_of,
    keeper_files,
    twistd_command,
)
from culture.services.pidfile import DaemonFiles

ANSWER_SECONDS = 120
# A keeper may be on its way out, or another command may be starting one.
_ATTEMPTS = 10


def start(files: DaemonFiles, invocation: Invocation) -> dict[str, Any]:
    """Returns once the daemon is up, or with the ``status`` and ``error`` with which it ended."""
    order = {"verb": "start", **_daemon_fields(files), "invocation": asdict(invocation)}
    return _send_until_answered(files.home, order, invocation.environment)


def adopt(home: Home, environment: dict[str, str]) -> None:
    """Have the daemons kept again whose keeper has died."""
    if error := _send_until_answered(home, {"verb": "adopt"}, environment).get("error"):
        raise CommandError(error)


def release(files: DaemonFiles) -> None:
    """Afterwards, nothing starts the daemon again."""
    if files.history()["kept"]:
        _send(files.home, {"verb": "release", **_daemon_fields(files)})


def keeper_facts(files: DaemonFiles) -> dict[str, Any]:
    """A daemon's history, whether it has lost its keeper, and whether it crashed without one."""
    history, crashed = files.history(), files.has_crashed_unkept()
    if crashed:
        history["last_exit"] = "it was killed, or crashed, while nothing kept it"
    unkept = not history["kept"] and invocation_of(files) is not None
    return {**history, "unkept": unkept, "crashed": crashed}


def _daemon_fields(files: DaemonFiles) -> dict[str, str]:
    return {"role": files.role, "name": files.name}


def _send_until_answered(
    home: Home, order: dict[str, Any], environment: dict[str, str]
) -> dict[str, Any]:
    keeper = keeper_files(home)
    complaint = "it does not answer"
    for attempt in range(_ATTEMPTS):
        if keeper.pid() is None:
            complaint = _start_keeper(keeper, environment) or complaint
        if (reply := _send(home, order)) is not None:
            return reply
        time.sleep(0.1 * attempt)
    raise CommandError(f"the keeper did not start: {complaint} (its log is {keeper.log})")


def _start_keeper(keeper: DaemonFiles, environment: dict[str, str]) -> str:
    """Returns its complaint, if it has one."""
    try:
        twistd = subprocess.run(
            twistd_command(keeper, [ON_TERMINAL]),
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CommandError(f"the keeper did not start in {ANSWER_SECONDS} seconds") from None
    return twistd.stderr.strip() if twistd.returncode else ""


def _send(home: Home, order: dict[str, Any]) -> dict[str, Any] | None:
    """None if there is no keeper, or it ended before it replied."""
    with socket.socket(socket.AF_UNIX) as keeper, suppress(FileNotFoundError, ConnectionError):
        keeper.settimeout(ANSWER_SECONDS)
        try:
            with chdir(home.pids):
                keeper.connect(KEEPER_SOCKET)
            keeper.sendall(json.dumps(order).encode() + b"\n")
            with keeper.makefile("rb") as replies:
                line = replies.readline()
        except TimeoutError:
            return {"status": 1, "error": f"it took more than {ANSWER_SECONDS} seconds"}
        reply: dict[str, Any] | None = json.loads(line) if line else None
        return reply
    return None
