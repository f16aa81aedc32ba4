"""Which changes to server.yaml a running server takes up."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from operator import attrgetter
from typing import Any

from culture.config.machine import MachineConfig

# Each is read again by a feature's ``reconfigure``, by the links, or by the next connection.
RELOADABLE = (
    "server.description",
    "server.guests",
    "server.motd",
    "server.opers",
    "server.password",
    "server.files",
    "server.history.retention_days",
    "server.limits.burst_lines",
    "server.limits.connections_per_address",
    "server.limits.exempt_loopback",
    "server.limits.lines_per_second",
    "server.limits.ping_seconds",
    "server.limits.ping_timeout_seconds",
    "server.limits.registration_seconds",
    "links",
    "system_bots",
    "webhooks",
)
# The blocks that the server reads. The rest of the file is for agents.
_BLOCKS = ("server", "links", "mesh", "system_bots", "telemetry", "webhooks")


def take_up(old: MachineConfig, new: MachineConfig) -> MachineConfig:
    """``old``, with what can be reloaded taken from ``new``."""
    for key in RELOADABLE:
        old = _with(old, key, attrgetter(key)(new))
    return old


def with_listener(old: MachineConfig, new: MachineConfig) -> MachineConfig:
    """``old``, with the TLS listener of ``new``."""
    return replace(old, server=replace(old.server, tls=new.server.tls))


def changed_keys(old: MachineConfig, new: MachineConfig) -> tuple[str, ...]:
    return tuple(
        key
        for block in _BLOCKS
        for key in _differences(block, getattr(old, block), getattr(new, block))
    )


def _with(config: Any, key: str, value: object) -> Any:
    name, _, rest = key.partition(".")
    return replace(config, **{name: _with(getattr(config, name), rest, value) if rest else value})


def _differences(key: str, old: object, new: object) -> Iterator[str]:
    if is_dataclass(old):
        for name in (field.name for field in fields(old)):
            yield from _differences(f"{key}.{name}", getattr(old, name), getattr(new, name))
    elif old != new:
        yield key
