"""The ``culture agent`` commands that keep this machine's list of agents."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from culture.cli.account.taken_names import refuse_taken_name
from culture.cli.agent.open_requests import how_to_settle, open_requests, stranded
from culture.cli.daemons import processes
from culture.cli.daemons.selection import files_of_agent
from culture.cli.errors import CommandError
from culture.cli.settings import (
    absolute_path,
    add_config_option,
    config_path,
    migrate_legacy,
    print_warning,
    registered_suffix,
)
from culture.config.declarations import AGENT_FILE
from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.registry import AgentFile, Manifest
from culture.config.saving import editing
from culture.protocol.names import fold, full_nick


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
    _add_force(parser)
    parser.set_defaults(run=_unregister)


def configure_archive(parser: ArgumentParser) -> None:
    _add_agent(parser)
    _add_force(parser)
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


def _add_force(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="even if it has open requests")


def _register(arguments: Namespace) -> None:
    from culture.contracts.discovery import option_names

    directory: Path = arguments.directory
    if directory.name == AGENT_FILE and directory.is_file():
        directory = directory.parent
    config = config_path(arguments)
    with editing():
        manifest = Manifest.open(config)
        file = AgentFile(directory, print_warning)
        suffixes = _chosen(file, arguments.suffix)
        for suffix in suffixes:
            file.read(manifest.machine, suffix, option_names())
            refuse_taken_name(manifest.machine.server.name, suffix)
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


def unregister_agent(config: Path, name: str, *, force: bool) -> None:
    with editing():
        manifest = Manifest.open(config)
        if fold(name) in (each.nick for each in stranded(manifest.machine)):
            nick = suffix = name
            _refuse_open_requests(nick, force)
        else:
            suffix = registered_suffix(manifest.machine, name)
            nick = full_nick(manifest.machine.server.name, suffix)
            _refuse_open_requests(nick, force)
            manifest.remove(suffix)
            manifest.save()
    _stop(nick, "registered again")
    Home.locate().registration(nick).unlink(missing_ok=True)
    print(f"Unregistered {suffix}. Its {AGENT_FILE} is unchanged.")


def _unregister(arguments: Namespace) -> None:
    unregister_agent(config_path(arguments), arguments.agent, force=arguments.force)


def _refuse_open_requests(nick: str, force: bool) -> None:
    if not force and (requests := open_requests(nick)):
        raise CommandError(
            f"{nick} has {requests}; {how_to_settle(nick)}. To leave them unanswered, add --force"
        )


def _archive(arguments: Namespace) -> None:
    config = config_path(arguments)
    with editing():
        machine = Manifest.open(config).machine
        agent = load_agent(machine, registered_suffix(machine, arguments.agent))
        if agent.archived != arguments.archived:
            if arguments.archived:
                _refuse_open_requests(agent.nick, arguments.force)
            file = AgentFile(agent.directory)
            file.put(agent.suffix, "archived", arguments.archived)
            file.save()
    if arguments.archived:
        _stop(agent.nick, "unarchived")
        print(f"{agent.nick} is archived.")
    else:
        print(f"{agent.nick} is not archived. Start it with `culture agent start {agent.suffix}`.")


def _stop(nick: str, comeback: str) -> None:
    processes.stop([files_of_agent(nick)])
    if requests := open_requests(nick):
        print(f"{nick} leaves {requests}, to be taken up if it is {comeback} and started.")


def _migrate(arguments: Namespace) -> None:
    notes = migrate_legacy(arguments.config)
    if not notes:
        # A file with errors is passed over above; these calls report them.
        load_machine(arguments.config)
        if not arguments.config and (legacy := Home.locate().legacy_config).exists():
            load_machine(legacy)
    print("\n".join(notes) or "Nothing to migrate: there is no config in the legacy format.")
