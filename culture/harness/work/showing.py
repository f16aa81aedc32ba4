"""``!show`` and ``!diff``: the start of a request's record, for one person's eyes."""

import re
from dataclasses import dataclass

from culture.client.errors import Disconnected, Refused
from culture.client.work import Row
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.outbox import Outbox
from culture.harness.control.authority import Caller
from culture.harness.places import Address, PlaceKind, ReplyTo
from culture.harness.requests.request import Request
from culture.harness.store.requests import RequestTable
from culture.harness.wording import duration, unmasked
from culture.harness.work.step_lines import step_line
from culture.ipc import ControlError
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.steps import DiffReport, StepKind, beginning
from culture.protocol.work import StepReport, data_in, read

SHOWN_STEPS = 12
SHOWN_DIFF_LINES = 60
SHOWN_DIFF_BYTES = 6000
# With no number, so many of the latest requests are tried.
_CANDIDATES = 10


@dataclass(frozen=True)
class Showing:
    """It reads the server's copy in the caller's name, so the server alone says who may see it."""

    nick: str
    requests: RequestTable
    connection: ConnectionState
    outbox: Outbox

    async def show(self, caller: Caller, reply_to: ReplyTo, named: Request | None) -> str:
        request, steps = await self._latest_steps(caller, named, with_changes=False)
        facts = [request.state, request.seconds >= 1 and duration(request.seconds), request.changes]
        lines = [f"Request {request.number}: {', '.join(str(each) for each in facts if each)}."]
        if not steps:
            lines.append("It has no steps.")
        elif earlier := steps[0].index - 1:
            lines.append(f"({earlier} earlier)")
        lines += [step_line(step, 160) for step in steps]
        lines.append(f"All of it: culture agent show {self.nick} {request.number}")
        return self.in_private(caller, reply_to, "\n".join(lines))

    async def diff(self, caller: Caller, reply_to: ReplyTo, named: Request | None) -> str:
        request, steps = await self._latest_steps(caller, named, with_changes=True)
        rows = await self._read("DIFFS", caller, request, "limit=3")
        shown = start_of_diff(rows, f"culture agent diff {self.nick} {request.number}")
        if not shown:
            causes = [step.text for step in steps if step.kind is StepKind.CHANGES and step.text]
            cause = f" {unmasked(causes[-1])}" if causes else ""
            return self.in_private(
                caller, reply_to, f"Request {request.number} has no diff here.{cause}"
            )
        text = f"Request {request.number}: {request.changes}.\n{shown}"
        return self.in_private(caller, reply_to, text)

    async def _latest_steps(
        self, caller: Caller, named: Request | None, with_changes: bool
    ) -> tuple[Request, list[StepReport]]:
        """Those of ``named``, or else of the latest request that the caller may see."""
        asker = None if caller.owner else caller.identity
        why = f"no request that you may see has {'changed files' if with_changes else 'steps'}"
        for request in (
            [named] if named else self.requests.recorded(asker, with_changes, _CANDIDATES)
        ):
            try:
                rows = await self._read("STEPS", caller, request, f"last={SHOWN_STEPS}")
            except ControlError as error:
                why = str(error)
            else:
                return request, [read(StepReport, row) for row in rows]
        raise ControlError(why)

    async def _read(self, verb: str, caller: Caller, request: Request, extent: str) -> list[Row]:
        words = (f"agent={self.nick}", f"msgid={request.msgid}", extent)
        try:
            reply = await self.connection.require().request(
                Message(verb, words, {READER: caller.identity})
            )
        except Refused as refusal:
            raise ControlError(refusal.text.rstrip(".")) from None
        except Disconnected:
            raise ControlError("I lost my server meanwhile; ask again") from None
        return [data_in(line.tags) for line in reply if line.command == verb.removesuffix("S")]

    def in_private(self, caller: Caller, reply_to: ReplyTo, text: str) -> str:
        """The reply for where the command was given. A channel may always gain readers."""
        if caller.place and caller.place.kind is PlaceKind.DM:
            return text
        self.outbox.reply(ReplyTo(Address(caller.name, caller.identity), "", reply_to.msgid), text)
        return f"{caller.name}: I have sent you that in a DM."


def start_of_diff(rows: list[Row], command: str) -> str:
    """The first rows of ``DIFFS`` as a code block, if they hold any. ``command`` prints it all."""
    patch = beginning([read(DiffReport, row).data for row in rows], SHOWN_DIFF_BYTES + 1)
    if not patch:
        return ""
    lines = unmasked(patch.decode(errors="replace")).removesuffix("\n").split("\n")
    shown = "\n".join(lines[:SHOWN_DIFF_LINES])
    fence = max(re.findall("`{3,}", shown), key=len, default="``") + "`"
    text = f"{fence}diff\n{shown}\n{fence}"
    if len(lines) > SHOWN_DIFF_LINES or len(patch) > SHOWN_DIFF_BYTES:
        text += f"\nThat is its start. All: {command}"
    return text
