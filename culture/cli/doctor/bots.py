"""Whether each bot loads and runs, and who can set it off. No handler is run here."""

from collections.abc import Iterator

from culture.cli.bot.installed import InstalledBots, Row
from culture.cli.doctor import exposure
from culture.cli.doctor.findings import Finding, in_files, or_else, problem, warning
from culture.cli.doctor.setup import Setup
from culture.cli.errors import CommandError
from culture.config.problems import ConfigError, Problem
from culture.services.pidfile import DaemonFiles


def check_bots(setup: Setup) -> list[Finding]:
    if setup.server is None:
        return []
    server = DaemonFiles(setup.home, "server", setup.machine.server.name)
    site = InstalledBots(setup.machine, server, setup.data)
    names = [name for name in site.catalogue.names() if not site.catalogue.is_archived(name)]
    if not names:
        return []
    try:
        findings = [finding for row in site.rows(names) for finding in _check(site, row)]
    except CommandError as error:
        return [problem(str(error), "see `culture server logs`")]
    return or_else(findings, f"nothing is wrong with {', '.join(names)}")


def _check(site: InstalledBots, row: Row) -> Iterator[Finding]:
    name = row["name"]
    slips: list[Problem] = []
    try:
        site.catalogue.load(name, slips.append, with_handler=False)
    except ConfigError as error:
        yield from in_files(error.problems)
        return
    yield from in_files(slips, "warning")
    if report := {"broken": problem, "failing": warning}.get(row["state"]):
        yield report(f"{name}: {row['problem']}", f"see `culture bot inspect {name}`")
    if row["url"] and not row["secret"] and (users := exposure.other_users()):
        yield warning(
            f"this machine's other users ({', '.join(users[:3])}) can post as the bot {name}",
            f"set trigger.secret in {row['file']}",
        )
