"""CHATHISTORY. The target ``*`` means every channel that one is in, and one's direct messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

from culture.protocol.extensions import CHATHISTORY, READER, SEATED
from culture.protocol.message import Message
from culture.protocol.numerics import UNKNOWN_MSGID
from culture.protocol.times import format_time, parse_time
from culture.server.core.events import PLAYBACK, Event, TextMessage
from culture.server.core.features import Feature, verb, whole_number
from culture.server.core.replies import Fail, Reply
from culture.server.store import scopes
from culture.server.store.directory import Directory
from culture.server.store.history import MAX_PAGE, History, Reader, Span
from culture.server.store.scopes import Scope

_EVENT_PLAYBACK = "draft/event-playback"
_REFERENCES = {"LATEST": 1, "BEFORE": 1, "AFTER": 1, "AROUND": 1, "BETWEEN": 2}


def _fail(code: str, *context: str, text: str) -> Fail:
    return Fail("CHATHISTORY", code, *context, text=text)


@dataclass(frozen=True)
class _Query:
    subcommand: str
    target: str
    references: Sequence[str]
    limit: int
    scopes: list[Scope]
    classes: tuple[type[Event], ...]

    def answer(self, reader: Reader) -> list[Event]:
        def page(limit: int = self.limit, newest: bool = False, **bounds: int) -> list[Event]:
            return reader.events(self.classes, self.scopes, limit, newest=newest, **bounds)

        if self.subcommand == "LATEST" and self.references[0] == "*":
            return page(newest=True)
        point, *other = (self._locate(reader, reference) for reference in self.references)
        match self.subcommand:
            case "BEFORE":
                return page(before=point.first, newest=True)
            case "AROUND":
                earlier = page(self.limit // 2, before=point.first, newest=True)
                return earlier + page(self.limit - len(earlier), after=point.first - 1)
            case "BETWEEN" if point.first <= other[0].first:
                return page(after=point.last, before=other[0].first)
            case "BETWEEN":
                return page(after=other[0].last, before=point.first, newest=True)
        return page(after=point.last, newest=self.subcommand == "LATEST")

    def _locate(self, reader: Reader, reference: str) -> Span:
        if not reference.startswith("msgid="):
            return reader.at_time(_timestamp(self.subcommand, reference))
        span = reader.at_msgid(reference.removeprefix("msgid="))
        if span is None:
            why = "That message is unknown, or has been pruned"
            raise _fail(UNKNOWN_MSGID, self.subcommand, self.target, text=why)
        return span


class ChatHistory(Feature):
    capabilities = MappingProxyType({CHATHISTORY: "", _EVENT_PLAYBACK: ""})
    isupport = MappingProxyType({"CHATHISTORY": MAX_PAGE, "MSGREFTYPES": "msgid,timestamp"})

    def __init__(self, history: History, directory: Directory) -> None:
        self._history = history
        self._directory = directory

    @verb("CHATHISTORY <subcommand> <target> <reference>... <limit>", "Read history.", needs=1)
    async def chathistory(self, message: Message, reply: Reply) -> None:
        subcommand, *arguments = message.params
        subcommand = subcommand.upper()
        if subcommand not in (*_REFERENCES, "TARGETS"):
            raise _fail("INVALID_PARAMS", subcommand, text="No such subcommand")
        limit = whole_number(arguments[-1]) if arguments else None
        if limit is None or len(arguments) != _REFERENCES.get(subcommand, 1) + 2:
            raise _fail("INVALID_PARAMS", subcommand, text="Wrong parameters; the last is a limit")
        limit = min(limit or MAX_PAGE, MAX_PAGE)
        also = message.tags.get(READER)
        if subcommand == "TARGETS":
            times = [_timestamp(subcommand, argument) for argument in arguments[:2]]
            await self._targets(reply, scopes.everything(reply.member, also), times, limit)
            return
        target, *references = arguments[:-1]
        readable = scopes.named(reply.member, target, self._directory, also)
        if target == "*" and SEATED in message.tags:
            readable = scopes.since_seated(reply.member, also)
        if readable is None:
            raise _fail("INVALID_TARGET", subcommand, target, text="You are not in that channel")
        classes = PLAYBACK if _EVENT_PLAYBACK in reply.session.caps else (TextMessage,)
        query = _Query(subcommand, target, references, limit, readable, classes)
        reply.replay(target, await self._history.read(query.answer))

    async def _targets(
        self, reply: Reply, readable: list[Scope], times: list[float], limit: int
    ) -> None:
        member = reply.member
        latest = await self._history.read(lambda reader: reader.latest_by_place(readable))
        latest = [event for event in latest if min(times) < event.time < max(times)]
        lines = [
            reply.compose(
                "CHATHISTORY",
                "TARGETS",
                event.other_party(member.identity),
                format_time(event.time),
            )
            for event in (latest[:limit] if times[0] <= times[1] else latest[-limit:])
        ]
        reply.batch("draft/chathistory-targets", messages=lines)


def _timestamp(subcommand: str, reference: str) -> float:
    kind, _, value = reference.partition("=")
    try:
        return parse_time(value if kind == "timestamp" else "")
    except ValueError:
        why = "Expected msgid=<id> or timestamp=<time>"
        raise _fail("INVALID_PARAMS", subcommand, reference, text=why) from None
