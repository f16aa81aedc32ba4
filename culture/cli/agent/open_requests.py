"""
Refusing the changes that would leave requests with no agent to run them.

A ledger belongs to a nick. An agent that gets another, by its own name or the server's, starts
with an empty ledger, and nothing reads the old one again.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from time import time
from typing import NamedTuple

from culture.cli.errors import CommandError
from culture.config.home import Home
from culture.config.machine import MachineConfig
from culture.protocol.names import fold, full_nick
from culture.protocol.work import Kind
from culture.services.pidfile import DaemonFiles


class Stranded(NamedTuple):
    """An agent that has open requests, and that its config no longer names."""

    nick: str
    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause}; {self.cure}"


def open_requests(nick: str) -> str | None:
    """In words, as in "2 open requests (4, 5)". Polls do not count: nobody waits for one."""
    from culture.harness.store.store import LEDGER_FILE, Store
    from culture.sqlite import StorageFault

    path = Home.locate().agent_state(nick) / LEDGER_FILE
    numbers = []
    # No agent could run what is in a damaged ledger, under any name.
    with suppress(StorageFault):
        if path.exists():
            with closing(Store(time, path)) as store:
                requests = store.requests.open()
            numbers = [str(each.number) for each in requests if each.kind is not Kind.POLL]
    if not numbers:
        return None
    return f"{len(numbers)} open request{'s' * (len(numbers) > 1)} ({', '.join(numbers)})"


def how_to_settle(nick: str) -> str:
    start = "" if DaemonFiles(Home.locate(), "agent", nick).pid() else "start it, then "
    return f"{start}let it finish or run `culture agent cancel {nick} all`"


def stranded(machine: MachineConfig) -> Iterator[Stranded]:
    home = Home.locate()
    named = {fold(full_nick(machine.server.name, suffix)) for suffix in machine.agents}
    for nick in home.agents_started_from(machine.path or home.config):
        if nick in named or DaemonFiles(home, "agent", nick).pid() is not None:
            continue
        if requests := open_requests(nick):
            yield Stranded(
                nick,
                f"{nick} has {requests}, but {machine.path or home.config} no longer names it",
                f"put the old name back, {how_to_settle(nick)}. "
                f"To leave them unanswered, run `culture agent unregister {nick} --force`",
            )


def refuse_renamed_server(machine: MachineConfig) -> None:
    for each in stranded(machine):
        if not each.nick.startswith(fold(f"{machine.server.name}-")):
            raise CommandError(f"the server cannot be renamed yet: {each}")
