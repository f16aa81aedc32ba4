"""What the IRC tools do for an agent. `culture.ipc.tools` says what they take."""

from functools import partial

from twisted.internet.defer import Deferred
from twisted.internet.defer import TimeoutError as NoAnswer
from twisted.internet.interfaces import IReactorTime
from twisted.python.failure import Failure

from culture.client import actions, threads
from culture.client.errors import Disconnected, Refused
from culture.client.outgoing import checked_target
from culture.client.room_tools import ROOM_TOOLS, irc_room_create
from culture.harness.core.requests import Kind
from culture.harness.core.wording import clip, duration
from culture.harness.io.channels import Channel, Channels
from culture.harness.io.link import Link
from culture.harness.io.outbox import MAX_CHARACTERS, Outbox
from culture.harness.io.outcomes import RaiseAlert
from culture.harness.io.questions import Question, Questions
from culture.harness.io.timers import Pulse
from culture.harness.io.turn import Desk
from culture.ipc import ControlError, results
from culture.ipc.results import Result
from culture.ipc.tools import validate
from culture.protocol.extensions import CHAIN, REPLY
from culture.protocol.names import fold, spellings
from culture.protocol.threads import in_thread
from culture.telemetry.context import tags_for

SEND_SECONDS = 30
MAX_QUESTIONS = 20


class Tools:
    """A method for each tool, under the tool's name, but for those in `ROOM_TOOLS`."""

    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        link: Link,
        desk: Desk,
        channels: Channels,
        outbox: Outbox,
        questions: Questions,
        raise_alert: RaiseAlert,
        changed: Pulse,
    ) -> None:
        self._clock = clock
        self._server = server
        self._link = link
        self._desk = desk
        self._channels = channels
        self._outbox = outbox
        self._questions = questions
        self._raise_alert = raise_alert
        self._changed = changed

    async def call(self, name: object, arguments: object) -> Result:
        """Raises `ControlError` if the tool could not do its job."""
        valid = validate(name, arguments)
        try:
            tool = getattr(self, str(name), None)
            tool = tool or partial(ROOM_TOOLS[str(name)], self._link.require())
            result: Result = await tool(**valid)
        except Refused as refusal:
            raise ControlError(refusal.text) from None
        except Disconnected as error:
            raise ControlError(f"the IRC server is out of reach: {error}") from None
        return result

    async def irc_send(self, target: str, text: str, thread: str | None = None) -> Result:
        if thread:
            await threads.check_postable(self._link.require(), target, thread)
        try:
            return results.sent(target, await self._send(target, text, thread))
        except NoAnswer:
            late = f"The server has not confirmed this. It is kept for {target}: do not resend it."
            return results.result(late, target=target, msgid=None)

    async def irc_ask(self, target: str, question: str, timeout: int) -> Result:
        if len(self._questions.open) >= MAX_QUESTIONS:
            raise ControlError(f"{MAX_QUESTIONS} questions are waiting for an answer already")
        turn = self._desk.turn
        if target.startswith("#"):
            self._member_of(target)
        named = await actions.mentioned(self._link.require(), target, question)
        request = turn.request if turn and turn.request.kind is not Kind.POLL else None
        asked = Question(spellings(self._server, target), named, request)
        place = target if target.startswith("#") else "a DM"
        self._questions.open.append(asked)
        try:
            asked.msgid = await self._send(target, question, answers=False)
            shown = f": {clip(question, 500)}" if self._channels.is_public(target) else "."
            self._raise_alert("agent_question", f"A question in {place} needs an answer{shown}")
            answer = asked.answer.addTimeout(timeout, self._clock)
            chat = await (turn.wait_for(answer, "an answer") if turn else answer)
        except NoAnswer:
            self._raise_alert("agent_timeout", f"A question in {place} got no answer.")
            raise ControlError(f"nobody answered in {duration(timeout)}") from None
        finally:
            self._questions.open.remove(asked)
        return results.answer(actions.row(chat))

    async def irc_read(self, channel: str, limit: int) -> Result:
        buffer = self._member_of(channel).buffer
        rows = [actions.row(chat) for chat in buffer.read(limit)]
        result = results.messages(channel, rows, none="No unread messages.")
        if left := buffer.unread():
            result["text"] += f"\n({left} more unread.)"
        return result

    async def irc_search(self, channel: str, query: str) -> Result:
        rows = await actions.search(self._link.require(), channel, query)
        return results.messages(channel, rows, none="Nothing matches.")

    async def irc_join(self, channel: str) -> Result:
        await self._channels.join(self._link.require(), channel)
        return results.joined(channel)

    async def irc_part(self, channel: str) -> Result:
        await self._channels.part(self._link.require(), channel)
        return results.parted(channel)

    async def irc_who(self, channel: str) -> Result:
        return results.members(channel, await actions.who(self._link.require(), channel))

    async def irc_channels(self) -> Result:
        return results.channels(await actions.channels(self._link.require()))

    async def irc_topic(self, channel: str, topic: str | None = None) -> Result:
        return results.topic(channel, await actions.topic(self._link.require(), channel, topic))

    async def irc_room_create(self, channel: str, **settings: str) -> Result:
        result = await irc_room_create(self._link.require(), channel, **settings)
        await self._channels.join(self._link.require(), channel)
        return result

    async def compact_context(self) -> Result:
        return self._between_turns("compact")

    async def clear_context(self) -> Result:
        return self._between_turns("clear")

    def _between_turns(self, chore: str) -> Result:
        self._desk.chores.setdefault(chore, lambda _: None)
        self._changed()
        return results.result(f"The context will {chore} as soon as no turn is running.")

    def _member_of(self, name: str) -> Channel:
        channel = self._channels.get(name)
        if channel is None or not channel.joined:
            raise ControlError(f"you have not joined {name}; irc_join does that")
        return channel

    def _send(
        self, target: str, text: str, thread: str | None = None, answers: bool = True
    ) -> Deferred[str]:
        if checked_target(target).startswith("#"):
            self._member_of(target)
        if not text.strip() or len(text) > MAX_CHARACTERS:
            raise ControlError(f"a message has from 1 to {MAX_CHARACTERS:,} characters")
        tags = {}
        if turn := self._desk.turn:
            request = turn.request
            tags = {CHAIN: request.chain.passed_on(), **tags_for(request.trace)}
            here = spellings(self._server, target) & {fold(request.target), fold(request.address)}
            answers = answers and bool(here)
            if here and request.kind is not Kind.POLL:
                tags[REPLY] = request.msgid
                thread = request.thread if thread is None else thread
                answers = answers and fold(thread) == fold(request.thread)
        key = self._outbox.post(target, in_thread(thread or "", text), tags)
        if turn and answers:
            turn.sent[key] = text.strip()

        def unsent(failure: Failure) -> Failure:
            if turn and failure.check(Refused):
                turn.sent.pop(key, None)
            return failure

        stored = self._outbox.when_stored(key).addErrback(unsent)
        return stored.addTimeout(SEND_SECONDS, self._clock)
