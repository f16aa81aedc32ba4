"""Whether a server is up."""

import socket
from typing import Any

from culture.cli.daemons.keeper import keeper_facts
from culture.cli.server.ports import reachable
from culture.services.pidfile import DaemonFiles


def server_status(files: DaemonFiles, timeout: float = 5) -> dict[str, Any]:
    pid = files.pid()
    facts = files.facts()
    if facts is None:
        state = "stopped" if pid is None else "starting"
    else:
        answers = _answers(reachable(facts["host"]), facts["port"], timeout)
        state = "running" if answers else "unresponsive"
    status = {"name": files.name, "state": state, "pid": pid, **(facts or {})}
    return status | keeper_facts(files) | {"log": str(files.log)}


def _answers(host: str, port: int, timeout: float) -> bool:
    try:
        with socket.create_connection((host, port), timeout=timeout) as connection:
            connection.sendall(b"PING status\r\nQUIT\r\n")
            return bool(connection.recv(512))
    except OSError:
        return False


def describe(status: dict[str, Any]) -> str:
    if status["state"] == "stopped":
        crashed = ": it has crashed" if status.get("crashed") else ""
        return f"The server {status['name']} is not running{crashed}."
    address = f" on {status['host']}:{status['port']}" if "port" in status else ""
    return f"The server {status['name']} is {status['state']}{address} (pid {status['pid']})."
