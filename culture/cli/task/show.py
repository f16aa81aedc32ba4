"""``culture task list``, ``show`` and ``diff``."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from culture.cli.agent.record import fetch_diff, write_diff
from culture.cli.errors import CommandError
from culture.cli.task import common
from culture.cli.terminal import print_table
from culture.config.machine import MachineConfig
from culture.harness.task_wording import facts, project_of, state_of, why_no_diff
from culture.harness.wording import clip, unmasked
from culture.protocol.tasks import TaskState

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection


def configure_list(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--state",
        action="append",
        choices=[state.value for state in TaskState],
        metavar="STATE",
        help=f"only these, if given once or more: {', '.join(TaskState)}",
    )
    common.add_options(parser, "--state ready")
    parser.set_defaults(run=partial(common.run, _list))


def configure_show(parser: ArgumentParser) -> None:
    common.add_task_argument(parser)
    common.add_options(parser, "3")
    parser.set_defaults(run=partial(common.run, _show))


def configure_diff(parser: ArgumentParser) -> None:
    common.add_task_argument(parser)
    common.add_options(parser, "3 | git apply")
    parser.set_defaults(run=partial(common.run, _diff))


async def _list(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    wording = common.wording_for(machine)
    states = ",".join(arguments.state) if arguments.state else None
    rows = wording.in_order(await server.backlogs(machine.server.name).rows(state=states))
    if arguments.json:
        print(json.dumps(rows))
    elif not rows:
        print("There is no such task." if states else "There is no task. Add one: culture task add")
    else:
        has_several = len({(row["server"], row["repository"]) for row in rows}) > 1
        cells = (
            (
                wording.name(row),
                state_of(row),
                project_of(row) if has_several else "",
                row["agent"] or row["to"] or "",
                clip(row["title"], 60),
                facts(row),
            )
            for row in rows
        )
        headings = ("Task", "State", "Project", "Agent", "Title", "Result")
        print_table(headings, (list(map(unmasked, each)) for each in cells))


async def _show(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    from culture.client import tasks

    row = await common.find(server, machine, arguments.task)
    notes = await server.ask(partial(tasks.notes, number=row["number"], server=row["server"]))
    if arguments.json:
        print(json.dumps(row | {"notes": notes}))
    else:
        print(unmasked("\n".join(common.wording_for(machine).details(row, notes))))


async def _diff(machine: MachineConfig, arguments: Namespace, server: "WorkConnection") -> None:
    row = await common.find(server, machine, arguments.task)
    diff = row["diff"] and await fetch_diff(server, row["diff"]["agent"], row["diff"]["msgid"])
    if not diff or not diff.patch:
        raise CommandError(f"task {arguments.task} has no diff: {why_no_diff(row)}")
    if arguments.json:
        print(json.dumps({"patch": diff.patch.decode(errors="replace"), "masked": diff.masked}))
    else:
        write_diff(diff)
