"""One server and its agents, asked for work while everything around them is killed and cut."""

import asyncio
import json
import random
import sys
import time
from string import ascii_lowercase

import yaml

from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.checker import Asked, check, check_table
from tests.chaos.faults import MIX, WAIT_SECONDS, Faults, eventually, schedule
from tests.chaos.installation import Agent, Daemon, Installation
from tests.chaos.person import Person
from tests.chaos.processes import CHECKOUT
from tests.chaos.proxy import Proxy
from tests.net.ports import free_ports

AGENTS = 10
PEOPLE = ("spark-ori", "spark-kim", "spark-ada", "spark-lev")
CHANNELS = ("#general", "#ops")
# An ACP session is quiet for 0.7 seconds between turns, and each person's DMs have their own. With
# three requests in five a DM, an agent keeps up with this pace though it is often down.
PLACES = (*CHANNELS, None, None, None)
SECONDS_PER_REQUEST = 0.7  # For each agent.
TURN_SECONDS = 0.15
# With no new outcome for this long after the last fault, no more will come.
PATIENCE_SECONDS = 90


def declare_agent(home, suffix, channels, turn_seconds=0.3, **settings):
    """An agent on the fake ACP program, which logs its prompts. Returns its directory."""
    directory = home / "projects" / suffix
    directory.mkdir(parents=True)
    declaration = {
        "suffix": suffix,
        "backend": "acp",
        "acp_command": [sys.executable, "-S", str(CHECKOUT / "tests/backends/fake_acp_agent.py")],
        "channels": list(channels),
        "env": {"FAKE_ACP_LOG": str(home / "model.log"), "FAKE_ACP_DELAY": str(turn_seconds)},
    }
    (directory / "culture.yaml").write_text(yaml.safe_dump(declaration | settings))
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
    """``culture up`` starts everything, and its keeper alone restarts what is killed."""

    def __init__(
        self, home, seed, sabotage=None, patience=PATIENCE_SECONDS, agents=AGENTS, mix=MIX
    ):
        self.faults = None
        self._home = home
        self._seed = seed
        self._patience = patience
        self._suffixes = ascii_lowercase[:agents]
        self._mix = mix
        self._installation = Installation(home, sabotage)
        self._server = Daemon(self._installation, "server", "spark")
        self._agents, self._people = [], []

    async def run(self, requests, faults):
        try:
            await self._start()
            asked = await self._ask_and_strike(requests, faults)
            await self.faults.wait_out()
            return await self._settle(asked)
        finally:
            await self._stop()

    async def _start(self):
        home, [port] = self._home, free_ports(1)
        with open_accounts(home / "data", ServerConfig(name="spark")) as accounts:
            for nick in PEOPLE:
                add_account(accounts, nick, owner=True)
        for suffix in self._suffixes:
            # The first config is also the server's, so its agent can have no proxy.
            proxy = await Proxy(port).start() if self._agents else None
            directory = declare_agent(
                home, suffix, CHANNELS, TURN_SECONDS, max_programs=len(PEOPLE) + 1
            )
            machine = agent_machine("spark", proxy.port if proxy else port, {suffix: directory})
            machine["server"]["http_port"] = 0
            config = home / f"{suffix if proxy else 'server'}.yaml"
            config.write_text(yaml.safe_dump(machine))
            self._agents.append(Agent(self._installation, f"spark-{suffix}", config, proxy))
        # Each returns once its agent is in its channels. A new agent would miss what came before.
        await self._up(self._agents[0])
        await asyncio.gather(*map(self._up, self._agents[1:]))
        self._people = [Person(nick, port, CHANNELS) for nick in PEOPLE]
        chance = random.Random(f"victims {self._seed}")
        self.faults = Faults(self._server, self._agents, self._people[0], port, chance)

    async def _up(self, agent):
        if not await self._installation.culture("up", f"--config={agent.config}"):
            raise RuntimeError((self._home / "commands.out").read_text())

    async def _stop(self):
        for each in filter(None, (self.faults, *self._people)):
            await each.stop()
        await self._installation.culture("down", "--now")
        for agent in self._agents:
            if agent.proxy:
                agent.proxy.stop()

    async def _ask_and_strike(self, requests, faults):
        """The faults are spread evenly among the requests, however slow the machine is."""
        chance = random.Random(f"requests {self._seed}")
        kinds = schedule(self._mix, random.Random(f"faults {self._seed}"))
        asked = []
        for number in range(requests):
            person, agent = chance.choice(self._people), chance.choice(self._agents)
            channel, token = chance.choice(PLACES), f"job-{number}"
            text = f"@{agent.name} do {token}" if channel else f"do {token}"
            saying = person.say(channel or agent.name, text, token)
            echo = await asyncio.wait_for(saying, WAIT_SECONDS)
            asked.append(Asked(token, echo.tags["msgid"], person.nick, agent.name, channel))
            await asyncio.sleep(chance.expovariate(len(self._agents) / SECONDS_PER_REQUEST))
            while self.faults.counts.total() < faults * len(asked) // requests:
                # The agent that was just asked is the likeliest to be in the middle of something.
                await self.faults.strike(next(kinds), agent)
        return asked

    async def _settle(self, asked):
        """The verdict, once it has been clean for a while or has stopped getting better."""
        daemons = (self._server, *self._agents)
        await eventually(lambda: all(each.pid for each in daemons))
        histories = [[] for _ in self._people]
        least, deadline, clean_rounds = float("inf"), float("inf"), 0
        while clean_rounds < 4 and time.monotonic() < deadline:  # A doubled reply would come late.
            await asyncio.sleep(1)
            async with asyncio.timeout(WAIT_SECONDS):
                verdict = await self._judge(asked, histories)
            if (left := sum(map(len, verdict.faults.values()))) < least:
                least, deadline = left, time.monotonic() + self._patience
            clean_rounds = 0 if left else clean_rounds + 1
        verdict.faults.update(self.faults.problems)
        if dead := [each.name for each in daemons if not each.pid]:
            verdict.faults["not restarted"] = dead
        return verdict

    async def _judge(self, asked, histories):
        live = [msgid for person in self._people for msgid in person.heard]
        rows = []
        for person, history in zip(self._people, histories, strict=True):
            history[:] = await person.history(history)
            rows += await person.rows("REQUESTS", "polls=yes")
        stored = [line for history in histories for line in history]
        verdict = check(asked, stored, live, logged_prompts(self._home))
        verdict.faults.update(check_table(asked, stored, rows))
        return verdict
