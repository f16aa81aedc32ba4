"""The server's telemetry. When it is off, none of this is in a message's path."""

from collections.abc import Mapping, Sized

from culture.protocol.extensions import TRACEPARENT, TRACESTATE
from culture.server.actions.speaking import Speech
from culture.server.core.channels import is_system_channel
from culture.server.core.events import Chat, TextMessage
from culture.server.core.network import Network
from culture.server.core.replies import Reply
from culture.server.store.directory import Directory
from culture.server.store.log import EventLog, Receipt
from culture.sqlite import StorageFault
from culture.telemetry.context import tags_for, trace_in
from culture.telemetry.recorder import CONNECTIONS, MESSAGES, Attributes, Recorder, Span


class TracedSpeech(Speech):
    """A message has a span until it is stored and delivered, and carries that span's context."""

    def __init__(
        self, network: Network, directory: Directory, log: EventLog, recorder: Recorder
    ) -> None:
        super().__init__(network, directory, log)
        self._recorder = recorder

    def passed_on(self, tags: Mapping[str, str]) -> dict[str, str]:
        return super().passed_on(tags) | tags_for(trace_in(tags))

    def send(self, message: Chat, reply: Reply, receipt: Receipt | None = None) -> bool:
        if not isinstance(message, TextMessage):
            return super().send(message, reply, receipt)
        span = self._begin(message)

        def end(stored: Chat | None) -> None:
            if stored is None:
                span.end({"culture.outcome": "refused"}, True)
            else:
                span.end({"culture.msgid": stored.msgid})
            if receipt is not None:
                receipt(stored)

        message = message.without_tags(TRACEPARENT, TRACESTATE).with_tags(tags_for(span.trace))
        try:
            posted = super().send(message, reply, end)
        except StorageFault:
            end(None)
            raise
        if not posted:
            span.end({"culture.outcome": "resent"})
        return posted

    def _begin(self, message: TextMessage) -> Span:
        facts = {
            "culture.sender": message.nick,
            "culture.message.bytes": len(message.text.encode()),
            **_kind_of(message),
            **({"culture.channel": message.target} if message.in_channel else {}),
        }
        return self._recorder.span(f"irc.{message.verb.lower()}", trace_in(message.tags), facts)


def measure_server(recorder: Recorder, log: EventLog, connections: Sized) -> None:
    def count(event: TextMessage) -> None:
        if not is_system_channel(event.target):
            recorder.count(MESSAGES, 1, _kind_of(event))

    if recorder.measuring:
        recorder.watch(CONNECTIONS, connections.__len__)
        log.listen(TextMessage, count)


def _kind_of(event: TextMessage) -> Attributes:
    return {"culture.verb": event.verb, "culture.place": "channel" if event.in_channel else "dm"}
