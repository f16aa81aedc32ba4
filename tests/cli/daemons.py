"""Running real daemons in a throwaway home."""

import json
import sys

import yaml

from culture.cli.daemons import processes
from tests.backends import fake_acp_agent
from tests.cli.commands import CommandCase
from tests.net.ports import free_ports


class ProcessCase(CommandCase):
    timeout = 300

    def setUp(self):
        super().setUp()
        self.port, self.http_port = free_ports(2)
        self.ports = ("--port", self.port, "--http-port", self.http_port)
        self.addCleanup(self.culture, "down", "--now")

    def configure(self, agents="", **keys):
        server = {"name": "spark", "port": self.port, "http_port": self.http_port, **keys}
        text = f"server: {json.dumps(server)}\nsleep_start: off\nagents: {{{agents}}}\n"
        self.write(self.home / "server.yaml", text)

    def declare_echo(self, **keys):
        """The agent a, on a cheap backend."""
        command = [sys.executable, "-S", fake_acp_agent.__file__]
        entry = {"suffix": "a", "backend": "acp", "acp_command": command, **keys}
        self.write(self.project / "culture.yaml", yaml.safe_dump(entry))

    def wait_for(self, condition):
        self.assertTrue(any(condition() for _ in processes.polling(120)))

    def run_culture(self, *words, status=0):
        """In a process of its own, for a command that runs the reactor."""
        process = self.spawn(*words)
        output = process.communicate(timeout=240)[0]
        self.assertEqual(process.returncode, status, output)
        return output
