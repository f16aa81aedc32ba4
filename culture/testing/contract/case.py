"""What every test of a backend starts with: a model, a host, and folders to throw away."""

import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import psutil
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from zope.interface.verify import verifyObject

from culture.contracts.discovery import find_backend
from culture.contracts.events import Exited, Outcome, TurnEnd
from culture.contracts.interfaces import IRunner
from culture.contracts.settings import RunnerSettings, Tool
from culture.harness.control.socket import ControlSocket
from culture.ipc import ControlError
from culture.ipc.paths import socket_path
from culture.net.interfaces import IReactor
from culture.testing.contract.host import RecordingHost
from culture.testing.model import ModelRequest, Reply, Say, Script, ScriptedModel, steps
from culture.testing.programs import Program
from culture.testing.waiting import wait_until

if TYPE_CHECKING:
    from twisted.trial.unittest import TestCase as _Base
else:
    _Base = object

T = TypeVar("T")

SUMMARY = "A scripted summary."
TOOL = Tool(
    "irc_send",
    "Send a message.",
    {
        "type": "object",
        "properties": {"target": {"type": "string"}, "text": {"type": "string"}},
        "required": ["target", "text"],
    },
)


class RunnerCase(_Base):
    """A mixin, for tests of your own as well as for the contract's."""

    program: Program  # As a staticmethod.
    timeout: float = 400
    # As people have it. Some programs read instructions from every folder above the project.
    project_under_home = False

    def setUp(self) -> None:
        from twisted.internet import reactor

        self.reactor = cast(IReactor, reactor)
        # Not under the checkout, where a program would find our repository and its instructions.
        self.root = Path(tempfile.mkdtemp(prefix="culture-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.root, ignore_errors=True)
        self.model = ScriptedModel(self.reactor, steps(Say(SUMMARY)))
        self.model.start()
        self.addCleanup(lambda: Deferred.fromCoroutine(self.model.stop()))
        self.home = self.root / "home"
        self.setup = self.program(self.model.url, self.home)
        self.backend = find_backend(self.setup.backend)
        self.host = RecordingHost()
        self.addCleanup(lambda: self.assertEqual(self.host.calls_from_other_threads, 0))
        self.directory = (self.home if self.project_under_home else self.root) / "project"
        self.directory.mkdir(parents=True)
        (self.root / "state").mkdir()
        self.settings = RunnerSettings(
            directory=self.directory,
            state_directory=self.root / "state",
            environment={**self.setup.environment, "CULTURE_TEST_ROOT": str(self.root)},
            model=self.setup.model,
            options=self.setup.options,
        )

    def create(self, **changes: Any) -> IRunner:
        runner = self.backend.create_runner(
            self.reactor, replace(self.settings, **changes), self.host
        )
        verifyObject(IRunner, runner)
        self.addCleanup(runner.stop)
        return runner

    async def start(self, **changes: Any) -> None:
        """Start `runner`, with these changes to `settings`."""
        self.runner = self.create(**changes)
        await self.runner.start()

    async def start_with_tool(self, **changes: Any) -> None:
        """Offer `TOOL` both directly and through ``culture mcp``, as the harness does."""

        async def serve(command: str, call: dict[str, Any]) -> dict[str, object]:
            reply = await self.host.call_tool(call["name"], call["arguments"])
            if reply.failed:
                raise ControlError(reply.text)
            return {"text": reply.text}

        nick = f"test-{secrets.token_hex(6)}"
        control = ControlSocket(self.reactor, nick, serve)
        control.startService()
        self.addCleanup(control.stopService)
        address = {"CULTURE_NICK": nick, "XDG_RUNTIME_DIR": os.path.dirname(socket_path(nick))}
        changes["environment"] = {
            **changes.get("environment", self.settings.environment),
            **address,
        }
        server = (sys.executable, "-m", "culture", "mcp")
        await self.start(tools=(TOOL,), tool_server=server, **changes)

    def play(self, script: Script) -> None:
        """Answer the agent from ``script``, and the program's requests for titles with text."""
        self.model.script = lambda request: script(request) if request.tools else Say(SUMMARY)

    def begin(self, text: str, *replies: Reply) -> Deferred[TurnEnd]:
        """Start a turn, forgetting all that was recorded before."""
        self.host.forget()
        self.model.requests.clear()
        if replies:
            self.play(steps(*replies))
        return self.runner.prompt(text)

    async def complete(self, text: str, *replies: Reply) -> ModelRequest:
        """Run a turn that must end with its last reply; return the model's last request."""
        *_, answer = replies = replies or (Say("An answer to " + text),)
        assert isinstance(answer, Say)
        self.assertEqual(await self.begin(text, *replies), TurnEnd(Outcome.COMPLETED, answer.text))
        return self.agent_requests()[-1]

    async def cancel(self, turn: Deferred[TurnEnd]) -> None:
        """Cancel a turn, which must end soon and leave the program running."""
        await self.promptly(self.runner.cancel(), "cancel to finish")
        end = await self.promptly(turn, "the turn to end")
        self.assertEqual(end.outcome, Outcome.CANCELLED)
        self.assertEqual(self.host.reported(Exited), [])

    def agent_requests(self) -> list[ModelRequest]:
        return [request for request in self.model.requests if request.tools]

    def write(self, name: str, text: str = "") -> None:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def write_users(self, name: str, text: str) -> None:
        """Like `write`, but under the user's HOME."""
        self.write(str(self.home / name), text)

    def exists(self, name: str) -> bool:
        return (self.directory / name).exists()

    def processes(self, name: str | None = None) -> list[psutil.Process]:
        """The live processes that this test started, however indirectly."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if self._is_ours(process) and name in (None, process.name()):
                    found.append(process)
        return found

    def _is_ours(self, process: psutil.Process) -> bool:
        environment: Mapping[str, str] = process.environ()
        is_marked = environment.get("CULTURE_TEST_ROOT") == str(self.root)
        return process.pid != os.getpid() and (is_marked or process.cwd() == str(self.directory))

    async def until(self, condition: Callable[[], T | None], what: str, timeout: float = 90) -> T:
        return await wait_until(self.reactor, condition, what, timeout)

    def pause(self, seconds: float) -> Deferred[None]:
        """Give a program the time to do what it must not."""
        return deferLater(self.reactor, seconds)

    async def promptly(self, result: Deferred[T], what: str, timeout: float = 30) -> T:
        await self.until(lambda: result.called and not result.paused, what, timeout)
        return await result
