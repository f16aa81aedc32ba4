"""What the task commands share: their options, the user's login, and finding a task by its name."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from culture.cli.connection.work_tables import Row, ask_server, in_agents_shell
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, machine_config
from culture.config.machine import MachineConfig
from culture.harness.task_wording import TaskName, TaskWording

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

Job = Callable[[MachineConfig, Namespace, "WorkConnection"], Awaitable[None]]

_PATIENCE_SECONDS = 20


def task_name(text: str) -> TaskName:
    try:
        return TaskName.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def add_options(parser: ArgumentParser, example: str, with_json: bool = True) -> None:
    if with_json:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.epilog = f"example:\n  {parser.prog} {example}".rstrip()


def add_task_argument(parser: ArgumentParser, name: str = "task", **more: Any) -> None:
    explanation = "a task's number; SERVER:N for another machine's"
    parser.add_argument(name, type=task_name, metavar="N", help=explanation, **more)


def refuse_agents_shell() -> None:
    if in_agents_shell():
        raise CommandError(
            "`culture task` uses your login, which an agent's shell may not; "
            "an agent has its task tools"
        )


def run(job: Job, arguments: Namespace, machine: MachineConfig | None = None) -> None:
    refuse_agents_shell()
    machine = machine or machine_config(arguments)
    ask_server(machine, partial(job, machine, arguments), _PATIENCE_SECONDS)


def wording_for(machine: MachineConfig) -> TaskWording:
    return TaskWording(machine.server.name, in_chat=False)


async def find(server: "WorkConnection", machine: MachineConfig, name: TaskName) -> Row:
    rows = await server.backlogs(machine.server.name).rows(name.server, number=name.number)
    try:
        return wording_for(machine).meant_by(name, rows)
    except ValueError as error:
        raise CommandError(str(error)) from None
