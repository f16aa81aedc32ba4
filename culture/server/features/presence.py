"""PRESENCE: what each agent is doing, as its daemon reports it."""

import json
from typing import Any

from culture.protocol.message import Message
from culture.protocol.nesting import depth_of
from culture.protocol.splitting import as_text
from culture.server.core.events import Event, PresenceReported, Quit
from culture.server.core.features import Feature, verb
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Reply
from culture.server.store.log import EventLog

_MAX_DEPTH = 32
STATES = ("idle", "listening", "thinking", "working", "draining", "offline")


class Presence(Feature):
    def __init__(self, network: Network, log: EventLog) -> None:
        self._network = network
        self._log = log
        self._reports = network.reports
        log.listen(PresenceReported, self._keep)
        log.anticipate(Quit, self._forget)

    @verb("PRESENCE LIST | :<json>", "List what the agents are doing, or report it.", needs=1)
    def presence(self, message: Message, reply: Reply) -> None:
        if message.params[0].upper() != "LIST":
            report = _read(message.params[0])
            if report != self._reports.get(reply.member):
                self._log.commit(reply.member.event(PresenceReported, report=report))
            return
        for member, last in self._reports.items():
            entry = {**last, "nick": member.nick, "server": member.server, "agent": member.agent}
            reply.line("PRESENCELIST", text=_fitted(entry, reply.room("PRESENCELIST")))
        reply.line("PRESENCEEND", text="End of presence list")

    def _keep(self, event: PresenceReported) -> None:
        if member := self._network.members.get(event.author):
            self._reports[member] = event.report

    def _forget(self, event: Event) -> None:
        if member := self._network.members.get(event.author):
            self._reports.pop(member, None)


def _read(text: str) -> dict[str, Any]:
    try:
        report = json.loads(text)
        json.dumps(report, allow_nan=False)
    except (ValueError, RecursionError):
        report = None
    if not isinstance(report, dict) or report.get("state") not in STATES:
        why = f"Expected a JSON object whose state is one of {', '.join(STATES)}"
        raise Fail("PRESENCE", "INVALID_PARAMS", text=why)
    if depth_of(report) > _MAX_DEPTH:
        raise Fail("PRESENCE", "INVALID_PARAMS", text=f"Nested more than {_MAX_DEPTH} deep")
    return report


def _fitted(entry: dict[str, Any], room: int) -> str:
    """JSON that fits one line. The longest of the report's own values go first."""
    sizes = {key: len(_written({key: value}).encode()) - 1 for key, value in entry.items()}
    excess = sum(sizes.values()) + 1 - room
    for key in sorted(entry, key=sizes.__getitem__, reverse=True):
        if excess > 0 and key not in ("nick", "server", "agent", "state"):
            excess -= sizes[key]
            del entry[key]
    return _written(entry)


def _written(entry: dict[str, Any]) -> str:
    return as_text(json.dumps(entry, ensure_ascii=False, separators=(",", ":")))
