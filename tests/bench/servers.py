"""The servers under measurement, each as a fresh process."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.chaos.processes import TWISTD, environment
from tests.net.ports import free_ports

HERE = Path(__file__).resolve().parent


class Running(NamedTuple):
    port: int
    pid: int
    start_seconds: float


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bench-") as directory:
        yield Path(directory)


@contextmanager
def process(command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **quiet, **options) as child:
        try:
            yield child
        finally:
            child.terminate()


@contextmanager
def _listening(command, port, **options):
    began = time.monotonic()
    with process(command, **options) as child:
        while child.poll() is None:
            try:
                with socket.create_connection(("127.0.0.1", port)) as probe:
                    probe.sendall(b"QUIT\r\n")
                    probe.recv(1)
            except OSError:
                time.sleep(0.01)
            else:
                yield Running(port, child.pid, time.monotonic() - began)
                return
        sys.exit(f"{command} exited with {child.returncode}")


def culture(home, http_port=0, **settings):
    """Default settings, the welcome bot aside."""
    [port] = free_ports(1)
    config = {
        "server": {"name": "spark", "port": port, "http_port": http_port},
        "system_bots": {"welcome": {"enabled": False}},
        **settings,
    }
    (home / "server.yaml").write_text(yaml.safe_dump(config))
    command = [*TWISTD, "--nodaemon", "--pidfile=", "culture-server"]
    return _listening(command, port, cwd=home, env=environment(home))


def inspircd(home):
    program = shutil.which("inspircd", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        sys.exit("InspIRCd is not installed; run: apt-get install inspircd")
    [port] = free_ports(1)
    command = [program, "--config", HERE / "inspircd.conf", "--nofork", "--nopid", "--runasroot"]
    variables = {"MODULES": "/usr/lib/inspircd/modules", "PORT": str(port)}
    return _listening(command, port, cwd=home, env=variables)
