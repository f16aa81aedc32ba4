"""``culture link invite`` and ``join``: setting up a direct link between two machines."""

import secrets
import socket
import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime
from os.path import lexists
from pathlib import Path
from typing import get_args

from culture.cli.daemons.reload import reload
from culture.cli.errors import CommandError
from culture.cli.link.invitation import Invitation
from culture.cli.settings import add_config_option, checked, config_path
from culture.config import values
from culture.config.home import Home
from culture.config.mesh import Trust
from culture.config.registry import Manifest
from culture.config.saving import editing, save
from culture.protocol.names import fold
from culture.server.federation.wire.names import clash
from culture.services.pidfile import DaemonFiles

_CERTIFICATE_DAYS = 3650


def configure_invite(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture link invite thor --host spark.example.com"
    name = checked(values.server_name)
    parser.add_argument("peer", metavar="NAME", type=name, help="the other server's name")
    parser.add_argument(
        "--host", type=checked(values.host), help="how it reaches this machine (default: its name)"
    )
    parser.add_argument("--name", type=name, help="this server's name, if it has no config yet")
    _add_shared_options(parser)
    parser.set_defaults(run=_invite)


def configure_join(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture link join - < invitation.txt"
    parser.add_argument("invitation", metavar="STRING", help="the invitation, or - to read it")
    _add_shared_options(parser)
    parser.set_defaults(run=_join)


def _add_shared_options(parser: ArgumentParser) -> None:
    trust = parser.add_mutually_exclusive_group()
    trust.add_argument("--trust", choices=get_args(Trust), help="in the other (default: full)")
    trust.add_argument(
        "--own",
        dest="trust",
        action="store_const",
        const="own",
        help="both machines are yours: the other's owners are owners here",
    )
    parser.add_argument("--force", action="store_true", help="replace a link of that name")
    add_config_option(parser)


def _invite(arguments: Namespace) -> None:
    from cryptography.hazmat.primitives.serialization import Encoding

    from culture.net.certificates import read_certificates

    path, secret = config_path(arguments), secrets.token_urlsafe(32)
    host = arguments.host or socket.gethostname()
    with editing():
        manifest = _open(path, arguments.name, "leave out --name")
        peer = _add_link(manifest, arguments.peer, arguments.trust, arguments.force)
        _listen_with_tls(manifest, host)
        server = manifest.machine.server
        assert server.tls.certificate is not None
        certificate = read_certificates(server.tls.certificate)[0].to_cryptography()
        _save(manifest, peer, secret)
    pem = certificate.public_bytes(Encoding.PEM).decode()
    own = manifest.machine.links[peer].trust == "own"
    print(Invitation(server.name, peer, host, server.tls.port, secret, pem, own), flush=True)
    where = f"{server.tls.host or server.host} port {server.tls.port}"
    print(
        f"\nThat is a secret. On {peer}, run `culture link join` with it.\n"
        f"{server.name} will listen with TLS on {where}, which {peer} must reach as {host}.\n"
        f"{_https(server.tls.http_port)}{_ownership(manifest, peer)}",
        end="",
        file=sys.stderr,
    )
    print(_reload_server(server.name), file=sys.stderr)


def _join(arguments: Namespace) -> None:
    given = arguments.invitation
    text = sys.stdin.buffer.read(2**17).decode("utf-8-sig", "replace") if given == "-" else given
    invitation, path = Invitation.parse(text), config_path(arguments)
    with editing():
        cure = f"on {invitation.server}, run `culture link invite` with that name"
        manifest = _open(path, invitation.guest, cure)
        offered: Trust = "own" if invitation.own else "full"
        peer = _add_link(manifest, invitation.server, arguments.trust, arguments.force, offered)
        pinned = Home.locate().link_secret(peer).with_suffix(".pem")
        manifest.put(("links", peer, "host"), invitation.host)
        manifest.put(("links", peer, "port"), invitation.port)
        manifest.put(("links", peer, "pinned_certificate"), str(pinned))
        Home.locate().create(pinned.parent)
        save(pinned, invitation.certificate)
        _save(manifest, peer, invitation.secret)
    print(f"{invitation.guest} will dial {peer} at {invitation.host} port {invitation.port}.")
    if invitation.own and (trust := manifest.machine.links[peer].trust) != "own":
        print(f"Its trust in {peer} is {trust}; --own would make the owners there owners here.")
    print(_ownership(manifest, peer), end="", flush=True)
    print(_reload_server(invitation.guest))


def _open(path: Path, name: str | None, cure: str) -> Manifest:
    """A server that has no config yet takes ``name``. One that has keeps its own."""
    is_new = not lexists(path)
    manifest = Manifest.open(path)
    if is_new:
        manifest.put(("sleep_start",), "off")  # As `culture up` would have it.
        if name is not None:
            manifest.put(("server", "name"), name)
    server = manifest.machine.server
    if name is not None and fold(name) != fold(server.name):
        raise CommandError(
            f"this server is named {server.name}, not {name}; "
            f"{cure}, or change server.name in {path}"
        )
    if server.nick_policy == "open":
        raise CommandError(f"links need nicks with a prefix; change server.nick_policy in {path}")
    return manifest


def _add_link(
    manifest: Manifest, name: str, trust: Trust | None, force: bool, default: Trust = "full"
) -> str:
    """Returns the name as the config spells it. With no ``trust``, a known link keeps its own."""
    machine = manifest.machine
    known = next((each for each in machine.links if fold(each) == fold(name)), None)
    if why := clash(name, [machine.server.name, *(e for e in machine.links if e != known)]):
        raise CommandError(why)
    if known is not None and not force:
        raise CommandError(f"there is a link to {known} already; --force gives it a new secret")
    trust = trust or (machine.links[known].trust if known else default)
    manifest.put(("links", known or name, "trust"), trust)
    return known or name


def _listen_with_tls(manifest: Manifest, host: str) -> None:
    from culture.net.certificates import self_signed

    tls, home = manifest.machine.server.tls, Home.locate()
    if tls.certificate is not None:
        return
    certificate, key = home.root / "tls" / "certificate.pem", home.root / "tls" / "key.pem"
    if not certificate.exists():
        try:
            certificate_pem, key_pem = self_signed([host], datetime.now(UTC), _CERTIFICATE_DAYS)
        except ValueError as error:
            raise CommandError(f"a certificate cannot hold the name {host}: {error}") from None
        home.create(key.parent)
        save(key, key_pem.decode())
        save(certificate, certificate_pem.decode())
    manifest.put(("server", "tls", "host"), tls.host or ("::" if ":" in host else "0.0.0.0"))
    manifest.put(("server", "tls", "certificate"), str(certificate))
    manifest.put(("server", "tls", "key"), str(key))


def _save(manifest: Manifest, peer: str, secret: str) -> None:
    home = Home.locate()
    path = manifest.machine.links[peer].secret_file or home.link_secret(peer)
    home.create(path.parent)
    save(path, f"{secret}\n")
    manifest.save()


def _https(port: int | None) -> str:
    if port is None:
        return ""
    return f"Its console is then on port {port} there, unless server.tls.http_port is off.\n"


def _ownership(manifest: Manifest, peer: str) -> str:
    """A warning line if the link is `own`, and otherwise nothing."""
    if manifest.machine.links[peer].trust != "own":
        return ""
    return (
        f"The owners of {peer} will be owners here, and can have the agents run commands as you. "
        f"If {peer} is not yours, set links.{peer}.trust to full in {manifest.machine.path}.\n"
    )


def _reload_server(server: str) -> str:
    """Have the server take up the link if it is running. Returns what is left to do."""
    files = DaemonFiles(Home.locate(), "server", server)
    if files.pid() is None:
        return "Start it with `culture up`; `culture link list` then shows the link."
    try:
        outcome = reload(files)
    except CommandError as error:
        outcome = {"error": str(error)}
    if outcome["error"]:
        raise CommandError(
            f"the link is saved, but {server} has not taken it up: {outcome['error']}; "
            "mend that, then run `culture reload`"
        )
    if keys := outcome["needing_restart"]:
        return f"{server} has reloaded, but needs a restart for {', '.join(keys)}."
    return f"{server} has taken it up; `culture link list` shows the link."
