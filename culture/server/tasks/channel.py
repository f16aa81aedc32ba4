"""The private channel in which each task has its thread. The server alone decides who is in it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

from culture.protocol.names import fold
from culture.protocol.threads import THREAD, in_thread, thread_of
from culture.server.actions.joining import Admission
from culture.server.actions.rooms import occupants
from culture.server.actions.speaking import fitted_to_lines
from culture.server.core.events import (
    Event,
    Kicked,
    ModeChange,
    ModesChanged,
    SeatChanged,
    TextMessage,
)
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.core.replies import Refusal
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog

T = TypeVar("T", bound=TextMessage)

_MODES = "ist"
_THREAD = re.compile(r"task-([1-9][0-9]{0,8})")


def thread_name(number: int) -> str:
    return f"task-{number}"


def task_of(message: TextMessage) -> int | None:
    """The number of the task in whose thread a message of the channel is."""
    match = _THREAD.fullmatch(fold(thread_of(message.text)))
    return int(match[1]) if match else None


class TasksChannel:
    """Its methods raise `StorageFault`. Call none of them from a listener to the log."""

    def __init__(
        self,
        name: str,
        voice: Member,
        network: Network,
        log: EventLog,
        directory: Directory,
        admission: Admission,
        line_bytes: int,
    ) -> None:
        self.name = name
        self._voice = voice
        self._network = network
        self._log = log
        self._directory = directory
        self._admission = admission
        self._line_bytes = line_bytes

    def has(self, event: Event) -> bool:
        return fold(event.target) == self.name

    def keep(self, owners: Mapping[str, str], others: set[str]) -> None:
        """Make it if need be, and seat ``owners`` (by identity). Only ``others`` stay as well."""
        channel = self._channel()
        for identity in sorted(occupants(channel) - owners.keys() - others):
            self._put_out(channel, identity, "This channel is for owners and their agents")
        for identity, account in owners.items():
            if identity not in channel.settings.regulars:
                source, tags = f"{account}!*@*", {"account": account}
                self._log.commit(SeatChanged(source, identity, tags, self.name, status=""))
                with suppress(Refusal):
                    self.bring_in(identity)

    def bring_in(self, identity: str) -> None:
        """Have someone join who is online here."""
        member = self._network.members.get(identity)
        if member is not None and member.sessions and self.name not in member.channels:
            self._admission.seat(member, self.name)

    def line(
        self,
        message_class: type[T],
        number: int,
        text: str,
        tags: Mapping[str, str] | None = None,
        *,
        speaker: Member | None = None,
    ) -> T:
        """A message for a task's thread, by the server unless there is a ``speaker``."""
        thread = thread_name(number)
        line = (speaker or self._voice).event(
            message_class, self.name, text=in_thread(thread, text)
        )
        return fitted_to_lines(line.with_tags({**(tags or {}), THREAD: thread}), self._line_bytes)

    def _channel(self) -> Channel:
        channel = self._network.channel_named(self.name)
        if channel is None or not channel.settings.kept:
            # A channel of this name can be older than tasks are.
            for identity in sorted(occupants(channel)) if channel else ():
                assert channel is not None
                self._put_out(channel, identity, "The server now uses this channel for tasks")
            changes = tuple(ModeChange(True, each) for each in _MODES)
            event = self._voice.event(
                ModesChanged, self.name, changes=changes, takeover=True, kept=True
            )
            self._log.commit(event)
        return self._network.channels[self.name]

    def _put_out(self, channel: Channel, identity: str, why: str) -> None:
        nick = self._directory.by_identity(identity).nick
        self._log.commit(
            self._voice.event(Kicked, channel.name, reason=why, kicked_nick=nick, identity=identity)
        )
