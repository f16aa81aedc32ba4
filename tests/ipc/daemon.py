"""A real control socket in a throwaway folder, with the test playing the agent."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from twisted.internet import reactor
from twisted.internet.defer import Deferred, DeferredQueue
from twisted.trial.unittest import TestCase

from culture.harness.control.socket import ControlSocket
from culture.ipc import ControlError


class DaemonCase(TestCase):
    timeout = 90

    def setUp(self):
        self.root = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, self.root)
        names = ("XDG_RUNTIME_DIR", "HOME", "CULTURE_HOME")
        environment = mock.patch.dict(os.environ, dict.fromkeys(names, str(self.root)))
        environment.start()
        self.addCleanup(environment.stop)
        os.environ["CULTURE_NICK"] = "spark-a"
        self.path = self.root / "culture-spark-a.sock"
        self.calls = []
        self.waits, self.cancellations = DeferredQueue(), DeferredQueue()

    def listen(self):
        service = ControlSocket(reactor, "spark-a", self.handle)
        service.startService()
        self.addCleanup(service.stopService)
        return service

    def handle(self, command, arguments):
        self.calls.append((command, arguments))
        match arguments.get("name", command):
            case "irc_ask":
                answer = Deferred(self.cancellations.put)
                self.waits.put(answer)
                return answer
            case "irc_part":
                raise ControlError("you are not in that channel")
            case "crash":
                raise ZeroDivisionError("a secret")
        given = arguments.get("arguments", arguments)
        return {"text": given.get("text", "done"), "data": given}
