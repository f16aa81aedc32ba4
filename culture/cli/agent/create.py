"""``culture agent create`` and ``join``."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from culture.cli.account.taken_names import refuse_taken_name
from culture.cli.agent.lifecycle import start_agents
from culture.cli.errors import CommandError
from culture.cli.settings import (
    absolute_path,
    add_config_option,
    checked,
    config_path,
    machine_config,
)
from culture.config import values
from culture.config.loading import find_suffix
from culture.config.registry import AgentFile, Manifest
from culture.config.saving import editing
from culture.protocol.names import full_nick


def configure_create(parser: ArgumentParser) -> None:
    parser.epilog = f"example:\n  {parser.prog} reviewer --backend codex --channel '#reviews'"
    parser.add_argument("name", type=checked(values.suffix), help="its nick is <server>-NAME")
    parser.add_argument(
        "--directory",
        type=absolute_path,
        default=".",
        metavar="DIR",
        help="where it works (default: here)",
    )
    parser.add_argument("--backend", default="claude", help="claude, codex, copilot or acp")
    parser.add_argument("--model", help="default: the backend's")
    parser.add_argument(
        "--channel",
        dest="channels",
        action="append",
        type=checked(values.channel),
        metavar="CHANNEL",
        help="a channel to join; may be repeated (default: #general)",
    )
    parser.add_argument("--system-prompt", metavar="TEXT", help="its role")
    parser.add_argument("--acp-command", metavar="COMMAND", help="the program, for --backend acp")
    add_config_option(parser)
    parser.set_defaults(run=_create)


def configure_join(parser: ArgumentParser) -> None:
    configure_create(parser)
    parser.set_defaults(run=_join)


def create_agent(config: Path, name: str, directory: Path, settings: Mapping[str, object]) -> str:
    """Declare and register an agent, and return its suffix. Either both are done or neither."""
    with editing():
        manifest = Manifest.open(config)
        server = manifest.machine.server.name
        suffix = full_nick(server, name)[len(server) + 1 :] or name
        refuse_taken_name(server, suffix)
        file = AgentFile(directory)
        if declared := file.find(suffix):
            is_registered = find_suffix(manifest.machine, declared) is not None
            register = f"agent register {shlex.quote(str(directory))}"
            next_step = "reload" if is_registered else register
            raise CommandError(
                f"{file.document.path} declares {declared} already; "
                f"edit it there, and run `culture {next_step}`"
            )
        file.declare({"suffix": suffix, **settings})
        agent = file.read(manifest.machine, suffix)
        manifest.add(suffix, directory)
        file.save()
        manifest.save()
    print(f"Created {agent.nick} in {file.document.path}.")
    return suffix


def _declare(arguments: Namespace) -> str:
    from culture.contracts.discovery import find_backend
    from culture.contracts.interfaces import BackendError

    try:
        find_backend(arguments.backend)
    except BackendError as error:
        raise CommandError(str(error)) from None
    if not arguments.directory.is_dir():
        raise CommandError(f"{arguments.directory} is not a directory; make it first")
    if arguments.acp_command and arguments.backend != "acp":
        raise CommandError("--acp-command needs --backend acp", 2)
    keys = ("backend", "model", "channels", "system_prompt", "acp_command")
    settings = {key: value for key in keys if (value := getattr(arguments, key))}
    return create_agent(config_path(arguments), arguments.name, arguments.directory, settings)


def _create(arguments: Namespace) -> None:
    print(f"Start it with `culture agent start {_declare(arguments)}`.")


def _join(arguments: Namespace) -> int:
    suffix = _declare(arguments)
    return start_agents(machine_config(arguments), [suffix], skip_archived=False)
