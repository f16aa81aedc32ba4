"""Three agents work through a backlog, while the server, daemons, programs and git are killed."""

import asyncio
import json
import random
import sys
import time

import yaml

from culture.config.server import ServerConfig
from culture.protocol.tags import format_tags
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.faults import WAIT_SECONDS
from tests.chaos.installation import Agent, Daemon, Installation
from tests.chaos.overnight import agent_machine
from tests.chaos.person import Person
from tests.chaos.processes import CHECKOUT
from tests.chaos.task_checker import Added, check_tasks, with_dependents
from tests.chaos.task_kills import Kills
from tests.chaos.task_project import CHECK, Project
from tests.net.ports import free_ports

OWNER = "spark-ori"
SUFFIXES = "abc"
PROGRAM = "tests.chaos.task_program"
TURN_SECONDS = 0.3
# The person adds a task whenever fewer are open, so the kills are spread over all the work.
OPEN_TASKS = 8
# The kills come within this part of the tasks, so that the last still finds something running.
KILLING_PART = 0.9
DROP_EVERY = 25
KILLS_PER_RETRY = 50


class TaskNight:
    """``culture up`` starts everything, and its keeper alone restarts what is killed."""

    def __init__(self, home, seed, drop_every=DROP_EVERY):
        self.added = []
        self.dropped = {}  # The state that each was in, by its number.
        self.retried = []
        self.project = self.kills = self._person = None
        self._seed = seed
        self._home = home
        self._drop_every = drop_every
        self._chance = random.Random(f"tasks {seed}")
        self._whims = random.Random(f"whims {seed}")
        self._installation = Installation(home)
        self._server = Daemon(self._installation, "server", "spark")
        config = home / "server.yaml"
        self._agents = [Agent(self._installation, f"spark-{each}", config) for each in SUFFIXES]

    async def run(self, tasks, kills):
        try:
            before = await self._start()
            rows = await self._work_through(tasks, kills)
        finally:
            if self._person:
                await self._person.stop()
            await self._installation.culture("down", "--now")
        verdict = check_tasks(self.project, before, self.added, self.dropped, rows)
        if len(self.added) < tasks or self.kills.counts.total() < kills:
            reached = f"{len(self.added)} tasks and {self.kills.counts.total()} kills"
            verdict.faults["night that ended early"].append(reached)
        return verdict

    async def _start(self):
        """Returns the person's files, as they were before Culture ran."""
        home, [port] = self._home, free_ports(1)
        with open_accounts(home / "data", ServerConfig(name="spark")) as accounts:
            add_account(accounts, OWNER, owner=True)
        directory = home / "project"
        for folder in (directory, home / "sessions"):
            folder.mkdir()
        declared = {"agents": [self._declaration(suffix) for suffix in SUFFIXES]}
        (directory / "culture.yaml").write_text(yaml.safe_dump(declared))
        self.project = Project(directory)
        before = self.project.persons_files()
        machine = agent_machine("spark", port, dict.fromkeys(SUFFIXES, directory))
        machine["server"]["http_port"] = 0
        (home / "server.yaml").write_text(yaml.safe_dump(machine))
        if not await self._installation.culture("up"):
            raise RuntimeError((home / "commands.out").read_text())
        self._person = Person(OWNER, port, ["#general"])
        self.kills = Kills(self._server, self._agents, self._person, self.project, self._seed)
        return before

    def _declaration(self, suffix):
        return {
            "suffix": suffix,
            "backend": "acp",
            "acp_command": [sys.executable, "-S", "-m", PROGRAM],
            "check": CHECK,
            "task_attempts": 20,  # Each kill may cost one.
            "env": {
                "PYTHONPATH": str(CHECKOUT),
                "FAKE_ACP_LOG": str(self._home / "model.log"),
                "FAKE_ACP_DELAY": str(TURN_SECONDS),
                "TASK_SESSIONS": str(self._home / "sessions"),
            },
        }

    async def _work_through(self, tasks, kills):
        """The server's rows, once no task is open or none has ended for a long time."""
        ended, deadline = 0, time.monotonic() + WAIT_SECONDS
        while True:
            rows = await asyncio.wait_for(self._person.rows("TASKS", ""), WAIT_SECONDS)
            if await asyncio.wait_for(self._retry(rows), WAIT_SECONDS):
                continue
            still_open = sum(map(_is_open, rows))
            if len(rows) - still_open > ended:
                ended, deadline = len(rows) - still_open, time.monotonic() + WAIT_SECONDS
            if time.monotonic() > deadline or (len(self.added) == tasks and not still_open):
                (self._home / "rows.json").write_text(json.dumps(rows, indent=1))
                return rows
            if len(self.added) < tasks and still_open < OPEN_TASKS:
                await asyncio.wait_for(self._add(), WAIT_SECONDS)
                if len(self.added) % self._drop_every == 0:
                    await asyncio.wait_for(self._drop(rows), WAIT_SECONDS)
            # The pause keeps a kill from always coming just after a task has ended.
            await asyncio.sleep(self._whims.uniform(0, 0.5))
            if self.kills.counts.total() < kills * min(1, len(self.added) / (tasks * KILLING_PART)):
                await self.kills.try_next()

    async def _add(self):
        chance, token = self._chance, f"job-{len(self.added) + 1}"
        is_shared, is_careless, is_later = (chance.random() < part for part in (0.2, 0.1, 0.2))
        gone = with_dependents(self.dropped, self.added)
        recent = [task for task in self.added[-OPEN_TASKS:] if task.number not in gone]
        earlier = recent[int(chance.random() * len(recent))] if is_later and recent else None
        text = token + " shared" * is_shared + " careless" * is_careless
        text += f" needs {earlier.token}" if earlier else ""
        after = [earlier.number] if earlier else []
        repository = str(self.project.directory.resolve())
        [row] = await self._ask("ADD", text, repository=repository, after=after, key=token)
        self.added.append(Added(token, row["number"], earlier and earlier.number, is_shared))

    async def _drop(self, rows):
        """By turns, one that has lately landed and one that an agent has now."""
        states = ("working", "checking") if len(self.dropped) % 2 else ("ready",)
        kept = [row for row in rows if row["state"] != "dropped" and not row["pending"]]
        fitting = [row for row in kept if row["state"] in states] or kept
        row = self._whims.choice(fitting[-OPEN_TASKS:])
        await self._ask("ACT", action="drop", numbers=[row["number"]])
        self.dropped[row["number"]] = row["state"]
        self.kills.note(f"task {row['number']} dropped while {row['state']}")

    async def _retry(self, rows):
        """A task rightly fails if five of its jobs in a row are killed. That is seldom."""
        killed = [row["number"] for row in rows if _may_have_been_killed(row)]
        if not killed or len(self.retried) >= self.kills.counts.total() // KILLS_PER_RETRY:
            return False
        await self._person.ask("BACKLOG ACT", _data(action="retry", numbers=killed[:1]))
        self.retried.append(killed[0])
        return True

    async def _ask(self, operation, text="", **fields):
        """A text that was sent ahead is lost with the connection, so then both go again."""
        while True:
            if text:
                await self._person.ask("BACKLOG TEXT", _data(at=0, text=text))
            lines = await self._person.ask(f"BACKLOG {operation}", _data(**fields))
            if all(line.command != "FAIL" for line in lines):
                found = (line for line in lines if line.command == "BACKLOG")
                return [json.loads(line.tags["culture.dev/data"]) for line in found]
            self.kills.note(f"{operation} was refused: {lines[-1].params[-1]}")
            await asyncio.sleep(1)


def _is_open(row):
    return bool(row["pending"]) or row["state"] in ("queued", "working", "checking")


def _may_have_been_killed(row):
    return row["state"] == "failed" and row["cause"] in ("error", "crashed")


def _data(**fields):
    return format_tags({"culture.dev/data": json.dumps(fields)}) + ";"
