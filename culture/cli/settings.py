"""The machine's config, as commands read it."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import Problem


def add_config_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="use this instead of ~/.culture/server.yaml"
    )


def print_warning(warning: Problem) -> None:
    print(f"warning: {warning}", file=sys.stderr)


def machine_config(arguments: Namespace) -> MachineConfig:
    """Read the file, with its warnings printed."""
    return load_machine(getattr(arguments, "config", None), print_warning)
