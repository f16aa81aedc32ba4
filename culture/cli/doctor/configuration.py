"""Whether each daemon could start from the files as they are now."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from culture.cli.doctor.findings import Finding, in_files, or_else, problem, warning
from culture.cli.doctor.setup import Setup
from culture.config.problems import ConfigError
from culture.net.certificates import ServerCertificate, read_certificates
from culture.net.trust import client_options
from culture.server.federation.settings import read_plan
from culture.services.credentials import agent_password
from culture.services.telemetry import plan_recorder

_NOTICE_OF_EXPIRY = timedelta(days=14)


def check_config(setup: Setup) -> list[Finding]:
    findings = [*in_files(setup.errors), *in_files(setup.warnings, "warning")]
    for read in _readers(setup):
        try:
            read()
        except ConfigError as error:
            findings += in_files(error.problems)
    findings += _expiry(setup)
    findings += _stale(setup)
    what = f"{setup.path} is" if setup.machine.path else "there is no file, and the defaults are"
    return or_else(findings, f"{what} in order")


def _readers(setup: Setup) -> Iterator[Callable[[], object]]:
    """What the daemons themselves read at a start, beyond the YAML."""
    machine, home, tls = setup.machine, setup.home, setup.machine.server.tls
    yield partial(plan_recorder, machine, "server", machine.server.name)
    if machine.connect.tls:
        yield partial(client_options, machine.server.host, machine.connect)
    for agent in setup.agents:
        if agent.password_file or home.enrolment(agent.nick).exists():
            yield partial(agent_password, home, agent)
    if setup.server is None:
        return
    yield partial(read_plan, machine, home)
    if tls.certificate:
        yield partial(ServerCertificate, tls.certificate, tls.key)


def _expiry(setup: Setup) -> Iterator[Finding]:
    path = setup.machine.server.tls.certificate
    try:
        certificates = read_certificates(path) if path and setup.server else []
    except ConfigError:
        return  # Its reader has said so.
    for certificate in certificates[:1]:
        end, now = certificate.to_cryptography().not_valid_after_utc, datetime.now(UTC)
        cure = "renew it, then run `culture reload`"
        if end < now:
            yield problem(f"{path} expired on {end:%Y-%m-%d}", cure)
        elif end < now + _NOTICE_OF_EXPIRY:
            yield warning(f"{path} expires on {end:%Y-%m-%d}", cure)


def _stale(setup: Setup) -> Iterator[Finding]:
    for files in setup.daemons():
        reload = (files.facts() or {}).get("reload") or {}
        who = f"the {files.role} {files.name}"
        if reload.get("error"):
            yield warning(f"{who} refused its last reload", "mend the config; run `culture reload`")
        if keys := reload.get("needing_restart"):
            yield warning(f"{who} runs with the old {', '.join(keys)}", "restart it")
