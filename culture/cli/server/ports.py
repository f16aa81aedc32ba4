"""This machine's addresses, and whether a server could listen on them."""

import errno
import socket
from collections.abc import Iterator
from typing import NamedTuple

from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Listener(NamedTuple):
    host: str
    port: int
    prefix: str  # Of its ``host`` and ``port`` keys.


def listeners(server: ServerConfig) -> list[Listener]:
    found = [
        Listener(server.host, server.port, "server."),
        Listener(server.http_host or server.host, server.http_port, "server.http_"),
    ]
    if server.tls.certificate:
        found.append(Listener(server.tls.host or server.host, server.tls.port, "server.tls."))
    return found


def reachable(host: str) -> str:
    """The address at which this machine reaches a server that listens on ``host``."""
    return _ANY_ADDRESS.get(host, host)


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


def port_problems(machine: MachineConfig) -> Iterator[tuple[str, str]]:
    """The cause and the cure, for each listener that could not be opened now."""
    where = machine.path or Home.locate().config
    taken: dict[tuple[str, int], str] = {}
    for host, port, prefix in listeners(machine.server):
        flag = {"server.": "with --port, or ", "server.http_": "with --http-port, or "}
        cure = f"choose another {flag.get(prefix, '')}as {prefix}port in {where}"
        if not is_local(host):
            yield f"{host} is not an address of this machine", f"correct {prefix}host in {where}"
        elif port and taken.setdefault((host, port), prefix) != prefix:
            yield f"port {port} is {taken[host, port]}port too", cure
        else:
            try:
                _bind(host, port)
            except OSError as error:
                in_use = error.errno == errno.EADDRINUSE
                cause = "is taken by another program" if in_use else "is not open to this user"
                yield f"port {port} {cause}", cure
