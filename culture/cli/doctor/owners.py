"""Whether each agent has someone here who may command it and approve its work."""

from culture.cli.doctor.findings import Finding, ok, problem, warning
from culture.cli.doctor.setup import Setup
from culture.protocol.names import fold, spellings
from culture.server.store.accounts import open_accounts
from culture.server.store.database import FILE_NAME
from culture.sqlite import StorageFault


def check_owners(setup: Setup) -> list[Finding]:
    machine = setup.machine
    if setup.server is None or not (setup.data / FILE_NAME).exists():
        return []
    try:
        with open_accounts(setup.data, machine.server) as accounts:
            local = [account.name for account in accounts.owners()]
    except StorageFault as fault:
        return [problem(str(fault), "see `culture server logs`")]
    peers = [name for name, link in machine.links.items() if link.trust == "own"]
    peers += machine.mesh.nats.own
    owners = [*local, *(f"the owners of {peer}" for peer in peers)]
    findings = []
    if not owners and any(agent.owners is None for agent in setup.agents):
        findings.append(
            warning(
                "the server has no owner, so nobody can approve what its agents ask to do",
                "run `culture user grant NAME`, or `culture user add NAME --owner`",
            )
        )
    for agent in setup.agents:
        if agent.owners is None or not local:
            continue
        listed = {each for name in agent.owners for each in spellings(machine.server.name, name)}
        if listed.isdisjoint(map(fold, local)):
            findings.append(
                warning(
                    f"the owners of {agent.nick} leave out every owner of this server",
                    f"add {local[0]} to its owners, or remove that key",
                )
            )
    return findings or [ok(", ".join(owners) or "the server has none, and no agent needs them")]
