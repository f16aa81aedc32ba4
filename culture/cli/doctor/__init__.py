"""``culture doctor``: every check, and each finding with its cure."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from culture.cli.doctor.findings import Finding, in_files, problem
from culture.cli.settings import add_config_option
from culture.cli.terminal import Styled, harmless, print_styled, progress
from culture.config.problems import ConfigError

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "bold red"}


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "examples:\n  culture doctor\n  culture doctor --deep --json"
    parser.add_argument("--deep", action="store_true", help="also call each idle agent's model")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> int:
    found = []
    for area, findings in _examine(arguments):
        for finding in findings:
            found.append({"area": area, **asdict(finding)})
            if not arguments.json:
                _show(area, finding)
    counts = Counter(each["level"] for each in found)
    if arguments.json:
        print(json.dumps(found, indent=2))
    else:
        tally = [
            f"{counts[level]} {level}{'s' * (counts[level] > 1)}"
            for level in ("problem", "warning")
            if counts[level]
        ]
        print(f"\n{' and '.join(tally) or 'All is well'}.")
    return 1 if counts["problem"] else 0


def _examine(arguments: Namespace) -> Iterator[tuple[str, list[Finding]]]:
    from culture.cli.connection.reactor import run_reactor
    from culture.cli.doctor import (
        backends,
        bots,
        configuration,
        daemons,
        exposure,
        files,
        network,
        owners,
        tasks,
    )
    from culture.cli.doctor.setup import Setup
    from culture.net.reactor import reactor

    try:
        setup = Setup.read(arguments)
    except ConfigError as error:
        yield "config", list(in_files(error.problems))
        return
    for area, check in (
        ("config", configuration.check_config),
        ("files", files.check_files),
        ("exposure", exposure.check_exposure),
        ("owners", owners.check_owners),
        ("alerts", exposure.check_webhook),
        ("backends", backends.check_backends),
        ("tasks", tasks.check_tasks),
        ("server", daemons.check_server),
        ("bots", bots.check_bots),
        ("agents", daemons.check_agents),
    ):
        with progress(f"Checking the {area}", logged=False):
            try:
                findings = list(check(setup))
            except OSError as error:
                findings = [problem(f"cannot be checked: {error}", "mend or remove that file")]
        yield area, findings
    if setup.server is None or setup.server["state"] == "running":
        with progress("Waiting for the agents to answer", logged=False):
            areas = run_reactor(reactor, network.check_network(reactor, setup, arguments.deep))
        yield from areas.items()


def _show(area: str, finding: Finding) -> None:
    level = Styled(f"{finding.level:<8}", _COLOURS[finding.level])
    print_styled(level, f" {area:<9} {harmless(finding.text)}")
    if finding.cure:
        print_styled(Styled(f"{'':<9}{'cure':<10}", "dim"), harmless(finding.cure))
