"""Whether the server and the agents are up, by their own account."""

from collections.abc import Iterator

from culture.cli.doctor.findings import Finding, ok, problem
from culture.cli.doctor.setup import Setup
from culture.cli.ports import port_problems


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
        ports = (status[key] for key in ("port", "http_port", "tls_port"))
        listed = ", ".join(str(port) for port in ports if port)
        yield ok(f"{config.name} is running on {status['host']}, ports {listed}")


def check_agents(setup: Setup) -> Iterator[Finding]:
    """Only what is wrong: it is the probe that shows an agent to be well."""
    for row in setup.rows:
        nick = row["nick"]
        if row["pid"] is None:
            cure = f"run `culture start {nick}`, or `culture agent archive {nick}`"
            yield problem(f"{nick} is not running", cure)
        elif row["problem"]:
            yield problem(f"{nick}: {row['problem']}", f"see `culture agent logs {nick}`")
