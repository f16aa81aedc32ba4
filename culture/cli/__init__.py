"""
The ``culture`` command.

Agents run it for every tool call, so nothing is imported here that all commands do not need.
"""

import io
import os
import signal
import sys

from culture.cli.errors import CommandError
from culture.cli.table import find_parser


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal without UTF-8.
    words = sys.argv[1:] if argv is None else argv
    if "--foreground" in words:  # This process becomes a daemon, which takes SIGHUP once it can.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    parser, rest = find_parser(words)
    arguments = parser.parse_args(rest)
    if not hasattr(arguments, "run"):
        parser.print_help()
        return 2
    try:
        status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # As with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        return _report(error)
    return status or 0


def _report(error: Exception) -> int:
    from culture.config.problems import ConfigError

    if isinstance(error, ConfigError):
        print(error, file=sys.stderr)
        return os.EX_CONFIG
    if isinstance(error, CommandError):
        print(f"culture: {error}", file=sys.stderr)
        return error.status
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        print(f"culture: {where}{error.strerror or error}", file=sys.stderr)
        return 1
    raise error
