"""The links that a config asks for, with their secrets read and their faults found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from culture.config.connection import Connect
from culture.config.home import Home
from culture.config.installation import extra_command
from culture.config.machine import MachineConfig
from culture.config.mesh import Link, Nats
from culture.config.problems import ConfigError, Problem
from culture.net.endpoints import is_loopback
from culture.net.trust import client_options
from culture.server.federation.wire.names import clash

MIN_SECRET_LENGTH = 12
_MAX_SECRET_BYTES = 65536


@dataclass(frozen=True)
class DirectLink:
    name: str
    config: Link
    secret: str = field(repr=False)
    # How to verify the peer, if it is dialled with TLS.
    tls: Any = field(default=None, compare=False)


@dataclass(frozen=True)
class Plan:
    links: list[DirectLink]
    nats: Nats | None = None
    nats_password: str | None = field(default=None, repr=False)


class _Fault(ValueError):
    pass


def read_plan(machine: MachineConfig, home: Home) -> Plan:
    """Raises `ConfigError`, with every fault."""
    server, nats = machine.server, machine.mesh.nats
    links, password, faults = [], None, []
    if (machine.links or nats.servers) and server.nick_policy == "open":
        faults.append("links need nicks with a prefix; change server.nick_policy from open")
    if (machine.links or nats.servers) and (why := clash(server.name, [])):
        faults.append(f"server.name: {why}")
    names = list(machine.links)
    for index, (name, link) in enumerate(machine.links.items()):
        try:
            if why := clash(name, [server.name, *names[:index]]):
                raise _Fault(why)
            links.append(_direct(name, link, home))
        except (_Fault, ConfigError) as fault:
            faults.append(f"the link to {name}: {fault}")
    try:
        password = _check_nats(nats) if nats.servers else None
    except _Fault as fault:
        faults.append(f"mesh.nats: {fault}")
    if faults:
        raise ConfigError([Problem(machine.path or home.config, None, each) for each in faults])
    return Plan(links, nats if nats.servers else None, password)


def is_this_machine(host: str) -> bool:
    return host == "localhost" or is_loopback(host)


def _direct(name: str, link: Link, home: Home) -> DirectLink:
    secret = link.secret or _read_private(link.secret_file or home.link_secret(name))
    if len(secret) < MIN_SECRET_LENGTH:
        raise _Fault(f"its secret must have {MIN_SECRET_LENGTH} characters or more")
    if link.host is None:
        return DirectLink(name, link, secret)
    near = is_this_machine(link.host)
    named_trust = link.ca_file or link.pinned_certificate
    if link.tls or (link.tls is None and (named_trust or not near)):
        trusted = Connect(True, link.ca_file, link.pinned_certificate)
        return DirectLink(name, link, secret, client_options(link.host, trusted))
    if not (near or link.allow_plaintext):
        raise _Fault("it needs TLS beyond loopback; set allow_plaintext if the network is private")
    return DirectLink(name, link, secret)


def _check_nats(nats: Nats) -> str | None:
    try:
        import nats as _  # noqa: F401
    except ImportError:
        raise _Fault(f"it needs an extra; run: {extra_command('nats')}") from None
    if both := [name for name in nats.own if nats.trust_in(name) != "own"]:
        raise _Fault(f"{both[0]} is in both own and restricted; take it out of one")
    urls = [urlsplit(url) for url in nats.servers]
    if len({url.scheme for url in urls}) > 1:
        raise _Fault("its servers must be all tls:// or all nats://")
    exposed = urls[0].scheme != "tls" and not all(is_this_machine(u.hostname or "") for u in urls)
    if exposed and not nats.allow_plaintext:
        raise _Fault("use tls:// beyond loopback, or set allow_plaintext if the network is private")
    for path in filter(None, (nats.ca_file, nats.certificate)):
        if not path.is_file():
            raise _Fault(f"there is no file {path}")
    for path in filter(None, (nats.credentials_file, nats.key)):
        _read_private(path)
    return _read_private(nats.password_file) if nats.password_file else None


def _read_private(path: Path) -> str:
    try:
        if path.stat().st_mode & 0o077:
            raise _Fault(f"others can read its secret; run: chmod 600 {path}")
        with path.open("rb") as file:
            return file.read(_MAX_SECRET_BYTES).decode("utf-8-sig").strip()
    except OSError as error:
        raise _Fault(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _Fault(f"{path} is not UTF-8") from None
