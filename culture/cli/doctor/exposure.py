"""Who can reach the server, and what leaves the machine in clear."""

import pwd
import socket
from collections.abc import Iterator
from ipaddress import ip_network
from os import getuid
from urllib.parse import urlsplit

from culture.cli.doctor.findings import Finding, ok, or_else, problem, warning
from culture.cli.doctor.setup import Setup
from culture.net.endpoints import is_loopback

_FIRST_PERSONS_UID = 500
_NO_LOGIN = ("nologin", "false")


def check_exposure(setup: Setup) -> list[Finding]:
    findings = [*_listeners(setup), *_guests(setup)] if setup.server else []
    connect, host = setup.machine.connect, setup.machine.server.host
    if setup.server is None and not connect.tls:
        report = warning if connect.allow_plaintext_password else problem
        findings.append(report(f"passwords would go to {host} in clear", "set connect.tls"))
    return or_else(findings, "nothing is open to other machines without TLS")


def check_webhook(setup: Setup) -> Iterator[Finding]:
    """Nothing is posted: the agents say how their last posts went."""
    webhooks = setup.machine.webhooks
    url = urlsplit(webhooks.url or "")
    findings = [
        problem(f"{row['nick']} cannot post: {failure}", f"check webhooks.url in {setup.path}")
        for row in setup.rows
        if (failure := row.get("webhook_problem"))
    ]
    if not webhooks.events:
        findings.append(warning("no alert is ever sent", "list some in webhooks.events"))
    if url.scheme == "http" and url.hostname != "localhost" and not is_loopback(url.hostname or ""):
        findings.append(warning(f"alerts go to {url.hostname} in clear", "use an https:// URL"))
    # The rest of the URL is often the secret.
    places = " and ".join(filter(None, [webhooks.irc_channel, url.hostname]))
    yield from findings or [ok(f"they go to {places}")]


def other_users() -> list[str]:
    return [
        user.pw_name
        for user in pwd.getpwall()
        if user.pw_uid >= _FIRST_PERSONS_UID
        and user.pw_uid != getuid()
        and not user.pw_shell.endswith(_NO_LOGIN)
    ]


def _listeners(setup: Setup) -> Iterator[Finding]:
    server = setup.machine.server
    host = _host(setup)
    if _is_public(host):
        report = warning if setup.machine.connect.allow_plaintext_password else problem
        yield report(
            f"the IRC port on {host} takes passwords from other machines without TLS",
            "set server.host to localhost, and run `culture tls` for a TLS port",
        )
    if _is_public(web := server.http_host or host) and not server.trusted_proxies:
        yield warning(
            f"the console on {web} is open to other machines without TLS, so takes no login",
            "set server.http_host to localhost, and run `culture tls` for HTTPS",
        )
    if any(ip_network(each, strict=False).prefixlen == 0 for each in server.trusted_proxies):
        yield problem(
            "every machine counts as a proxy, so can send passwords in clear under any address",
            "list only the proxy's own address in server.trusted_proxies",
        )
    if server.trusted_proxies and not server.public_url:
        yield warning(
            "links to the console and to files do not lead through the proxy",
            "set server.public_url to the proxy's address",
        )


def _guests(setup: Setup) -> Iterator[Finding]:
    server = setup.machine.server
    tls_host = server.tls.host if server.tls.certificate else None
    is_public = any(map(_is_public, filter(None, [_host(setup), server.http_host, tls_host])))
    is_public |= bool(server.trusted_proxies or server.public_url)
    users = ", ".join(other_users()[:3])
    others = f"this machine's other users ({users})" if users else None
    everyone = "anyone who reaches the server" if is_public else others
    guests = {"always": everyone, "loopback": others}.get(server.guests)
    guests = None if server.password else guests
    report = problem if is_public else warning
    newcomers = everyone if server.registration.before_connect else guests
    if server.registration.enabled and newcomers:
        yield (report if newcomers == everyone else warning)(
            f"{newcomers} can make an account, and so address the agents",
            "turn server.registration off, and use `culture user add`",
        )
    if guests is None:
        return
    yield (report if guests == everyone else warning)(
        f"{guests} can read its open channels, as a stranger",
        "set server.guests to self, and give each person an account with `culture user add`",
    )
    for agent in setup.agents:
        if "*" not in (agent.allow_from or ()):
            continue
        if agent.permissions == "allow":
            yield problem(
                f"{agent.nick} runs any stranger's commands unasked",
                "take * out of its allow_from, or set its permissions to auto",
            )
        else:
            yield warning(
                f"any stranger can have {agent.nick} read its files",
                "take * out of its allow_from",
            )


def _host(setup: Setup) -> str:
    """A running server may have been given its own with a flag."""
    return str((setup.server or {}).get("host", setup.machine.server.host))


def _is_public(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False  # Nothing can listen there, as the check of the ports says.
    return not all(is_loopback(str(address[4][0])) for address in found)
