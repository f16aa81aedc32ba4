"""``culture reload``: SIGHUP, and what came of it."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

from culture.cli.daemons import processes
from culture.cli.daemons.selection import agent_files, running_agents, running_servers
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, print_warning
from culture.cli.terminal import harmless, progress
from culture.config.loading import load_agents, load_machine
from culture.config.problems import ConfigError
from culture.services.pidfile import DaemonFiles

_ANSWER_SECONDS = 30


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture reload\n  culture reload reviewer"
    parser.add_argument(
        "agents", nargs="*", metavar="AGENT", help="by default, the server and every agent"
    )
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> int:
    named = [agent_files(arguments, name) for name in arguments.agents]
    daemons = named or [*running_servers(arguments), *running_agents(arguments)]
    if not daemons:
        print("Nothing is running.")
    errors: dict[str, None] = {}
    status = 0
    for files in daemons:
        try:
            outcome = reload(files)
        except CommandError as error:
            print(f"culture: {error}", file=sys.stderr)
            status = error.status
            continue
        print(f"The {files.role} {files.name}: {outcome['summary']}.", flush=True)
        if outcome["needing_restart"]:
            print(f"  It needs a restart for {', '.join(outcome['needing_restart'])}.")
        errors |= dict.fromkeys((outcome["error"] or "").splitlines())
    _print_warnings(arguments)
    for line in errors:
        print(harmless(line), file=sys.stderr)
    return os.EX_CONFIG if errors else status


def _print_warnings(arguments: Namespace) -> None:
    """A daemon only logs a key that it ignores, and the person has just typed it."""
    from culture.contracts.discovery import option_names

    with suppress(ConfigError):  # The daemons have reported it.
        load_agents(load_machine(arguments.config, print_warning), print_warning, option_names())


def reload(files: DaemonFiles) -> dict[str, Any]:
    """What the daemon says came of it. Raises `CommandError`."""
    before = None
    for _ in processes.polling(_ANSWER_SECONDS):  # It cannot answer before it has started.
        if (before := files.facts()) is not None or not files.is_wanted():
            break
    if before is None:
        state = "is still starting" if files.is_wanted() else "is not running"
        raise CommandError(f"the {files.role} {files.name} {state}")
    with suppress(ProcessLookupError):
        os.kill(before["pid"], signal.SIGHUP)
    with progress(f"Reloading {files.name}", logged=False):
        for _ in processes.polling(_ANSWER_SECONDS):
            outcome: dict[str, Any] | None = (files.facts() or before)["reload"]
            if outcome and outcome != before["reload"]:
                return outcome
    raise CommandError(f"the {files.role} {files.name} did not answer; see {files.log}")
