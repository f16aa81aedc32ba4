"""``culture task retry``, ``stop``, ``drop``, ``accept`` and ``answer``."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from culture.cli.chat.channel import add_text_argument, read_text
from culture.cli.connection.work_tables import Row
from culture.cli.errors import NOT_RUNNING, CommandError
from culture.cli.settings import checked
from culture.cli.task import common
from culture.cli.task.project import repository_of
from culture.cli.terminal import progress
from culture.config.machine import MachineConfig
from culture.config.values import Between, integer
from culture.harness.task_wording import GOALS, OPEN, changed_by
from culture.harness.wording import unmasked
from culture.protocol.tasks import TaskState

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

WAIT_SECONDS = 600


def configure(parser: ArgumentParser) -> None:
    verb = parser.get_default("verb")
    common.add_task_argument(parser, "tasks", nargs="*" if verb == "accept" else "+")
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
    common.add_options(parser, "--all" if verb == "accept" else "3")
    parser.set_defaults(run=_run, all=False, wait=WAIT_SECONDS)


def configure_answer(parser: ArgumentParser) -> None:
    common.add_task_argument(parser)
    add_text_argument(parser, "text")
    common.add_options(parser, "3 'Keep the old option too.'")
    parser.set_defaults(run=_run_answer)


def _run(arguments: Namespace) -> None:
    if bool(arguments.tasks) == arguments.all:
        raise CommandError("give either the numbers of tasks, or --all", 2)
    common.run(_decide, arguments)


def _run_answer(arguments: Namespace) -> None:
    if not (text := (read_text(arguments.text) or "").strip()):
        raise CommandError("the answer has no text")
    common.run(partial(_answer, text), arguments)


async def _answer(
    text: str, machine: MachineConfig, arguments: Namespace, server: "WorkConnection"
) -> None:
    from culture.client import tasks

    row = await common.find(server, machine, arguments.task)
    await server.ask(partial(tasks.answer, number=row["number"], text=text, server=row["server"]))
    row = await common.find(server, machine, arguments.task)
    told = unmasked(f"Noted. {common.wording_for(machine).outcome(row)}")
    print(json.dumps(row) if arguments.json else told)


async def _decide(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    from culture.client import tasks
    from culture.client.backlogs import in_batches

    verb, wording = arguments.verb, common.wording_for(machine)
    backlogs = server.backlogs(machine.server.name)
    if arguments.all:
        chosen = await _ready(server, machine)
    else:
        chosen = [await common.find(server, machine, name) for name in arguments.tasks]
    before = await backlogs.rows(state=",".join(OPEN)) if verb in GOALS else []
    rows: list[Row] = []
    others: list[Row] = []
    obstacle = ""
    try:
        for backlog, numbers in in_batches(chosen):
            act = partial(tasks.act, action=verb, numbers=numbers, server=backlog)
            # A second drop or accept changes nothing, but a second retry or stop is refused.
            rows += await (server.ask_with_retries(act) if verb in GOALS else server.ask(act))
        if verb in GOALS:
            with progress("Waiting for an agent to change the branch", logged=False):
                obstacle = await backlogs.wait(rows, verb, arguments.wait)
            rows, others = changed_by(chosen + rows, before, await backlogs.rows())
    finally:  # What is stored is told, whatever has gone wrong since.
        if rows:
            told = unmasked("\n".join(map(wording.outcome, rows + others)))
            print(json.dumps(rows + others) if arguments.json else told)
    if obstacle:
        raise CommandError(unmasked(obstacle), NOT_RUNNING)
    if missed := [wording.name(r) for r in rows if verb in GOALS and r["state"] != GOALS[verb]]:
        raise CommandError(f"not {GOALS[verb]}: task {', '.join(missed)}")


async def _ready(server: "WorkConnection", machine: MachineConfig) -> list[Row]:
    """Those of the project in hand. Outside one, those of every project."""
    rows = await server.backlogs(machine.server.name).rows(state=TaskState.READY)
    repository = str(repository_of(Path.cwd()) or "") or None
    if not (rows := common.wording_for(machine).to_accept(rows, repository)):
        raise CommandError(f"no task {f'of {repository} ' if repository else ''}is ready")
    return rows
