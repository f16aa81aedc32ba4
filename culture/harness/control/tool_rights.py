"""What a tool call may see and do: no more than the one who made the request."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from culture.client.errors import Disconnected
from culture.contracts.events import PermissionRequest
from culture.harness.chat.access import Access
from culture.harness.chat.connection import ConnectionState
from culture.harness.control.approvals import Approvals
from culture.harness.control.authority import Authority
from culture.harness.places import OPEN, SHARED, Place, PlaceKind
from culture.harness.requests.request import Request
from culture.harness.sessions.turn import Turn
from culture.ipc import ControlError
from culture.protocol.extensions import ANYONE

# The same words for a channel that the agent is not in, so that they give nothing away.
OUT_OF_REACH = (
    "you have not joined that channel, or it is private and cannot be used from here; "
    "irc_channels lists those that can, and irc_join joins one"
)
_SENDERS = frozenset({"irc_send", "irc_send_file"})
# These return nothing of the channel, so it is enough that the asker is in it.
_WRITE_ONLY = _SENDERS | {"irc_part", "irc_room_invite"}
_FOR_OWNERS = frozenset({"clear_context", "irc_part", "irc_room_invite"})
# These change something when they are given more than a channel.
_SETTERS = frozenset({"irc_room", "irc_topic"})


class Folders(NamedTuple):
    """Where a session works, and where the files that came with its requests are."""

    directory: Path
    received: Path


@dataclass(frozen=True)
class ToolContext:
    """The session, and the turn if one is running, as part of which a call is judged."""

    place: Place
    turn: Turn | None = None
    from_terminal: bool = False  # The call named no session: it is the machine's user's own.
    folders: Folders | None = None

    @property
    def request(self) -> Request | None:
        return self.turn.request if self.turn else None

    @property
    def asker(self) -> str:
        """The identity of the person who asked. An agent could be asking for anyone."""
        return self.request.identity if self.request and self.request.from_person else ANYONE

    @property
    def reader(self) -> str:
        """The server's name for all who may come to see what this call reads."""
        place = self.request.place if self.request else self.place
        if self.asker != ANYONE and (self.place == SHARED or place.kind is PlaceKind.DM):
            return self.asker
        return place.token if place.kind is PlaceKind.CHANNEL else ANYONE


# A program that lost its token by accident must not gain by it, so this reads no private channel.
FROM_TERMINAL = ToolContext(OPEN, from_terminal=True)


class ToolRights:
    """Checks each call before it is made."""

    def __init__(
        self, connection: ConnectionState, authority: Authority, approvals: Approvals
    ) -> None:
        self._connection = connection
        self._authority = authority
        self._approvals = approvals

    async def access(self, context: ToolContext) -> Access:
        return await Access.of(self._connection.require(), context.reader)

    async def check(self, context: ToolContext, tool: str, arguments: Mapping[str, Any]) -> None:
        """Raises `ControlError` unless the call may be made. An owner may have to be asked."""
        channel = arguments.get("channel") or arguments.get("target") or ""
        if channel.startswith("#") and not await self._may_use(context, tool, channel):
            raise ControlError(OUT_OF_REACH)
        changes = tool in _FOR_OWNERS or (tool in _SETTERS and len(arguments) > 1)
        if changes and not self._acts_for_owner(context):
            detail = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
            wanted = PermissionRequest(tool, detail if arguments else f"for {context.place}")
            decision = await self._approvals.ask_owner(context.turn, wanted)
            if not decision.allowed:
                raise ControlError(decision.reason)

    async def _may_use(self, context: ToolContext, tool: str, channel: str) -> bool:
        request = context.request
        if tool in _SENDERS and (context.from_terminal or (request and request.is_in(channel))):
            return True  # Even while the server is away. The outbox guards a private place.
        try:
            if (await self.access(context)).allows(channel):
                return True
        except Disconnected:
            if tool == "irc_read":
                return True  # Its lines are at hand, and each says whether it is private.
            raise
        if tool not in _WRITE_ONLY:
            return False
        client = self._connection.require()
        return context.from_terminal or (await Access.of(client, context.asker)).allows(channel)

    def _acts_for_owner(self, context: ToolContext) -> bool:
        request = context.request
        return self._authority.owns(request.chain.account) if request else context.from_terminal
