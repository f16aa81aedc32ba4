"""The ``culture agent`` commands that edit config files."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from culture.cli import processes
from culture.cli.agent import start_agents
from culture.cli.errors import CommandError
from culture.cli.settings import (
    absolute_path,
    add_config_option,
    checked,
    config_path,
    machine_config,
    migrate_legacy,
    print_warning,
    registered_suffix,
)
from culture.config import values
from culture.config.declarations import AGENT_FILE
from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.registry import AgentFile, Manifest
from culture.config.saving import editing
from culture.protocol.names import fold, full_nick
from culture.services.pidfile import DaemonFiles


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


def configure_register(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent register ~/git/project"
    parser.add_argument(
        "directory",
        nargs="?",
        type=absolute_path,
        default=".",
        metavar="DIR",
        help=f"the directory of a {AGENT_FILE} (default: here)",
    )
    parser.add_argument("--suffix", help="only this one of the file's agents")
    add_config_option(parser)
    parser.set_defaults(run=_register)


def configure_unregister(parser: ArgumentParser) -> None:
    _add_agent(parser)
    parser.set_defaults(run=_unregister)


def configure_archive(parser: ArgumentParser) -> None:
    _add_agent(parser)
    parser.set_defaults(run=_archive, archived=True)


def configure_unarchive(parser: ArgumentParser) -> None:
    _add_agent(parser)
    parser.set_defaults(run=_archive, archived=False)


def configure_migrate(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture agent migrate"
    add_config_option(parser)
    parser.set_defaults(run=_migrate)


def _add_agent(parser: ArgumentParser) -> None:
    parser.epilog = f"example:\n  {parser.prog} reviewer"
    parser.add_argument("agent", metavar="AGENT", help="a suffix or a nick")
    add_config_option(parser)


def create_agent(config: Path, name: str, directory: Path, settings: Mapping[str, object]) -> str:
    """Declare and register an agent, and return its suffix. Either both are done or neither."""
    with editing():
        manifest = Manifest.open(config)
        server = manifest.machine.server.name
        suffix = full_nick(server, name)[len(server) + 1 :] or name
        file = AgentFile(directory)
        if declared := file.find(suffix):
            raise CommandError(
                f"{file.document.path} declares {declared} already; "
                f"edit it there, and run `culture agent register {directory}`"
            )
        file.declare({"suffix": suffix, **settings})
        agent = file.read(server, suffix)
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


def _register(arguments: Namespace) -> None:
    directory: Path = arguments.directory
    if directory.name == AGENT_FILE and directory.is_file():
        directory = directory.parent
    config = config_path(arguments)
    with editing():
        manifest = Manifest.open(config)
        file = AgentFile(directory, print_warning)
        suffixes = _chosen(file, arguments.suffix)
        for suffix in suffixes:
            file.read(manifest.machine.server.name, suffix)
        added = {suffix: manifest.add(suffix, directory) for suffix in suffixes}
        manifest.save()
    for suffix, is_new in added.items():
        print(f"{'Registered' if is_new else 'Already registered:'} {suffix} → {directory}")


def _chosen(file: AgentFile, wanted: str | None) -> list[str]:
    path = file.document.path
    suffixes = file.suffixes()
    if not suffixes:
        cause = "declares no agent" if path.exists() else "does not exist"
        if path.with_suffix(".yml").exists():
            raise CommandError(f"{path} {cause}; rename culture.yml to {AGENT_FILE}")
        raise CommandError(f"{path} {cause}; `culture agent create NAME` writes one")
    chosen = [each for each in suffixes if wanted is None or fold(each) == fold(wanted)]
    if not chosen:
        raise CommandError(f"{path} declares {', '.join(suffixes)}, not {wanted}")
    return chosen


def unregister_agent(config: Path, name: str) -> None:
    with editing():
        manifest = Manifest.open(config)
        suffix = registered_suffix(manifest.machine, name)
        manifest.remove(suffix)
        manifest.save()
    _stop(full_nick(manifest.machine.server.name, suffix))
    print(f"Unregistered {suffix}. Its {AGENT_FILE} is unchanged.")


def _unregister(arguments: Namespace) -> None:
    unregister_agent(config_path(arguments), arguments.agent)


def _archive(arguments: Namespace) -> None:
    config = config_path(arguments)
    with editing():
        machine = Manifest.open(config).machine
        agent = load_agent(machine, registered_suffix(machine, arguments.agent))
        if agent.archived != arguments.archived:
            file = AgentFile(agent.directory)
            file.put(agent.suffix, "archived", arguments.archived)
            file.save()
    if arguments.archived:
        _stop(agent.nick)
        print(f"{agent.nick} is archived.")
    else:
        print(f"{agent.nick} is not archived. Start it with `culture agent start {agent.suffix}`.")


def _stop(nick: str) -> None:
    processes.stop([DaemonFiles(Home.locate(), "agent", nick)])


def _migrate(arguments: Namespace) -> None:
    notes = migrate_legacy(arguments.config)
    if not notes:
        # A file with errors is passed over above; these calls report them.
        load_machine(arguments.config)
        if not arguments.config and (legacy := Home.locate().legacy_config).exists():
            load_machine(legacy)
    print("\n".join(notes) or "Nothing to migrate: there is no config in the legacy format.")
