"""``culture task add``."""

import json
import secrets
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from culture.cli.chat.channel import add_text_argument, read_text
from culture.cli.chat.files import add_file_option, check_files
from culture.cli.connection.work_tables import Row, find_in_roster
from culture.cli.errors import CommandError
from culture.cli.settings import absolute_path, machine_config
from culture.cli.task import common
from culture.cli.task.project import agents_in, has_commit, repository_of
from culture.cli.terminal import harmless, warn
from culture.config import document
from culture.config.agent import AgentConfig
from culture.config.declarations import AGENT_FILE
from culture.config.loading import find_suffix, load_agent
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from culture.harness.wording import clip, unmasked
from culture.protocol.names import fold
from culture.protocol.tasks import MAX_TEXT_CHARACTERS

if TYPE_CHECKING:
    from culture.cli.connection.work_connection import WorkConnection

_TOO_LONG = (
    f"is over the limit of {MAX_TEXT_CHARACTERS:,} characters for a task; "
    "put the details in a file, and send that with --file"
)


def configure(parser: ArgumentParser) -> None:
    add_text_argument(parser, "text", required=False)
    parser.add_argument(
        "--list", type=absolute_path, metavar="FILE", help="a Markdown list: one task for each item"
    )
    add_file_option(parser)
    parser.add_argument(
        "--to", metavar="AGENT", help="only this agent; by default any of this directory's project"
    )
    parser.add_argument(
        "--after",
        action="append",
        default=[],
        type=common.task_name,
        metavar="N",
        help="start once task N is ready; may be repeated",
    )
    common.add_options(parser, "'Add a --verbose option, with a test.'")
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    common.refuse_agents_shell()
    if bool(arguments.text) == bool(arguments.list):
        raise CommandError("give either the task's text, or - for standard input, or --list", 2)
    check_files(arguments.files)
    machine = machine_config(arguments)
    repository, agents = _workers(machine, arguments.to)
    texts = _read_file(arguments.list) if arguments.list else [_read_words(arguments.text)]
    common.run(partial(_add_all, texts, repository, agents), arguments, machine)


def _read_words(words: list[str]) -> str:
    if not (text := (read_text(words) or "").strip()):
        raise CommandError("the task has no text; say what is to be done")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise CommandError(f"that {_TOO_LONG}")
    return text


def _read_file(path: Path) -> list[str]:
    from culture.cli.task.markdown_list import BadList, read_list

    try:
        source = document.read_text(path)
        if "\0" in source:
            raise BadList(source.count("\n", 0, source.index("\0")) + 1, "is not UTF-8 text")
        found = read_list(source)
        for item in found.items:
            if len(item.text) > MAX_TEXT_CHARACTERS and not item.is_done:
                raise BadList(item.line, _TOO_LONG)
    except BadList as error:
        raise CommandError(f"{path}:{error.line}: {error}. Nothing was added") from None
    except ConfigError as error:
        raise CommandError(f"{error}. Nothing was added") from None
    if not found.items:
        raise CommandError(
            f"{path} has no list; begin each task with `- ` or `1. `. "
            "To add the whole file as one task: culture task add - < FILE"
        )
    for line in found.other_lines:
        warn(f"{path.name}:{line}: this is in no item of the list, so no task has it")
    for item in found.items:
        if item.is_done:
            print(f"Skipped line {item.line}, as it is done: {_title(item.text)}", file=sys.stderr)
    if not (texts := [item.text for item in found.items if not item.is_done]):
        raise CommandError(f"every item of {path} is done, so nothing was added")
    return texts


def _workers(machine: MachineConfig, name: str | None) -> tuple[Path | None, list[AgentConfig]]:
    """The repository, and the agents that may do the task; neither for another machine's agent."""
    if name is not None and not find_suffix(machine, name):
        return None, []
    chosen = load_agent(machine, name) if name else None
    directory = chosen.directory if chosen else Path.cwd()
    if (repository := repository_of(directory)) is None:
        other = "" if chosen else "run this in your project, name its agent with --to, or "
        raise CommandError(
            f"tasks need a git repository, and {directory} is in none; "
            f"{other}make one there with `git init` and a first commit"
        )
    if not has_commit(repository):
        raise CommandError(f"{repository} has no commit for a task to start from; make the first")
    if chosen and chosen.archived:
        raise CommandError(f"{chosen.nick} is archived; `culture agent unarchive` brings it back")
    if not (agents := [chosen] if chosen else agents_in(machine, repository)):
        raise CommandError(
            f"no agent works in {repository}; make one there with `culture agent join NAME`"
        )
    if not (workers := [agent for agent in agents if agent.parallel_tasks]):
        nicks = ", ".join(agent.nick for agent in agents)
        raise CommandError(f"`parallel_tasks` is 0 for {nicks}, so nobody would take the task")
    return repository, workers


async def _add_all(
    texts: list[str],
    repository: Path | None,
    agents: list[AgentConfig],
    machine: MachineConfig,
    arguments: Namespace,
    server: "WorkConnection",
) -> None:
    from culture.client import tasks

    roster = await server.roster()
    nicks, backlog = [agent.nick for agent in agents], machine.server.name
    if not agents:
        if (agent := find_in_roster(roster, machine, arguments.to)) is None:
            raise CommandError(f"there is no agent {arguments.to}; `culture status` lists them")
        nicks, backlog = [agent["agent"]], agent["server"]
    if any(fold(each.server or backlog) != fold(backlog) for each in arguments.after):
        raise CommandError(f"--after can only name a task of the same machine, {backlog}")
    add = partial(
        tasks.add,
        to=nicks[0] if arguments.to else None,
        repository=None if arguments.to else str(repository),
        after=[each.number for each in arguments.after],
    )
    if arguments.files:
        links = await server.upload(machine.connect, arguments.files)
        texts = ["\n".join([text, *links]) for text in texts]
    added: list[Row] = []
    try:
        for text in texts:
            number = await server.ask_with_retries(
                partial(add, text=text, key=secrets.token_hex(12))
            )
            added.append({"server": backlog, "number": number})
            if not arguments.json:
                print(f"Added task {common.wording_for(machine).name(added[-1])}: {_title(text)}")
    finally:
        if added and arguments.json:
            print(json.dumps(added if arguments.list else added[0]))
        if 0 < len(added) < len(texts):
            rest = _title(texts[len(added)])
            warn(f"only {len(added)} of {len(texts)} were added; the rest begin with: {rest}")
    for each in agents:
        if not each.check:
            warn(
                f"{each.nick} has no `check`, so its work will be unchecked; put the command "
                f"that runs your tests in {each.directory / AGENT_FILE}, as `check: make test`"
            )
    if not any(roster.get(fold(nick), {}).get("online") for nick in nicks):
        warn(harmless(f"no agent for it is online, so it waits for `culture start {nicks[0]}`"))


def _title(text: str) -> str:
    return unmasked(clip(text.partition("\n")[0], 80))
