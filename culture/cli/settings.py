"""The machine's config, as commands read it."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from os.path import abspath, lexists
from pathlib import Path
from typing import TypeVar

from culture.cli.errors import CommandError
from culture.config.home import Home
from culture.config.loading import find_suffix, load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError, Problem

T = TypeVar("T")


def absolute_path(text: str) -> Path:
    return Path(abspath(Path(text).expanduser()))


def checked(kind: Callable[[str], T]) -> Callable[[str], T]:
    """An argument's ``type``, from a function of `culture.config.values`."""

    def convert(text: str) -> T:
        try:
            return kind(text)
        except ValueError as error:
            raise ArgumentTypeError(f"{text!r} {error}") from None

    return convert


def add_config_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=absolute_path, metavar="FILE", help="use this, not ~/.culture/server.yaml"
    )


def print_warning(warning: Problem) -> None:
    print(f"warning: {warning}", file=sys.stderr)


def config_path(arguments: Namespace) -> Path:
    """The file to edit, once any legacy one is migrated. It may not exist yet."""
    try_migration(arguments)
    given: Path | None = arguments.config
    if given:
        return given
    return load_machine().path or Home.locate().config


def machine_config(arguments: Namespace) -> MachineConfig:
    """Read the file, with its warnings printed. A legacy one is migrated first."""
    try_migration(arguments)
    return load_machine(getattr(arguments, "config", None), print_warning)


def registered_suffix(machine: MachineConfig, name: str) -> str:
    suffix = find_suffix(machine, name)
    if suffix is None:
        known = ", ".join(machine.agents)
        cure = f"the agents are {known}" if known else "make one with `culture agent create`"
        raise CommandError(f"no agent {name} is registered; {cure}")
    return suffix


def try_migration(arguments: Namespace) -> None:
    """A legacy file that cannot be migrated still loads, so the command goes on."""
    try:
        notes = migrate_legacy(getattr(arguments, "config", None))
    except (ConfigError, OSError) as error:
        notes = [f"warning: a legacy config was not migrated: {error}"]
    for note in notes:
        print(note, file=sys.stderr)


def migrate_legacy(given: Path | None) -> list[str]:
    if not _next_migration(given):
        return []
    from culture.config.migration import migrate
    from culture.config.saving import editing

    notes = []
    with editing():
        # The home may hold two: server.yaml itself, and agents.yaml beside it.
        for _ in range(2):
            if paths := _next_migration(given):
                notes += migrate(*paths)
    return notes


def _next_migration(given: Path | None) -> tuple[Path, Path] | None:
    """A file that was named is converted in place, so that the same command keeps working."""
    home = Home.locate()
    candidates = (
        [(given, given)]
        if given
        else [(home.config, home.config), (home.legacy_config, home.config)]
    )
    for source, target in candidates:
        try:
            if lexists(source) and load_machine(source).legacy:
                return source, target
        except ConfigError:
            return None  # Whoever reads it reports it.
    return None
