"""A whole Culture in a throwaway home: real daemons and real programs, on the scripted model."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import yaml
from twisted.internet import reactor
from twisted.internet.defer import Deferred, DeferredList
from twisted.internet.endpoints import TCP4ClientEndpoint
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from culture.cli.account.login import read_login
from culture.client import actions
from culture.client.connection import connect
from culture.config.home import Home
from culture.config.server import ServerConfig
from culture.testing.model import Say, ScriptedModel
from culture.testing.programs import scrubbed_environment
from culture.testing.waiting import wait_until
from tests.client.wire import Recorder
from tests.net.ports import free_ports


class Deployment:
    """
    Add agents, then call `up`, and at last `down`.

    `ori` is the client of the server's owner, who is in #general and #alerts.
    """

    def __init__(self, name="spark"):
        self.name = name
        self._cleanups = AsyncExitStack()
        # Not under the checkout, where a program would find our repository and its instructions.
        self.root = Path(tempfile.mkdtemp(prefix="culture-")).resolve()
        self._cleanups.callback(shutil.rmtree, self.root, ignore_errors=True)
        self.home = Home(self.root / "culture")
        self.environment = scrubbed_environment(self.root / "home") | {
            "CULTURE_HOME": str(self.home.root),
            "XDG_RUNTIME_DIR": str(self.root),
            "USER": "ori",
        }
        self.directories, self.models, self._entries = {}, {}, {}
        self.seen = Recorder()

    def add_agent(self, suffix, program, script, directory=None, **keys):
        """
        ``script`` answers the agent. Requests with no tools, for titles or verdicts, get OK.

        Several agents may be given the same ``directory``.
        """
        model = ScriptedModel(reactor, lambda asked: script(asked) if asked.tools else Say("OK"))
        model.start()
        self._cleanups.push_async_callback(model.stop)
        entry = program(model.url, self.root / f"home-{suffix}").agent_entry(suffix, **keys)
        directory = directory or self.root / suffix
        directory.mkdir(exist_ok=True)
        (entries := self._entries.setdefault(directory, [])).append(entry)
        declared = {"agents": entries} if entries[1:] else entry
        (directory / "culture.yaml").write_text(yaml.safe_dump(declared))
        self.directories[suffix], self.models[suffix] = directory, model

    async def up(self, **settings):
        """``settings`` go in server.yaml."""
        port, http_port = free_ports(2)
        server = {"name": self.name, "host": "127.0.0.1", "port": port, "http_port": http_port}
        server |= settings.pop("server", {})
        agents = {suffix: str(directory) for suffix, directory in self.directories.items()}
        self.home.create()
        self.home.config.write_text(
            yaml.safe_dump({"server": server, "agents": agents, "sleep_start": "off", **settings})
        )
        self._cleanups.push_async_callback(self.culture, "down")
        await self.culture("up")
        login = read_login(self.home.login, ServerConfig(name=self.name))
        endpoint = TCP4ClientEndpoint(reactor, "127.0.0.1", port)
        self.ori = await connect(reactor, endpoint, login, self.seen)
        self._cleanups.push_async_callback(self.ori.close)
        for channel in ("#general", "#alerts"):
            await actions.join(self.ori, channel)

    def down(self):
        return Deferred.fromCoroutine(self._cleanups.aclose())

    async def culture(self, *words, directory=None):
        """What a command prints. It must succeed."""
        done = await deferToThread(
            subprocess.run,
            [sys.executable, "-m", "culture", *words],
            env=self.environment,
            cwd=directory or self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, f"{done.stdout}{done.stderr}{self.logs()}"
        return done.stdout

    async def status(self, suffix):
        everyone = json.loads(await self.culture("status", "--json"))["agents"]
        return next(each for each in everyone if each["nick"] == f"{self.name}-{suffix}")

    async def hear(self, suffix, words):
        """The first message from that agent with these words in it."""

        def find():
            said = (chat for chat in self.seen.chats if chat.sender == f"{self.name}-{suffix}")
            return next((chat for chat in said if words in chat.text), None)

        try:
            return await wait_until(reactor, find, f"{suffix} to say {words!r}", timeout=150)
        except AssertionError as error:
            raise AssertionError(f"{error}; heard {self.seen.chats}\n{self.logs()}") from None

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.home.logs.glob("*.log")))


async def together(*jobs):
    """Run all to their ends, so that none outlives the test, and raise the first failure."""
    started = map(Deferred.fromCoroutine, jobs)
    for succeeded, result in await DeferredList(started, consumeErrors=True):
        if not succeeded:
            result.raiseException()


async def link_up(first, second):
    """Start both, and link them as one person's machines."""
    tls = {"host": "127.0.0.1", "port": free_ports(1)[0], "http_port": "off"}
    await together(first.up(server={"tls": tls}), second.up())
    invitation = await first.culture("link", "invite", second.name, "--own", "--host", "127.0.0.1")
    await second.culture("link", "join", invitation.strip())
    for _ in range(60):
        [peer] = json.loads(await second.culture("link", "list", "--json"))["peers"]
        if peer["state"] == "up":
            return
    raise AssertionError(peer)


class DeploymentCase(TestCase):
    timeout = 400

    def setUp(self):
        self.spark = Deployment()
        self.addCleanup(self.spark.down)

    def tearDown(self):
        self.assertNotIn("Traceback", self.spark.logs())
