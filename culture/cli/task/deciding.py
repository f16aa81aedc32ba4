"""``culture task retry``, ``stop``, ``drop``, ``accept`` and ``answer``."""

import json
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from culture.cli.channel import add_text_argument, read_text
from culture.cli.errors import NOT_RUNNING, CommandError
from culture.cli.settings import checked
from culture.cli.task import backlogs
from culture.cli.task.project import agents_in, repository_of
from culture.cli.terminal import progress
from culture.cli.work_tables import Row
from culture.config.machine import MachineConfig
from culture.config.values import Between, integer
from culture.harness.task_wording import GOALS, changed_with, key_of
from culture.harness.wording import unmasked
from culture.protocol.names import fold
from culture.protocol.tasks import TaskState

if TYPE_CHECKING:
    from culture.cli.work_visit import WorkVisit

WAIT_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 1.0


def configure(parser: ArgumentParser) -> None:
    verb = parser.get_default("verb")
    backlogs.add_task_argument(parser, "tasks", nargs="*" if verb == "accept" else "+")
    if verb == "accept":
        parser.add_argument(
            "--all", action="store_true", help="all that are ready; in a project, that project's"
        )
    if verb in GOALS:
        parser.add_argument(
            "--wait",
            type=checked(lambda text: Between(0, 86400)(integer(text))),
            metavar="SECONDS",
            help=f"how long to wait for the result; {WAIT_SECONDS} by default",
        )
    backlogs.add_options(parser, "--all" if verb == "accept" else "3")
    parser.set_defaults(run=_run, all=False, wait=WAIT_SECONDS)


def configure_answer(parser: ArgumentParser) -> None:
    backlogs.add_task_argument(parser)
    add_text_argument(parser, "text")
    backlogs.add_options(parser, "3 'Keep the old option too.'")
    parser.set_defaults(run=_run_answer)


def _run(arguments: Namespace) -> None:
    if bool(arguments.tasks) == arguments.all:
        raise CommandError("give either the numbers of tasks, or --all", 2)
    backlogs.run(_decide, arguments)


def _run_answer(arguments: Namespace) -> None:
    if not (text := (read_text(arguments.text) or "").strip()):
        raise CommandError("the answer has no text")
    backlogs.run(partial(_answer, text), arguments)


async def _answer(
    text: str, machine: MachineConfig, arguments: Namespace, server: "WorkVisit"
) -> None:
    from culture.client import tasks

    row = await backlogs.find(server, machine, arguments.task)
    await server.ask(partial(tasks.answer, number=row["number"], text=text, server=row["server"]))
    row = await backlogs.find(server, machine, arguments.task)
    told = unmasked(f"Noted. {backlogs.wording_for(machine).outcome(row)}")
    print(json.dumps(row) if arguments.json else told)


async def _decide(machine: MachineConfig, arguments: Namespace, server: "WorkVisit") -> None:
    from culture.client import tasks

    verb, wording = arguments.verb, backlogs.wording_for(machine)
    if arguments.all:
        chosen = await _ready(server, machine)
    else:
        chosen = [await backlogs.find(server, machine, name) for name in arguments.tasks]
    numbers = defaultdict(set)
    for row in chosen:
        numbers[row["server"]].add(row["number"])
    before = await server.rows("TASKS") if verb in GOALS else []
    rows: list[Row] = []
    try:
        for backlog, its in numbers.items():
            act = partial(tasks.act, action=verb, numbers=sorted(its), server=backlog)
            rows += await server.ask(act)
        if verb in GOALS:
            with progress("Waiting for the agent to change the branch", logged=False):
                rows, obstacle = await _wait(server, machine, rows, verb, arguments.wait)
            others = changed_with(rows, before, await server.insist_on_rows("TASKS"))
        else:
            obstacle, others = "", []
    except Exception:
        if rows:  # Some wishes are stored, whatever has gone wrong since.
            print(unmasked("\n".join(map(wording.outcome, rows))))
        raise
    if arguments.json:
        print(json.dumps(rows + others))
    else:
        print(unmasked("\n".join(map(wording.outcome, rows + others))))
    if obstacle:
        raise CommandError(f"{obstacle}. `culture task list` will show the result", NOT_RUNNING)
    if missed := [wording.name(r) for r in rows if verb in GOALS and r["state"] != GOALS[verb]]:
        raise CommandError(f"not {GOALS[verb]}: task {', '.join(missed)}")


async def _ready(server: "WorkVisit", machine: MachineConfig) -> list[Row]:
    """Those of the project in hand. Outside one, those of every project."""
    rows = await server.rows("TASKS", state=TaskState.READY)
    repository = str(repository_of(Path.cwd()) or "") or None
    if not (rows := backlogs.wording_for(machine).to_accept(rows, repository)):
        raise CommandError(f"no task {f'of {repository} ' if repository else ''}is ready")
    return rows


async def _wait(
    server: "WorkVisit", machine: MachineConfig, rows: list[Row], wish: str, seconds: float
) -> tuple[list[Row], str]:
    """The rows once their jobs have ended, or as they are now with the reason to wait no longer."""
    deadline, pause = monotonic() + seconds, 0.05
    while pending := [row for row in rows if row["pending"] == wish]:
        if monotonic() >= deadline:
            return rows, f"it is not done after {seconds:g} seconds, and goes on without you"
        await server.pause(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        # A job changes all its tasks at once, so it is enough to watch one.
        first = pending[0]
        now = await server.insist_on_rows("TASKS", server=first["server"], number=first["number"])
        if not (now and now[0]["pending"] == wish):
            latest = {key_of(row): row for row in await server.insist_on_rows("TASKS")}
            rows = [latest.get(key_of(row), row) for row in rows]
        elif pause == _LONGEST_PAUSE_SECONDS and not await _has_agent(server, machine, first):
            return rows, "no agent of the project is online; this waits, and is done when one is"
    return rows, ""


async def _has_agent(server: "WorkVisit", machine: MachineConfig, row: Row) -> bool:
    """Another machine's config cannot be read, so any of its agents may be the project's."""
    agents = await server.insist_on_rows("AGENTS")
    online = {fold(a["agent"]) for a in agents if a["online"] and a["server"] == row["server"]}
    if fold(row["server"]) == fold(machine.server.name):
        online &= {fold(each.nick) for each in agents_in(machine, Path(row["repository"]))}
    return bool(online)
