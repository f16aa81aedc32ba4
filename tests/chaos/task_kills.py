"""The kills of a night of tasks. Some are aimed at moments that chance would seldom hit."""

import asyncio
import json
import random
import time
from collections import Counter

from tests.chaos.faults import WAIT_SECONDS, schedule
from tests.chaos.task_checker import BRANCH

# How many of each kind come in one round.
KILLS = {
    "server": 2,
    "daemon": 3,
    "daemon after a landing": 2,
    "program in a turn": 6,
    "git": 5,
    "git moving a ref": 2,
}
HUNT_SECONDS = 2
_AGENT_TRAILER = "--format=%(trailers:key=Culture-Agent,valueonly)"


class Kills:
    """Each kind takes an agent, and says whether it found something to kill."""

    def __init__(self, server, agents, owner, project, seed):
        self.counts = Counter()
        self._agents = agents
        self._owner = owner
        self._project = project
        self._root = server.installation.root
        self._chance = random.Random(f"victims {seed}")
        self._order = schedule(KILLS, random.Random(f"kills {seed}"))
        self._next = next(self._order)
        self._tip_before = ""
        self._kinds = {
            "server": lambda agent: server.kill(),
            "daemon": lambda agent: agent.kill(),
            "daemon after a landing": self._kill_lander,
            "program in a turn": lambda agent: agent.kill_child(self._was_prompted),
            "git": lambda agent: agent.kill_child(lambda _, words: words[0] == "git"),
            "git moving a ref": lambda agent: agent.kill_child(_moves_a_ref),
        }

    async def try_next(self):
        """If nothing of its kind turns up soon, it stays the next."""
        kind, deadline = self._next, time.monotonic() + HUNT_SECONDS
        self._tip_before = self._tip()
        while not (victim := next(filter(self._kinds[kind], self._shuffled()), None)):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(0.002)
        self.counts[kind] += 1
        self._next = next(self._order)
        self.note(f"killed: {kind}" + ("" if kind == "server" else f", of {victim.name}"))
        if kind == "program in a turn":
            # Three crashes in five minutes pause a backend for five more, unless an owner says so.
            saying = self._owner.say(victim.name, "!reset", f"reset-{self.counts[kind]}")
            await asyncio.wait_for(saying, WAIT_SECONDS)

    def note(self, text):
        with (self._root / "faults.log").open("a") as log:
            print(time.strftime("%T"), text, file=log)

    def _shuffled(self):
        return self._chance.sample(self._agents, len(self._agents))

    def _tip(self):
        path = self._project.directory / ".git" / BRANCH
        return path.read_text().strip() if path.exists() else ""

    def _kill_lander(self, agent):
        """The branch has just moved, and so the server has most likely not been told yet."""
        if (tip := self._tip()) == self._tip_before:
            return False
        lander = self._project.git("log", "-1", _AGENT_TRAILER, tip).strip()
        return agent.name == lander and agent.kill()

    def _was_prompted(self, pid, words):
        """A task's program has one turn. The one for chat, which is idle, has none."""
        log = self._root / "model.log"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return pid in (json.loads(line)["pid"] for line in lines[-len(self._agents) :])


def _moves_a_ref(pid, words):
    """In the person's repository, where the lock that it leaves is in the way of the next."""
    return "update-ref" in words and "--no-deref" in words
