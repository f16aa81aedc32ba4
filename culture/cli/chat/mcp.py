"""``culture mcp``."""

import os
import sys
from argparse import ArgumentParser, Namespace

from culture.cli.errors import CommandError
from culture.ipc.mcp import ToolServer


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "CULTURE_NICK names the running agent whose tools are served.\n\n"
        "example:\n  CULTURE_NICK=spark-reviewer culture mcp"
    )
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    nick = os.environ.get("CULTURE_NICK")
    if not nick:
        raise CommandError("set CULTURE_NICK to the nick of a running agent, such as spark-claude")
    ToolServer(nick, sys.stdout.buffer).serve(sys.stdin.buffer)
