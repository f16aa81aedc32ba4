"""``culture server backup``."""

from argparse import ArgumentParser, Namespace
from datetime import datetime
from pathlib import Path

from culture.cli.daemons.selection import add_data_options, data_directory
from culture.cli.errors import CommandError
from culture.cli.settings import absolute_path, machine_config
from culture.cli.terminal import progress
from culture.server.store.backup import back_up, files_beside
from culture.server.store.database import FILE_NAME
from culture.sqlite import StorageFault


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture server backup ~/backups"
    parser.add_argument(
        "destination", nargs="?", type=absolute_path, help="a new file, or a folder (default: here)"
    )
    add_data_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    data_dir = data_directory(arguments, machine_config(arguments))
    destination: Path = arguments.destination or Path.cwd()
    if destination.is_dir():
        destination /= f"culture-{datetime.now():%Y%m%d-%H%M%S}.db"
    if not (data_dir / FILE_NAME).exists():
        raise CommandError(f"there is no database in {data_dir}")
    files = files_beside(destination)
    for path in (destination, files):
        if path.exists():
            raise CommandError(f"{path} exists already; choose another name")
    if not destination.parent.is_dir():
        raise CommandError(f"there is no folder {destination.parent}")
    try:
        with progress(f"Copying {data_dir / FILE_NAME}"):
            missing = back_up(data_dir, destination)
    except StorageFault as fault:
        raise CommandError(f"no copy was made: {fault}") from None
    uploads = f", and the uploaded files to {files}" if files.exists() else ""
    print(f"Wrote {destination}{uploads}.")
    if missing:
        print(f"It lacks {missing} of them: they are not in {data_dir}, or were just deleted.")
