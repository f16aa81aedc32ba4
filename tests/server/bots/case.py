"""A server in memory, with bots in its home."""

import json
import shutil
import tempfile
from base64 import b64decode
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from twisted.internet.defer import maybeDeferred
from twisted.internet.protocol import Protocol

from culture.config.machine import MachineConfig, SystemBot
from culture.config.server import ServerConfig
from culture.server.bots.running import handlers
from culture.server.bots.running.pending import GRACE_SECONDS
from culture.server.bots.running.triggers import CHECK_SECONDS
from culture.server.core.origins import Origins
from culture.server.listeners.http import WebSite
from culture.server.store.bots import BotRecords
from culture.testing.network import MemoryNetwork
from culture.testing.wires import Wire
from tests.server.case import ServerCase

TAGS = ("message-tags", "account-tag")
CI = """
    bot: {name: ci, owner: spark-ori, description: Build results}
    trigger: {type: webhook}
    output:
      channels: ["#builds"]
      template: "{body.repo}: {body.status}"
"""
BUILD = {"repo": "api", "status": "failed"}


def on_event(filter, **output):
    return json.dumps({"trigger": {"type": "event", "filter": filter}, "output": output})


def said(client):
    return [(line.params[0], line.params[1]) for line in client.take("PRIVMSG")]


def events(lines):
    return [
        json.loads(b64decode(line.tags["event-data"])) for line in lines if "event" in line.tags
    ]


class Answer(NamedTuple):
    status: int
    body: object


class Caller(Protocol):
    received = b""

    def dataReceived(self, data):
        self.received += data

    @property
    def answer(self):
        head, _, body = self.received.partition(b"\r\n\r\n")
        if head:
            return Answer(int(head.split()[1]), json.loads(body) if b"/json" in head else body)
        return None


class NoThread:
    """A fake clock cannot wait for a thread."""

    def __init__(self, reactor, name):
        pass

    def run(self, job):
        return maybeDeferred(job)

    def close(self):
        pass


class BotCase(ServerCase):
    system_bots = ("events",)

    def serve(self, **settings):
        self.patch(handlers, "HandlerThread", NoThread)
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        machine = MachineConfig(
            server=ServerConfig(name="spark", **settings),
            system_bots=dict.fromkeys(self.system_bots, SystemBot()),
        )
        self.network = MemoryNetwork(self.clock, directory, machine)
        self.addCleanup(self.network.stop)
        self.client = self.network.client
        self.bots = self.network.home.bots
        self.ori = self.client("ori", account=True, caps=TAGS, join="#builds")
        self.ori.take()

    def write_bot(self, name, definition=None, handler=None):
        (self.bots / name).mkdir(parents=True, exist_ok=True)
        for file, text in {"bot.yaml": definition, "handler.py": handler}.items():
            if text is not None:
                (self.bots / name / file).write_text(dedent(text).lstrip("\n"))
        self.settle()

    def settle(self):
        self.network.advance(max(CHECK_SECONDS, GRACE_SECONDS))

    def agent(self, name, join=""):
        if self.network.server.accounts.find(name) is None:
            self.network.add_account(name, agent=True)
        return self.client(name, account=True, caps=TAGS, join=join)

    def record(self, name):
        return BotRecords(self.network.server.database).get(name)

    def is_online(self, nick):
        return self.network.server.network.member_named(nick) is not None

    def call(self, path, body=BUILD, headers=(), address="127.0.0.1", stranger=False):
        server = self.network.server
        site = WebSite(server.reception, Origins(server.config), server.web_root)
        caller = Caller()
        self.network.wires.append(Wire(caller, site.buildProtocol(None), address, stranger))
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Host": "localhost:7680", "Content-Length": len(body), **dict(headers)}
        lines = [f"POST {path} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
        caller.transport.write("\r\n".join([*lines, "Connection: close", "", ""]).encode() + body)
        self.network.pump()
        return caller

    def post(self, *arguments, **keywords):
        return self.call(*arguments, **keywords).answer
