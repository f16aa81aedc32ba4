"""Operations on the backlog of an `own` peer, and that peer's operations on ours."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any

from culture.protocol.names import fold
from culture.protocol.numerics import STORAGE_UNAVAILABLE
from culture.protocol.tasks import TaskState
from culture.protocol.work import read
from culture.server.core.members import Member
from culture.server.core.replies import Fail
from culture.server.core.tasks import TaskError
from culture.server.federation.mesh import Mesh
from culture.server.federation.wire.frames import MAX_CALL_BYTES
from culture.server.federation.wire.names import home_of, localised, qualified, speaks_for
from culture.server.federation.work.calls import CallFailed
from culture.server.tasks.authority import Chain
from culture.server.tasks.backlog import MAX_NOTES, Backlog
from culture.server.tasks.rows import Row
from culture.server.tasks.sharing import SharedTasks, shown_to
from culture.server.tasks.verbs import OPERATIONS, Arguments, carry_out, code_of
from culture.sqlite import StorageFault

PROCEDURE = "BACKLOG"
_MAX_ROWS_BYTES = MAX_CALL_BYTES - 2**16


@dataclass(frozen=True)
class _Order:
    """The arguments of a call."""

    operation: str
    identity: str  # The caller's server has checked that it acts for this owner.
    given: Arguments
    root: str = ""  # These two are a `Chain`, if an agent asks.
    hops: int = 0
    skip: int = 0  # Notes can be too long for one answer, and the caller has this many.


@dataclass(frozen=True)
class Forwarding:
    """It is the verbs' `LinkedBacklogs`."""

    backlog: Backlog
    mesh: Mesh
    shared: SharedTasks
    wait_for_disk: Callable[[], Awaitable[None]]

    def server_for(self, arguments: Arguments) -> str | None:
        if arguments.server is not None:
            peer = self.mesh.peers.get(fold(arguments.server))
        else:
            theirs = (p for p in self.mesh.peers.values() if speaks_for(p.name, arguments.to or ""))
            peer = next(theirs, None)
        if peer is not None and not peer.is_partner:
            raise TaskError(
                f"Tasks cross only a link that is `own` on both sides, and the link between "
                f"{self.backlog.server} and {peer.name} is not one."
            )
        return peer.name if peer else None

    def may_read(self, server: str, identity: str) -> bool:
        return self.shared.may_read(server, identity)

    def page(
        self,
        member: Member,
        server: str,
        after: int,
        limit: int,
        states: frozenset[TaskState],
        since: float,
    ) -> list[Row]:
        copies = self.shared.copies.page(server, after, limit, states, since)
        return [shown_to(member, each) for each in copies]

    async def forward(
        self, server: str, operation: str, identity: str, arguments: Arguments, chain: Chain | None
    ) -> list[Row]:
        caller, peer = qualified(identity, self.backlog.server), self.mesh.peers[fold(server)]
        order = _Order(operation, caller, arguments, *(chain or ("", 0)))
        rows: list[Row] = []
        for _ in range(MAX_NOTES):
            try:
                result = await peer.call(PROCEDURE, asdict(replace(order, skip=len(rows))))
            except CallFailed as failure:
                raise Fail("BACKLOG", failure.code, text=str(failure)) from None
            rows += result["rows"]
            if not (operation == "NOTES" and result["more"]):
                break
        return rows

    async def serve(self, peer: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The `Procedure` that a peer calls."""
        try:
            order = read(_Order, arguments)
        except ValueError as error:
            raise CallFailed("INVALID_PARAMS", f"Not done: {error}") from None
        # An agent there may act for an owner of either server, but trust is not passed on.
        speaks_for_them = home_of(order.identity) in (fold(peer), fold(self.backlog.server))
        if not speaks_for_them or order.operation not in OPERATIONS:
            raise CallFailed("NOT_ALLOWED", f"{peer} cannot ask that of {self.backlog.server}.")
        identity = localised(order.identity, self.backlog.server)
        chain = Chain(order.root, order.hops) if order.root else None
        try:
            rows = carry_out(self.backlog, order.operation, identity, order.given, chain)
        except TaskError as error:
            raise CallFailed(code_of(error), str(error)) from None
        except StorageFault as fault:
            raise CallFailed(STORAGE_UNAVAILABLE, f"Not done; try again later: {fault}") from None
        if order.operation != "NOTES":
            # After a fault they are sent later. The operation is done all the same.
            with suppress(StorageFault):
                self.shared.send_changes()
            await self.wait_for_disk()
        fitting = _fitting(rows[order.skip :])
        return {"rows": fitting, "more": order.skip + len(fitting) < len(rows)}


def _fitting(rows: list[Row]) -> list[Row]:
    sizes = accumulate(len(json.dumps(row)) for row in rows)
    return [row for row, size in zip(rows, sizes, strict=True) if size <= _MAX_ROWS_BYTES]
