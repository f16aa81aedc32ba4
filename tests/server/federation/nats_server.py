"""Debian's nats-server, on loopback."""

import socket
import subprocess
import time

from culture.testing.requirements import require_extra, require_program
from tests.net.ports import free_ports


class NatsServer:
    def __init__(self, directory, settings=""):
        require_extra("nats")
        self._program = require_program("nats-server")
        self._directory = directory
        [self.port] = free_ports(1)
        directory.mkdir(parents=True)
        (directory / "nats.conf").write_text(
            f'listen: "127.0.0.1:{self.port}"\njetstream {{ store_dir: "{directory}" }}\n{settings}'
        )
        self.start()

    def start(self):
        with (self._directory / "nats.log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._program, "-c", self._directory / "nats.conf"], env={}, stderr=log
            )
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        self.stop()
        raise AssertionError((self._directory / "nats.log").read_text())

    def stop(self):
        self._process.kill()
        self._process.wait()
