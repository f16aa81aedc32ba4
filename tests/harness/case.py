"""Real agents and people on the real server, in memory and in fake time."""

import json
import os
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from secrets import token_hex
from types import MappingProxyType

from twisted.application.service import Service
from twisted.internet.defer import Deferred, maybeDeferred

from culture.client import actions
from culture.client.connection import Connection
from culture.client.registration import Login
from culture.config.agent import AgentConfig
from culture.config.daemon import Supervisor
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.config.server import ServerConfig
from culture.harness.agent import Agent
from culture.harness.sessions.settings import ProgramSettings
from culture.harness.store.store import LEDGER_FILE
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.message import Message
from culture.services.credentials import agent_password
from culture.testing.clock import SettableClock
from culture.testing.lines import PASSWORD
from culture.testing.network import MemoryNetwork
from tests.client.wire import Recorder
from tests.config.files import FilesCase
from tests.harness.backend import FakeBackend

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp()
HOUR = 3600
# Long enough for a paste to be over, so that the next line is a request of its own.
PAUSE = 3
FROM_ORI = "[Culture] spark-ori is one of your owners.\n\n"
FROM_EVE = "[Culture] spark-eve is not one of your owners.\n\n"


class Person(Recorder):
    def __init__(self, case, name, account, owner=False, stranger=False):
        super().__init__()
        self.case, self.nick = case, f"spark-{name}"
        if account and not case.network.server.accounts.find(name):
            case.network.add_account(name, owner=owner)
        login = Login(self.nick, PASSWORD if account else None)
        endpoint = case.network.endpoint(stranger=stranger)
        self.connection = Connection(case.clock, endpoint, login, self)
        self.connection.startService()
        case.network.pump()
        self.join("#general")

    @property
    def client(self):
        return self.connection.client

    def join(self, channel):
        self.case.result(actions.join(self.client, channel))

    def say(self, text, target="#general", wait=PAUSE, **options):
        said = self.case.result(self.client.say(target, text, **options))
        self.case.network.advance(wait)
        return said

    def send(self, command, *params):
        return self.case.result(self.client.request(Message(command, params)))

    def leave(self):
        self.connection.stopService()
        self.case.network.pump()

    def dm(self, text, **options):
        return self.say(text, "spark-a", **options)

    def command(self, text, target="spark-a"):
        """What the daemon says back, with no time passing."""
        said = self.say(text, target, wait=0)
        return "\n".join(chat.text for chat in self.chats if chat.tags.get(REPLY) == said.msgid)

    def stored(self, target="#general"):
        """What others have said there, by the server's history."""
        self.case.network.pump()
        chats = self.case.result(self.client.history("LATEST", target, "*", "500"))
        return [chat for chat in chats if chat.sender != self.nick]

    def answers(self, target="#general"):
        return [chat.text for chat in self.stored(target) if not chat.notice]

    def notices(self, target="#general"):
        return [chat.text for chat in self.stored(target) if chat.notice]

    def states(self, request):
        """The states in which the messages about ``request`` say it is."""
        place = request.target
        about = [chat for chat in self.stored(place) if chat.tags.get(REPLY) == request.msgid]
        return [chat.tags.get(STATE) for chat in about]


