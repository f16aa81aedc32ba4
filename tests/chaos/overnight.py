"""One server and five agents, asked for work while everything around them is killed and cut."""

import asyncio
import json
import random
import sys
import time
from collections import Counter

import yaml

from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.checker import Asked, check, endings
from tests.chaos.person import Person
from tests.chaos.processes import CHECKOUT, TWISTD, Process
from tests.chaos.proxy import Proxy
from tests.net.ports import free_ports

AGENTS = "abcde"
PEOPLE = ("spark-ori", "spark-kim")
CHANNELS = ("#general", "#ops")
TURN_SECONDS = 0.3
SECONDS_PER_FAULT = 1.5
# With no new outcome for this long after the last fault, no more will come.
PATIENCE_SECONDS = 90


def declare_agent(home, suffix, channels):
    """An agent on the fake ACP program, which logs its prompts. Returns its directory."""
    directory = home / "projects" / suffix
    directory.mkdir(parents=True)
    declaration = {
        "suffix": suffix,
        "backend": "acp",
        "acp_command": [sys.executable, "-S", str(CHECKOUT / "tests/backends/fake_acp_agent.py")],
        "channels": list(channels),
        "env": {"FAKE_ACP_LOG": str(home / "model.log"), "FAKE_ACP_DELAY": str(TURN_SECONDS)},
    }
    (directory / "culture.yaml").write_text(yaml.safe_dump(declaration))
    return directory


def agent_machine(name, port, agents):
    return {
        "server": {"name": name, "host": "127.0.0.1", "port": port},
        "supervisor": {"enabled": False},
        "sleep_start": "off",
        "poll_interval": 0,
        "agents": {suffix: str(directory) for suffix, directory in agents.items()},
    }


def logged_prompts(home):
    log = home / "model.log"
    lines = log.read_text().splitlines() if log.exists() else []
    return [json.loads(line)["prompt"] for line in lines]


class Night:
    def __init__(self, home, seed, sabotage=None, patience=PATIENCE_SECONDS):
        self._home = home
        self._seed = seed
        self._patience = patience
        breaker = (sys.executable, "-m", "tests.chaos.sabotage", sabotage)
        self._launcher = breaker if sabotage else TWISTD
        self._daemons, self._proxies, self._people = {}, {}, []
        self.faults = Counter()

    async def run(self, requests, faults):
        await self._start()
        try:
            await asyncio.wait_for(self._assembled(), 180)
            gap = faults * SECONDS_PER_FAULT / requests
            asked, _ = await asyncio.gather(self._ask(requests, gap), self._strike(faults))
            stored = await self._settle(asked)
        finally:
            await self._stop()
        live = [msgid for heard in self._heard for msgid in heard]
        return check(asked, stored, live, logged_prompts(self._home))

    async def _start(self):
        home, [port] = self._home, free_ports(1)
        with open_accounts(home / "data", ServerConfig(name="spark")) as accounts:
            for nick in PEOPLE:
                add_account(accounts, nick, owner=True)
        flags = ("--name=spark", "--host=127.0.0.1", f"--port={port}", "--http-port=0")
        self._server = Process.twistd(home, "server", "culture-server", *flags)
        for suffix in AGENTS:
            self._proxies[suffix] = proxy = await Proxy(port).start()
            agents = {suffix: declare_agent(home, suffix, CHANNELS)}
            config = home / f"{suffix}.yaml"
            config.write_text(yaml.safe_dump(agent_machine("spark", proxy.port, agents)))
            arguments = ("culture-agent", f"--config={config}", f"spark-{suffix}")
            self._daemons[suffix] = Process.twistd(
                home, suffix, *arguments, launcher=self._launcher
            )
        self._people = [Person(nick, port, CHANNELS) for nick in PEOPLE]

    async def _stop(self):
        for each in (*self._people, *self._daemons.values(), self._server):
            await each.stop()
        for proxy in self._proxies.values():
            proxy.stop()

    async def _assembled(self):
        """A new agent starts from now, so the night begins once all are in their channels."""
        for channel in CHANNELS:
            while True:
                names = await self._people[0].ask(f"NAMES {channel}")
                present = " ".join(line.params[-1] for line in names).replace("@", "").split()
                if {f"spark-{suffix}" for suffix in AGENTS} <= set(present):
                    break
                await asyncio.sleep(0.2)

    async def _ask(self, count, gap):
        chance = random.Random(f"requests {self._seed}")
        asked = []
        for number in range(count):
            person, agent = chance.choice(self._people), f"spark-{chance.choice(AGENTS)}"
            channel, token = chance.choice((*CHANNELS, None)), f"job-{number}"
            text = f"@{agent} do {token}" if channel else f"do {token}"
            echo = await person.say(channel or agent, text, token)
            asked.append(Asked(token, echo.tags["msgid"], person.nick, agent, channel))
            await asyncio.sleep(chance.expovariate(1 / gap))
        return asked

    async def _strike(self, count):
        """Only a fault that found something to break is counted."""
        chance = random.Random(f"faults {self._seed}")
        kinds = [self._kill_daemon, self._kill_backend, self._cut, self._swallow] * 2
        kinds.append(self._kill_server)
        while self.faults.total() < count:
            for fault in chance.sample(kinds, len(kinds)):
                await asyncio.sleep(chance.uniform(0.5, 1.5) * SECONDS_PER_FAULT)
                if self.faults.total() < count and (name := await fault(chance.choice(AGENTS))):
                    self.faults[name] += 1

    async def _kill_server(self, suffix):
        return self._server.kill() and "server killed"

    async def _kill_daemon(self, suffix):
        return self._daemons[suffix].kill() and "daemon killed"

    async def _kill_backend(self, suffix):
        return self._daemons[suffix].kill_children() and "backend killed"

    async def _cut(self, suffix):
        connected = self._proxies[suffix].connected
        self._proxies[suffix].cut()
        return connected and "connection reset"

    async def _swallow(self, suffix):
        """What goes one way is lost for a while, so that a reply or its echo may be."""
        proxy, upstream = self._proxies[suffix], self.faults.total() % 2
        connected = proxy.connected
        proxy.swallow(upstream=upstream, downstream=not upstream)
        asyncio.get_running_loop().call_later(3, proxy.cut)
        return connected and "packets lost, then reset"

    async def _settle(self, asked):
        """Wait for the outcomes. Returns all of history."""
        # Three crashes in five minutes pause a backend for five more, unless an owner says so.
        for suffix in AGENTS:
            await self._people[0].say(f"spark-{suffix}", "!reset", f"reset-{suffix}")
        histories = [[] for _ in self._people]
        waiting, deadline, quiet_rounds = None, 0, 0
        while quiet_rounds < 4 and (waiting is None or time.monotonic() < deadline):
            await asyncio.sleep(1)
            self._heard = [set(person.heard) for person in self._people]
            histories = [await p.history(h) for p, h in zip(self._people, histories, strict=True)]
            stored = [line for history in histories for line in history]
            ended = endings(stored)
            if (left := sum(each.msgid not in ended for each in asked)) != waiting:
                waiting, deadline = left, time.monotonic() + self._patience
            quiet_rounds += not left  # A doubled reply would come late.
        return stored
