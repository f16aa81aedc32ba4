"""Three linked servers, each with a person and an agent, under kills, cuts and clock steps."""

import asyncio
import random
import re
import time
from collections import Counter
from functools import partial

import yaml

from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.checker import Asked, check
from tests.chaos.mesh_checker import compare
from tests.chaos.overnight import PATIENCE_SECONDS, agent_machine, declare_agent, logged_prompts
from tests.chaos.person import Person
from tests.chaos.processes import Process
from tests.net.ports import free_ports
from tests.wall_clock import WallClock

SERVERS = ("spark", "thor", "odin")
CHANNEL = "#general"
HEARTBEAT_SECONDS = 1
MESSAGES_PER_SECOND = 25  # From each person.
SECONDS_PER_FAULT = 3
# One message in this many is a mention of another server's agent, or a direct message to it.
REQUEST_EVERY = 30
CLOCK_ERRORS = (0, -3600, 3600, -40 * 86400, 40 * 86400)


class Storm:
    def __init__(self, root, carrier, seed):
        self.faults = Counter()
        self._root = root
        self._carrier = carrier
        self._seed = seed
        self._servers, self._daemons, self._people = {}, [], {}
        self._echoes = {name: [] for name in SERVERS}
        self._asked = []
        self._clocks = {}

    async def run(self, messages):
        try:
            await self._start()
            await asyncio.wait_for(self._assembled(), 180)
            striking = asyncio.create_task(self._strike())
            await asyncio.gather(
                *(self._talk(name, range(n, messages, 3)) for n, name in enumerate(SERVERS))
            )
            striking.cancel()
            verdict = await self._settle()
            logs = (path.read_text() for path in self._root.glob("*/logs/server-*.log"))
            if refused := [each for log in logs for each in re.findall("Refused from .*", log)]:
                verdict.faults["refused by a peer"] = refused
            return verdict
        finally:
            for each in (*self._people.values(), *self._daemons, *self._servers.values()):
                await each.stop()
            await self._carrier.stop()

    async def _start(self):
        ports = dict(zip(SERVERS, free_ports(3), strict=True))
        for name, settings in (await self._carrier.start(ports)).items():
            home = self._root / name
            machine = agent_machine(name, ports[name], {"a": declare_agent(home, "a", [CHANNEL])})
            machine["server"]["http_port"] = 0
            settings.setdefault("mesh", {})["heartbeat_seconds"] = HEARTBEAT_SECONDS
            (home / "server.yaml").write_text(yaml.safe_dump(machine | settings))
            with open_accounts(home / "data", ServerConfig(name=name)) as accounts:
                add_account(accounts, "ori", owner=True)
            self._clocks[name] = WallClock(home / "clock")
            start = partial(Process.twistd, home, variables=self._clocks[name].variables)
            self._servers[name] = start("server", "culture-server")
            self._daemons.append(start("agent", "culture-agent", f"{name}-a"))
            self._people[name] = Person(f"{name}-ori", ports[name], [CHANNEL])

    async def _assembled(self):
        for person in self._people.values():
            while True:
                names = " ".join(line.params[-1] for line in await person.ask(f"NAMES {CHANNEL}"))
                if all(f"{name}-a" in names for name in SERVERS):
                    break
                await asyncio.sleep(0.2)

    async def _talk(self, name, numbers):
        chance, person = random.Random(f"{name} {self._seed}"), self._people[name]
        for number in numbers:
            target, text, agent = CHANNEL, f"line {number}", None
            if chance.randrange(REQUEST_EVERY) == 0:
                agent = f"{chance.choice([each for each in SERVERS if each != name])}-a"
                target = chance.choice((CHANNEL, agent))
                text = f"@{agent} do job-{number}"
            echo = await person.say(target, text, f"key-{number}")
            channel = CHANNEL if target == CHANNEL else None
            if channel:
                self._echoes[name].append(echo)
            if agent:
                asked = Asked(f"job-{number}", echo.tags["msgid"], person.nick, agent, channel)
                self._asked.append(asked)
            await asyncio.sleep(chance.expovariate(MESSAGES_PER_SECOND))

    async def _strike(self):
        """Only a fault that found something to break is counted."""
        chance = random.Random(f"faults {self._seed}")
        kinds = [self._kill_server, self._step_clock, *self._carrier.faults]
        while True:
            for fault in chance.sample(kinds, len(kinds)):
                await asyncio.sleep(chance.uniform(0.3, 1.7) * SECONDS_PER_FAULT)
                if name := await fault(chance):
                    self.faults[name] += 1

    async def _kill_server(self, chance):
        return self._servers[chance.choice(SERVERS)].kill() and "server killed"

    async def _step_clock(self, chance):
        """Of one machine: its server and its agent."""
        clock = self._clocks[chance.choice(SERVERS)]
        clock.set(chance.choice([each for each in CLOCK_ERRORS if each != clock.error]))
        return "clock stepped"

    async def _settle(self):
        """The verdict, once it has been clean for a while or history has stopped growing."""
        histories = dict.fromkeys(SERVERS, ())
        size, deadline, clean_rounds = None, 0, 0
        while clean_rounds < 4 and (size is None or time.monotonic() < deadline):
            await asyncio.sleep(1)
            heard = {
                name: {msgid: len(lines) for msgid, lines in person.heard.items()}
                for name, person in self._people.items()
            }
            for name, person in self._people.items():
                histories[name] = await person.history(histories[name])
            verdict = self._judge(histories, heard)
            if (grown := sum(map(len, histories.values()))) != size:
                size, deadline = grown, time.monotonic() + PATIENCE_SECONDS
            clean_rounds = 0 if verdict.faults else clean_rounds + 1
        return verdict

    def _judge(self, histories, heard):
        prompts = [prompt for name in SERVERS for prompt in logged_prompts(self._root / name)]
        stored = [line for history in histories.values() for line in history]
        verdict = check(self._asked, stored, [m for each in heard.values() for m in each], prompts)
        channel = {
            name: [line for line in history if line.params[0] == CHANNEL]
            for name, history in histories.items()
        }
        verdict.faults.update(compare(self._echoes, channel, heard))
        if unanswered := verdict.outcomes.keys() - {"done"}:
            verdict.faults["kinds of outcome that are no answer"] = sorted(unanswered)
        return verdict
