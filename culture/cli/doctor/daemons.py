"""Whether the server and the agents are up, by their own account."""

from collections.abc import Iterator

from culture.cli.agent.open_requests import stranded
from culture.cli.doctor.findings import Finding, ok, problem, warning
from culture.cli.doctor.setup import Setup
from culture.cli.server.ports import port_problems
from culture.services.launching import invocation_of, is_managed_elsewhere
from culture.services.pidfile import DaemonFiles


def check_server(setup: Setup) -> Iterator[Finding]:
    config, status = setup.machine.server, setup.server
    if status is None:
        yield ok(f"{config.name} is on another machine, {config.host}")
    elif status["state"] == "stopped":
        yield from (problem(cause, cure) for cause, cure in port_problems(setup.machine))
        yield problem(f"{config.name} is not running", "run `culture up`")
    elif status["state"] != "running":
        yield problem(f"{config.name} is {status['state']}", "see `culture server logs`")
    elif status["port"] != config.port:
        yield problem(
            f"{config.name} listens on port {status['port']}, but agents look on {config.port}",
            f"restart it, or correct server.port in {setup.path}",
        )
    else:
        ports = (status.get(key) for key in ("port", "http_port", "tls_port", "https_port"))
        listed = ", ".join(str(port) for port in ports if port)
        yield ok(f"{config.name} is running on {status['host']}, ports {listed}")
        if status["tls_port"] and config.tls.http_port is not None and not status.get("https_port"):
            yield problem(
                f"{config.name} could not open port {config.tls.http_port} for HTTPS",
                f"choose another as server.tls.http_port in {setup.path}, and restart it",
            )
    yield from _keeping(DaemonFiles(setup.home, "server", config.name))


def check_agents(setup: Setup) -> Iterator[Finding]:
    """Only what is wrong: it is the probe that shows an agent to be well."""
    for row in setup.rows:
        nick = row["nick"]
        files = DaemonFiles(setup.home, "agent", nick)
        yield from _keeping(files)
        if row["pid"] is None and not files.is_wanted():
            cure = f"run `culture start {nick}`, or `culture agent archive {nick}`"
            yield problem(f"{nick} is not running", cure)
        elif row["pid"] is not None and row["problem"]:
            cure = row["cure"] or f"see `culture agent logs {nick}`"
            yield problem(f"{nick}: {row['problem']}", cure)
    yield from (problem(each.cause, each.cure) for each in stranded(setup.machine))


def _keeping(files: DaemonFiles) -> Iterator[Finding]:
    history = files.history()
    if files.pid() is None:
        if history["kept"]:
            text = f"{files.name} is being restarted: {history['last_exit']}"
            yield problem(text, f"see {files.log}")
    elif not history["kept"] and not is_managed_elsewhere(files):
        yield warning(
            f"{files.name} runs unkept: nothing would restart it after a crash",
            "run `culture up`" if invocation_of(files) else "stop it, then run `culture up`",
        )
