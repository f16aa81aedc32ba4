"""The server's telemetry. When it is off, none of this is in a message's path."""

from collections.abc import Mapping, Sized

from twisted.internet.interfaces import IReactorTime

from culture.protocol.extensions import TRACEPARENT, TRACESTATE
from culture.server.actions.speaking import Speech
from culture.server.core.channels import is_system_channel
from culture.server.core.events import SPEECH, Event
from culture.server.core.network import Network
from culture.server.core.replies import Reply
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog
from culture.telemetry.context import tags_for, trace_in
from culture.telemetry.recorder import CONNECTIONS, MESSAGES, Attributes, Recorder, Span


class TracedSpeech(Speech):
    """A message has a span until it is stored and delivered, and carries that span's context."""

    def __init__(
        self,
        network: Network,
        directory: Directory,
        log: EventLog,
        clock: IReactorTime,
        recorder: Recorder,
    ) -> None:
        super().__init__(network, directory, log)
        self._clock = clock
        self._recorder = recorder
        self._open: dict[int, tuple[Event, Span]] = {}
        self._sweep_is_due = False
        log.listen(SPEECH, self._delivered)

    def passed_on(self, tags: Mapping[str, str]) -> dict[str, str]:
        return super().passed_on(tags) | tags_for(trace_in(tags))

    def send(self, event: Event, reply: Reply) -> None:
        if event.kind in SPEECH:
            self._begin(event)
        super().send(event, reply)

    def _begin(self, event: Event) -> None:
        facts = {
            "culture.sender": event.nick,
            "culture.message.bytes": len((event.text or "").encode()),
            **_kind_of(event),
            **({"culture.channel": event.target} if event.in_channel else {}),
        }
        span = self._recorder.span(f"irc.{event.kind.lower()}", trace_in(event.tags), facts)
        others = {k: v for k, v in event.tags.items() if k not in (TRACEPARENT, TRACESTATE)}
        event.tags = others | tags_for(span.trace)
        self._open[id(event)] = event, span
        if not self._sweep_is_due:
            self._sweep_is_due = True
            self._clock.callLater(0, self._sweep)

    def _delivered(self, event: Event) -> None:
        if found := self._open.pop(id(event), None):
            found[1].end({"culture.msgid": event.msgid})

    def _sweep(self) -> None:
        """What the log did not publish was a resend, or was stamped and could not be stored."""
        self._sweep_is_due = False
        self._log.flush()
        while self._open:
            _, (event, span) = self._open.popitem()
            span.end({"culture.outcome": "refused" if event.msgid else "resent"}, bool(event.msgid))


def measure_server(recorder: Recorder, log: EventLog, connections: Sized) -> None:
    def count(event: Event) -> None:
        if not is_system_channel(event.target):
            recorder.count(MESSAGES, 1, _kind_of(event))

    if recorder.measuring:
        recorder.watch(CONNECTIONS, connections.__len__)
        log.listen(SPEECH, count)


def _kind_of(event: Event) -> Attributes:
    return {"culture.verb": event.kind, "culture.place": "channel" if event.in_channel else "dm"}
