"""The tools with which the model speaks: ``irc_send`` and ``irc_ask``."""

from collections.abc import Mapping
from contextlib import nullcontext
from hashlib import sha256

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.defer import TimeoutError as NoAnswer
from twisted.internet.interfaces import IReactorTime
from twisted.python.failure import Failure

from culture.client import actions, threads
from culture.client.errors import Disconnected, Refused
from culture.client.outgoing import checked_target
from culture.config.daemon import AlertEvent
from culture.contracts.optional import ModelQuestion
from culture.harness.chat.channels import Channels
from culture.harness.chat.connection import ConnectionState
from culture.harness.chat.outbox import MAX_CHARACTERS, Outbox
from culture.harness.chat.outgoing import Outgoing, OutgoingKind
from culture.harness.control.choices import chosen, question_tags, question_text
from culture.harness.control.questions import Question, Questions
from culture.harness.control.tool_rights import OUT_OF_REACH, ToolContext, ToolRights
from culture.harness.places import SHARED, Address
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Request
from culture.harness.wording import clip, duration
from culture.ipc import ControlError, results
from culture.ipc.results import Result
from culture.net.alerts import RaiseAlert
from culture.protocol.addressing import names_in
from culture.protocol.chat import Chat
from culture.protocol.extensions import AUDIENCE, CHAIN, QUESTION, REPLY
from culture.protocol.names import fold, spellings
from culture.protocol.tasks import Cause
from culture.protocol.threads import in_thread
from culture.protocol.work import Kind, Reason
from culture.telemetry.context import tags_for

SEND_SECONDS = 30
MAX_QUESTIONS = 20
WAITS_FOR_OWNER = "The task now waits for an owner. Stop here; you go on when one has answered."