class RunningAgent:
    def __init__(self, case, suffix, script, machine, keys):
        self.case = case
        keys = {"stop_grace_seconds": 0, "directory": case.project / suffix} | keys
        self.config = AgentConfig(suffix, f"spark-{suffix}", backend="fake", **keys)
        self.machine = machine
        self.instance, self.stood_down = token_hex(4), []
        self.backend, self.judge = FakeBackend(script), FakeBackend(lambda question: "OK")
        self.judge.name = "judge"
        self.prompts = self.backend.prompts
        self.home = Home(case.home)
        self.state = self.home.agent_state(self.config.nick)

    @property
    def runner(self):
        """The one that is in a turn, or else the latest."""
        runners = self.backend.runners
        return next((each for each in runners if each.turn), runners[-1])

    @property
    def running(self):
        return [each for each in self.backend.runners if each.running]

    def context(self):
        """All that the session of the running turn has been told."""
        return "\n".join(self.backend.heard[self.runner.session])

    def start(self):
        self.instance = token_hex(4)
        self.service = self.build()
        self.service.startService()
        self.case.network.pump()

    def build(self):
        case, config = self.case, self.config
        backends = {"fake": self.backend, "judge": self.judge}
        settings = ProgramSettings.plan(
            config, self.machine.supervisor, self.state, case.environment, backends.get
        )
        login = Login(config.nick, agent_password(Home(case.home), config), instance=self.instance)

        def connect(observer):
            self.connection = Connection(case.clock, case.network.endpoint(), login, observer)
            return self.connection

        def listen(handler):
            self.handler = handler
            return Service()

        return Agent(
            case.clock,
            self.home,
            self.machine,
            config,
            settings,
            connection=connect,
            control=listen,
            stand_down=self.stood_down.append,
            in_thread=lambda work: case.in_thread(work),
            from_thread=case.from_thread,
        )

    def stop(self):
        self.case.wait_for_stop(self.service.stopService())

    def kill(self):
        """As SIGKILL does: the agent sends nothing more, and its ledger stays as it is now."""
        with closing(sqlite3.connect(":memory:")) as snapshot:
            with closing(sqlite3.connect(self.state / LEDGER_FILE)) as ledger:
                ledger.backup(snapshot)
            self.connection.client.abort("killed")
            self.connection.stopService()
            self.stop()
            with closing(sqlite3.connect(self.state / LEDGER_FILE)) as ledger:
                snapshot.backup(ledger)

    def finish(self, end):
        self.runner.end(end)
        self.case.network.pump()

    def control(self, command, arguments=None, timeout=None):
        """As `culture.ipc.client.call` does, but for the socket."""
        calling = maybeDeferred(self.handler, command, arguments or {})
        self.case.network.pump()
        outcome = []
        calling.addCallbacks(lambda result: outcome.append(json.dumps(result)), outcome.append)
        if not isinstance(outcome[0], str):
            outcome[0].raiseException()
        return json.loads(outcome[0])

    def status(self):
        return self.control("status")

    def call(self, tool, **arguments):
        calling = self.runner.host.call_tool(tool, arguments)
        self.case.network.pump()
        return calling

    def use(self, tool, failed=False, **arguments):
        reply = self.case.successResultOf(self.call(tool, **arguments))
        self.case.assertEqual(reply.failed, failed, reply.text)
        return reply.text


def echo(prompt):
    return "re " + prompt.rpartition("> ")[2].replace("@", "")


class AgentCase(FilesCase):
    """The server is spark. Ori is an owner; Eve is a guest, from the server's own OS user."""

    server = ServerConfig(name="spark")
    environment = MappingProxyType({})

    def setUp(self):
        self.addCleanup(time.tzset)
        super().setUp()
        os.environ["TZ"] = "UTC"
        time.tzset()
        self.network = self.make_network()
        self.addCleanup(self.network.stop)
        self.advance = self.network.advance
        self.ori = Person(self, "ori", account=True, owner=True)
        self.eve = Person(self, "eve", account=False)
        self.ori.join("#alerts")

    def in_thread(self, work):
        return maybeDeferred(work)

    def from_thread(self, call):
        return call()

    def wait_for_stop(self, stopped):
        self.network.advance(5)
        self.successResultOf(stopped)

    def make_network(self):
        self.clock = SettableClock()
        self.clock.advance(NOON)
        return MemoryNetwork(self.clock, self.root, config=self.server, home=Home(self.home))

    def start_agent(self, script=lambda prompt: None, suffix="a", machine=None, **keys):
        """It never sleeps or polls, and has no supervisor, unless ``machine`` says so."""
        quiet = {"sleep_start": None, "poll_interval": 0, "supervisor": Supervisor(enabled=False)}
        config = MachineConfig(self.server, **quiet | (machine or {}))
        agent = RunningAgent(self, suffix, script, config, keys)
        agent.start()
        self.addCleanup(agent.stop)
        return agent

    def skip_to(self, moment):
        """Get there without hours of keepalives: each side of a jump has one."""
        while (left := moment - self.clock.seconds()) > 0:
            self.clock.rightNow += max(0, min(left, HOUR) - 1)
            self.advance(min(left, 1))

    def result(self, waiting):
        waiting = waiting if isinstance(waiting, Deferred) else Deferred.fromCoroutine(waiting)
        self.network.pump()
        return self.successResultOf(waiting)

    def alerts(self, event):
        return [text for text in self.ori.notices("#alerts") if text.startswith(f"[{event}]")]

    def assertOne(self, texts, *words):
        self.assertEqual(len(texts), 1, texts)
        for word in words:
            self.assertIn(word, texts[0])


class PrivateCase(AgentCase):
    """Bob has an account and is no owner. Ori and the agent are in #vault, which is +is."""

    def setUp(self):
        super().setUp()
        self.bob = Person(self, "bob", account=True)

    def start_in_vault(self, script=lambda prompt: None, **keys):
        self.ori.join("#vault")
        agent = self.start_agent(script, channels=("#general", "#vault"), **keys)
        self.ori.send("MODE", "#vault", "+is")
        return agent

    def told(self, agent, say, *arguments):
        """What the session that takes this request has heard, the request included."""
        say(*arguments)
        context = agent.context()
        agent.finish("ok")
        return context
