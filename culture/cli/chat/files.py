"""``--file``, with which a command sends files, and ``culture file get``."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from culture.cli.errors import CommandError
from culture.cli.terminal import harmless

# An agent's shell calls this often, and importing `typing` would slow each call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from culture.client.files import FileHost
    from culture.protocol.files import FileInfo


def add_file_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--file",
        action="append",
        default=[],
        type=lambda text: Path(os.path.abspath(os.path.expanduser(text))),
        dest="files",
        metavar="FILE",
        help="send this file with it; may be repeated",
    )


def check_files(paths: Sequence[Path]) -> None:
    """Refuse now what would fail after the first of them was sent."""
    if not paths:
        return
    from culture.protocol.files import MAX_PER_MESSAGE

    if len(paths) > MAX_PER_MESSAGE:
        raise CommandError(f"send {MAX_PER_MESSAGE} files at most; pack more into an archive")
    for path in paths:
        if not os.access(path, os.R_OK):
            raise CommandError(harmless(f"{path} does not exist, or cannot be read"))
        if not path.is_file():
            cure = "pack it into an archive" if path.is_dir() else "save it to one first"
            raise CommandError(harmless(f"{path} is not a file; {cure}"))


def configure_get(parser: ArgumentParser) -> None:
    from culture.cli.settings import add_config_option

    parser.epilog = f"example:\n  {parser.prog} http://127.0.0.1:7680/files/0f3c.../report.md"
    parser.add_argument("link", metavar="LINK", help="a file's link, or its id")
    parser.add_argument(
        "-o",
        "--output",
        default=".",
        metavar="PATH",
        help="a file, or a folder to put it in under its own name (default: this one)",
    )
    parser.add_argument("--force", action="store_true", help="replace a file that is there")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_config_option(parser)
    parser.set_defaults(run=_get)


def _get(arguments: Namespace) -> None:
    from dataclasses import asdict

    from culture.cli.chat.as_user import use_file_host
    from culture.protocol.files import ID, linked_ids

    ids = [arguments.link] if ID.fullmatch(arguments.link) else linked_ids(arguments.link)
    if len(ids) != 1:
        raise CommandError("give one file's link, as a message shows it, or its id", 2)

    async def fetch(host: "FileHost") -> "tuple[FileInfo, Path]":
        info = await host.describe(ids[0])
        destination = _destination(arguments.output, info.name, arguments.force)
        return await host.download(info, destination), destination

    info, path = use_file_host(arguments.config, fetch)
    if arguments.json:
        print(json.dumps(asdict(info) | {"path": str(path)}))
    else:
        print(harmless(f"Saved {path} ({info.size:,} bytes)."))


def _destination(output: str, name: str, force: bool) -> Path:
    if output == "-":
        raise CommandError("--output takes a file or a folder, not standard output", 2)
    path = Path(os.path.abspath(os.path.expanduser(output)))
    if output.endswith("/") or os.path.isdir(path):
        path /= name
    if os.path.exists(path) and not os.path.isfile(path):
        raise CommandError(harmless(f"{path} is not a regular file; choose another with --output"))
    if os.path.lexists(path) and not force:
        raise CommandError(
            harmless(f"{path} exists; choose another name with --output, or add --force")
        )
    return path