class SendingTools:
    """Sends in the name of a turn, so that what is said carries its chain and keeps its place."""

    def __init__(
        self,
        clock: IReactorTime,
        server: str,
        connection: ConnectionState,
        channels: Channels,
        outbox: Outbox,
        ledger: Ledger,
        questions: Questions,
        rights: ToolRights,
        raise_alert: RaiseAlert,
    ) -> None:
        self._clock = clock
        self._server = server
        self._connection = connection
        self._channels = channels
        self._outbox = outbox
        self._ledger = ledger
        self._questions = questions
        self._rights = rights
        self._raise_alert = raise_alert

    async def irc_send(
        self, context: ToolContext, target: str, text: str, thread: str | None = None
    ) -> Result:
        if thread:
            await threads.check_postable(self._connection.require(), target, thread)
        try:
            result = results.sent(target, await self._send(context, target, text, thread))
        except NoAnswer:
            late = f"The server has not confirmed this. It is kept for {target}: do not resend it."
            return results.result(late, target=target, msgid=None)
        if not target.startswith("#") and any(names_in(text)):
            result["text"] += (
                f" Only {target} hears a DM, so @name wakes nobody else; irc_ask does."
            )
        return result

    async def ask_asker(
        self, context: ToolContext, question: ModelQuestion, timeout: int
    ) -> tuple[str, ...]:
        """Put the model's own question where its request came from."""
        request = context.request
        if request is None or request.kind is Kind.POLL:
            return ()
        if request.job and context.turn:
            context.turn.block(Cause.QUESTION, question_text(question))
            return ()
        text, tags = question_text(question), question_tags(question)
        try:
            reply = await self._ask(context, request.target, text, timeout, tags)
        except (ControlError, Refused, Disconnected):
            return ()
        return chosen(question, reply["data"]["text"])

    async def irc_ask(
        self, context: ToolContext, target: str, question: str, timeout: int
    ) -> Result:
        return await self._ask(context, target, question, timeout, {})

    def check_target(self, context: ToolContext, target: str) -> None:
        job = context.request if context.request and context.request.job else None
        if checked_target(target).startswith("#") and not (job and job.is_in(target)):
            self._require_member(target)

    async def _ask(
        self, context: ToolContext, target: str, question: str, timeout: int, tags: dict[str, str]
    ) -> Result:
        if len(self._questions.open) >= MAX_QUESTIONS:
            raise ControlError(f"{MAX_QUESTIONS} questions are waiting for an answer already")
        turn = context.turn
        if turn and turn.request.job and not await self._asks_only_agents(target, question):
            turn.block(Cause.QUESTION, question)
            return results.result(WAITS_FOR_OWNER)
        asked, agents = await self._prepare(context, target, question)
        if context.turn and context.turn.is_over:
            raise CancelledError  # Nobody would hear the answer.
        is_open = target.startswith("#") and not asked.token
        about = f"A question in {target}" if is_open else "A private question"
        if context.request and not is_open:
            about += f", in request {context.request.number},"
        # An agent answers by itself, so nobody is paged.
        is_for_person = not agents or bool(asked.named - agents)
        request = context.request

        def alert(event: AlertEvent, text: str) -> None:
            if is_for_person:
                self._raise_alert(event, text, request=request.number if request else None)

        self._questions.open.append(asked)
        try:
            asked.msgid = await self._send(context, target, question, question_tags=tags)
            shown = f": {clip(question, 500)}" if is_open else "."
            alert("agent_question", f"{about} needs an answer{shown}")
            answer = asked.answer.addTimeout(timeout, self._clock)
            waiting = request if is_for_person else None
            with self._ledger.asking(waiting, asked.msgid) if waiting else nullcontext():
                chat = await self._wait(context, answer, agents)
        except NoAnswer:
            alert("agent_timeout", f"{about} got no answer.")
            raise ControlError(f"nobody answered in {duration(timeout)}") from None
        finally:
            self._questions.open.remove(asked)
        result = results.answer(actions.row(chat))
        if turn:
            turn.files.attach(chat.msgid)
            result["text"] = await turn.files.added_to(result["text"])
        return result

    async def _asks_only_agents(self, target: str, text: str) -> bool:
        client = self._connection.require()
        if not checked_target(target).startswith("#"):
            return bool(await actions.bot_named(client, target))
        if not self._channels.is_joined(target):
            return False
        members = await actions.mentioned_members(client, target, text)
        return bool(members) and all(each["bot"] for each in members)

    async def _prepare(
        self, context: ToolContext, target: str, text: str
    ) -> tuple[Question, set[str]]:
        """The question, and the folded nicks of the agents that it asks."""
        client, request = self._connection.require(), context.request
        targets = spellings(self._server, checked_target(target))
        asker = request if request and request.kind is not Kind.POLL else None
        if target.startswith("#"):
            self._require_member(target)
            members = await actions.mentioned_members(client, target, text)
            period = (await self._rights.access(context)).period(target)
            question = Question(targets, period, {fold(each["nick"]) for each in members}, asker)
            return question, {fold(each["nick"]) for each in members if each["bot"]}
        agent = await actions.bot_named(client, target)
        here = request is not None and self._is_here(request, target)
        if not (agent or here or context.from_terminal or context.place == SHARED):
            raise ControlError(
                "a person's DM is private, so their answer cannot come into this session: "
                "ask them in a channel, or use irc_send and let them answer in their DM"
            )
        token = request.identity if request and here else ""
        return Question(targets, token, set(), asker), {fold(agent)} if agent else set()

    async def _wait(self, context: ToolContext, answer: Deferred[Chat], agents: set[str]) -> Chat:
        if context.turn is None:
            return await answer
        if agents:
            return await context.turn.wait_for_agents(answer, agents)
        return await context.turn.wait_for_person(answer, Reason.ANSWER)

    def _require_member(self, channel: str) -> None:
        if not self._channels.is_joined(channel):
            raise ControlError(OUT_OF_REACH)

    def _is_here(self, request: Request, target: str) -> bool:
        names = {fold(request.target), fold(request.address.target)}
        return not names.isdisjoint(spellings(self._server, target))

    def _send(
        self,
        context: ToolContext,
        target: str,
        text: str,
        thread: str | None = None,
        question_tags: Mapping[str, str] | None = None,
    ) -> Deferred[str]:
        """``question_tags`` is None unless the text is a question."""
        is_question = question_tags is not None
        self.check_target(context, target)
        if not text.strip() or len(text) > MAX_CHARACTERS:
            raise ControlError(f"a message has from 1 to {MAX_CHARACTERS:,} characters")
        turn, address, tags, answers = context.turn, Address(target), {}, False
        if turn:
            request = turn.request
            tags = _tags_of(request, target, is_question) | dict(question_tags or {})
            if self._is_here(request, target):
                address, answers = request.address, not is_question
                if request.kind is not Kind.POLL:
                    tags[REPLY] = request.continues or request.msgid
                    thread = request.thread if thread is None else thread
                    answers = answers and fold(thread) == fold(request.thread)
        text_in_thread = in_thread(thread or "", text)
        key = self._outbox.post(Outgoing(OutgoingKind.MESSAGE, address, text_in_thread, tags))
        if turn and not is_question:
            # An agent that is sent a DM takes it as a request, whether or not it is named.
            to_another = not target.startswith("#") and not self._is_here(turn.request, target)
            self._ledger.expect_answers(turn.request, key, f"@{target}" if to_another else text)
        if turn and answers:
            turn.sent[key] = text.strip()

        def unsent(failure: Failure) -> Failure:
            if turn and failure.check(Refused):
                turn.sent.pop(key, None)
            return failure

        stored = self._outbox.when_stored(key).addErrback(unsent)
        return stored.addTimeout(SEND_SECONDS, self._clock)


def _tags_of(request: Request, target: str, is_question: bool) -> dict[str, str]:
    tags = {CHAIN: request.chain.passed_on(), **tags_for(request.trace)}
    if is_question:
        tags[QUESTION] = ""
    place = request.place
    # Another agent must keep this apart from what it is told on behalf of other places.
    answers_an_agent = request.kind is Kind.DM and not request.from_person
    if not (target.startswith("#") or place.is_open):
        own = "" if answers_an_agent else sha256(place.key.encode()).hexdigest()[:16]
        if audience := place.audience or own:
            tags[AUDIENCE] = audience
    return tags
