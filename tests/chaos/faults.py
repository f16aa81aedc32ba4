"""All that goes wrong in a night."""

import asyncio
import sqlite3
import time
from collections import Counter, defaultdict, deque
from contextlib import closing, nullcontext
from functools import partial
from itertools import count

import yaml

from tests.chaos.installation import Agent, Installation

# How many of each kind come in one round. Those that start a Python process cost the most.
MIX = {
    "server killed": 1,
    "daemon killed": 4,
    "ledger restored": 3,
    "twin of a running daemon": 1,
    "twin of a suspended daemon": 1,
    "ledger locked": 5,
    "backend killed": 6,
    "connection reset": 5,
    "packets lost, then reset": 4,
}
LASTING_SECONDS = 3  # Of a lock, of a loss of packets, and of a twin's time at work.
COPY_EVERY_SECONDS = 5
COPIES_KEPT = 12
YOUNGEST_COPY_SECONDS = 3
# The longest wait for something that must happen, such as a restart by the keeper.
WAIT_SECONDS = 180


def schedule(mix, chance):
    """Every kind once, so that a short night has them all, and then round after round."""
    kinds = list(mix)
    while True:
        yield from chance.sample(kinds, len(kinds))
        kinds = list(Counter(mix).elements())


async def eventually(condition):
    """Whether ``condition``, a plain or an async function, comes true in time."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        result = condition()
        if await result if asyncio.iscoroutine(result) else result:
            return True
        await asyncio.sleep(0.2)
    return False


class Faults:
    """Each fault takes an agent, and says whether it found something to break."""

    def __init__(self, server, agents, owner, port, chance):
        self.counts = Counter()
        self.problems = defaultdict(list)
        self.starts_by_hand = 0
        self._server = server
        self._agents = agents
        self._owner = owner
        self._port = port
        self._chance = chance
        self._root = server.installation.root
        self._numbers = count()
        self._copies = {agent: deque() for agent in agents}
        self._locked, self._twinned = set(), set()
        self._lasting = []
        self._copying = asyncio.create_task(self._copy_ledgers())
        self._kinds = {
            "server killed": lambda agent: server.kill(),
            "daemon killed": lambda agent: agent not in self._twinned and agent.kill(),
            "ledger restored": self._restore,
            "twin of a running daemon": partial(self._start_twin, suspend=False),
            "twin of a suspended daemon": partial(self._start_twin, suspend=True),
            "ledger locked": self._lock,
            "backend killed": self._kill_backend,
            "connection reset": self._cut,
            "packets lost, then reset": self._swallow,
        }

    async def strike(self, kind, first):
        """Strike the agent ``first`` or else another, waiting until one can be struck."""
        victims = [first, *self._chance.sample(self._agents, len(self._agents))]

        def struck():
            victim = next(filter(self._kinds[kind], victims), None)
            if victim:
                self._note(f"{kind}: {victim.name}")
            return victim

        if not await eventually(struck):
            raise TimeoutError(f"nothing has been running that could suffer this: {kind}")
        self.counts[kind] += 1

    async def wait_out(self):
        await asyncio.gather(*self._lasting)

    async def stop(self):
        for task in (tasks := [self._copying, *self._lasting]):
            task.cancel()
        await asyncio.wait(tasks)

    def _note(self, text):
        with (self._root / "faults.log").open("a") as log:
            print(time.strftime("%T"), text, file=log)

    def _go_on(self, coroutine):
        """A fault that lasts overlaps those after it."""
        self._lasting.append(asyncio.create_task(coroutine))
        return True

    def _kill_backend(self, agent):
        return agent.kill_children() and self._go_on(self._reset(agent))

    async def _reset(self, agent):
        """Three crashes in five minutes pause a backend for five more, unless an owner says so."""
        await asyncio.sleep(LASTING_SECONDS)
        await self._owner.say(agent.name, "!reset", f"reset-{next(self._numbers)}")

    def _cut(self, agent):
        if connected := agent.proxy and agent.proxy.connected:
            agent.proxy.cut()
        return connected

    def _swallow(self, agent):
        """What goes one way is lost for a while, so that a reply or its echo may be."""
        if not (agent.proxy and agent.proxy.connected):
            return False
        upstream = self._chance.random() < 0.5
        agent.proxy.swallow(upstream=upstream, downstream=not upstream)
        return self._go_on(self._cut_later(agent))

    async def _cut_later(self, agent):
        await asyncio.sleep(LASTING_SECONDS)
        agent.proxy.cut()

    def _lock(self, agent):
        if agent in self._locked | self._twinned:
            return False
        connection = sqlite3.connect(agent.ledger, isolation_level=None, timeout=0.1)
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            connection.close()
            return False
        self._locked.add(agent)
        return self._go_on(self._unlock_later(agent, connection))

    async def _unlock_later(self, agent, connection):
        with closing(connection):
            await asyncio.sleep(LASTING_SECONDS)
        self._locked.remove(agent)

    async def _copy_ledgers(self):
        (folder := self._root / "copies").mkdir()
        while True:
            for agent, copies in self._copies.items():
                if agent.copy_ledger(path := folder / f"{next(self._numbers)}.db"):
                    copies.append((time.monotonic(), path))
                if len(copies) > COPIES_KEPT:
                    copies.popleft()[1].unlink()
                await asyncio.sleep(COPY_EVERY_SECONDS / len(self._copies))

    def _restore(self, agent):
        copies, now = self._copies[agent], time.monotonic()
        old = [copy for copy in copies if now - copy[0] >= YOUNGEST_COPY_SECONDS]
        if not old or agent in self._locked | self._twinned:
            return False
        taken, path = copy = self._chance.choice(old)
        restored = agent.kill_and_restore(path)
        if not path.exists():
            copies.remove(copy)
            self._note(f"{agent.name} goes back {now - taken:.0f} s")
        return restored

    def _start_twin(self, agent, suspend):
        if agent in self._locked | self._twinned or not agent.pid:
            return False
        root = self._root / f"twin-{next(self._numbers)}"
        twin = Agent(Installation(root, agent.installation.sabotage), agent.name, root / "s.yaml")
        machine = yaml.safe_load(agent.config.read_text())
        machine["server"]["port"] = self._port
        twin.config.write_text(yaml.safe_dump(machine))
        if not agent.copy_state(twin):
            return False
        self._twinned.add(agent)
        return self._go_on(self._run_twin(agent, twin, suspend))

    async def _run_twin(self, original, twin, suspend):
        name = f"{original.name} and {twin.installation.root.name}"
        try:
            with original.suspended() if suspend else nullcontext():
                await twin.start()
                if suspend and not await eventually(partial(self._is_online, twin)):
                    self.problems["twins that did not take over"].append(name)
            if not await eventually(partial(self._has_one_left, original, twin)):
                self.problems["twins of which not exactly one stood down"].append(name)
            if original.stood_down:
                self._note(f"{name}: the twin has taken over")
                await asyncio.sleep(LASTING_SECONDS)
        finally:
            await twin.installation.culture("down")
        if original.stood_down:
            self.starts_by_hand += 1
            await original.start()
        self._twinned.remove(original)

    async def _has_one_left(self, *twins):
        left = [each for each in twins if not each.stood_down]
        return len(left) == 1 and await self._is_online(*left)

    async def _is_online(self, agent):
        """Whether the server takes this very process for the agent."""
        [row] = await self._owner.rows("AGENTS", f"agent={agent.name}")
        return row["online"] and row["status"] and row["status"]["pid"] == agent.pid
