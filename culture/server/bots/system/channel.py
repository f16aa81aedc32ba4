"""#system: a line for each thing that happens, for people and for programs."""

import json
from base64 import b64encode

from culture.config.machine import MachineConfig
from culture.protocol.splitting import SAFE_LINE_BYTES, cut
from culture.server.bots.defining.defusing import Part, defuse
from culture.server.bots.defining.templates import shown
from culture.server.bots.system.events import SystemEvent, SystemEvents
from culture.server.core.channels import SYSTEM_CHANNEL
from culture.server.core.events import Privmsg
from culture.server.core.features import Feature
from culture.server.core.identities import SYSTEM, stranger_tag
from culture.server.core.members import Member
from culture.server.store.log import EventLog

# In base64, with the other tags, it must fit the 4094 bytes that a server may add to a line.
_MAX_JSON_BYTES = 2800
_SENTENCES = {
    "user.join": "{nick} joined {channel}",
    "user.part": "{nick} left {channel}",
    "user.quit": "{nick} quit",
    "agent.connect": "{nick} connected",
    "agent.disconnect": "{nick} disconnected",
    "room.create": "{nick} made the room {channel}",
    "room.meta": "{nick} changed the room {channel}",
    "room.archive": "{nick} archived the room {channel}",
    "tags.update": "{nick} has new tags",
    "server.link": "Linked",
    "server.unlink": "Unlinked",
    "server.gap": "Some history is missing",
    "server.wake": "{nick} is up",
    "server.sleep": "{nick} is stopping",
    "bot.error": "{nick} has a problem",
}
_DETAILS = ("peer", "reason", "purpose", "tags")


def system_member(server: str) -> Member:
    """The server's own voice. It is in no channel, and is not counted as a user."""
    return Member(SYSTEM, f"system-{server}", "system", server, server, server, modes="B")


class SystemChannel(Feature):
    def __init__(
        self, enabled: bool, server: str, log: EventLog, system_events: SystemEvents
    ) -> None:
        self._enabled = enabled
        self._following = False
        self._voice = system_member(server)
        self._log = log
        self._system_events = system_events

    def start(self) -> None:
        if self._enabled and not self._following:
            self._following = True
            self._system_events.follow(self._show)

    def reconfigure(self, machine: MachineConfig) -> None:
        self._enabled = machine.runs_system_bot("events")
        self.start()

    def _show(self, system_event: SystemEvent) -> None:
        if self._enabled and self._system_events.is_public(system_event):
            tags = {"event": system_event.type, "event-data": _encoded(system_event)}
            tags |= stranger_tag(system_event.stranger)
            line = self._voice.event(Privmsg, SYSTEM_CHANNEL, text=_line(system_event))
            self._log.post(line.with_tags(tags))


def _line(system_event: SystemEvent) -> str:
    data = system_event.data
    if system_event.type in _SENTENCES:
        details = [_listed(data[key]) for key in _DETAILS if data.get(key)]
        line = _SENTENCES[system_event.type].format(
            nick=system_event.nick, channel=system_event.channel
        )
    else:
        details = [shown(data)] if data else []
        line = f"{system_event.nick} fired {system_event.type}"
    line = " ".join(": ".join([line, *details]).split())
    return defuse([Part(cut(defuse([Part(line)]), SAFE_LINE_BYTES))])


def _listed(value: object) -> str:
    return ", ".join(map(shown, value)) if isinstance(value, list) else shown(value)


def _encoded(system_event: SystemEvent) -> str:
    fields = system_event.fields()
    text = json.dumps(fields, separators=(",", ":"))
    if len(text) > _MAX_JSON_BYTES:
        text = json.dumps({**fields, "data": {"truncated": True}}, separators=(",", ":"))
    return b64encode(text.encode()).decode()
