"""What each line means to an agent: a command, an answer, a request, news, or nothing."""

from collections.abc import Callable
from dataclasses import replace

from twisted.internet.interfaces import IReactorTime

from culture.harness.core.chains import Chain
from culture.harness.core.command_table import WORDS
from culture.harness.core.mentions import Addressing, Command, spoken
from culture.harness.core.permissions import Authority
from culture.harness.core.requests import OPEN, Kind, Request, State
from culture.harness.io.channels import Channels
from culture.harness.io.ledger import Ledger
from culture.harness.io.measures import Measures
from culture.harness.io.outbox import Outbox
from culture.harness.io.outcomes import Outcomes, RaiseAlert
from culture.harness.io.pastes import Extent
from culture.harness.io.questions import Questions
from culture.protocol.chat import Chat
from culture.protocol.extensions import CHAIN, KEY, REPLY
from culture.protocol.names import fold
from culture.protocol.threads import THREAD, unmarked

MAX_OPEN_REQUESTS = 500
MAX_PASTE_CHARACTERS = 1_000_000
# A client without multiline sends a paste at once, or a line every 2 to 2.2 seconds.
PASTE_AT_ONCE_SECONDS = 0.3
PASTE_GAP_SECONDS = 2.6


class Intake:
    def __init__(
        self,
        clock: IReactorTime,
        authority: Authority,
        obey: Callable[[Command, Chat], None],
        ledger: Ledger,
        channels: Channels,
        outbox: Outbox,
        outcomes: Outcomes,
        questions: Questions,
        measures: Measures,
        raise_alert: RaiseAlert,
    ) -> None:
        agent = authority.agent
        self._clock = clock
        self._nick = fold(agent.nick)
        self._addressing = Addressing(authority.server.name, agent.nick, agent.suffix)
        self._authority = authority
        self._obey = obey
        self._ledger = ledger
        self._channels = channels
        self._outbox = outbox
        self._outcomes = outcomes
        self._questions = questions
        self._measures = measures
        self._raise_alert = raise_alert

    def hear(self, chat: Chat) -> None:
        own = fold(chat.sender) == self._nick
        if chat.from_agent and CHAIN in chat.tags:
            self._follow_chain(chat, own)
        channel = self._channels.get(chat.target)
        if own:
            self._outbox.settle(chat.tags.get(KEY, ""), chat.msgid)
            if channel and not chat.notice:
                channel.attention.spoke(self._clock.seconds())
            return
        text = spoken(chat.text)
        if text is None or self._channels.predates_joining(chat):
            return
        chat = replace(chat, text=text)
        if self._take_up(replace(chat, text=unmarked(text)) if THREAD in chat.tags else chat):
            return
        if channel:
            news = not chat.notice and self._is_news(chat)
            channel.buffer.add(chat, news)
            if news:
                channel.attention.heard_news(self._clock.seconds())

    def _is_news(self, chat: Chat) -> bool:
        return self._authority.may_ask(chat) and not self._addressing.commands_another(chat.text)

    def _take_up(self, chat: Chat) -> bool:
        """Deal with a line that is meant for this agent; say whether it was."""
        place = chat.sender if chat.direct else chat.target
        if chat.notice:
            return self._answers(chat, addressed=False)
        command = self._addressing.command(chat.text, chat.direct)
        paste = self._paste_before(chat, place)
        if paste and _is_code(chat, command, self._ledger.pastes.extent(paste)):
            self._continue_paste(chat, place, paste)
            return True
        if command:
            self._obey(command, chat)
            return True
        mentioned = self._addressing.mentions_me(chat.text)
        addressed = mentioned or chat.direct
        if self._answers(chat, addressed):
            return True
        to_another = not chat.direct and self._addressing.opens_with_a_name(chat.text)
        if paste and not mentioned and not to_another:
            self._continue_paste(chat, place, paste)
            return True
        if addressed:
            self._admit(chat, place)
        return addressed

    def _answers(self, chat: Chat, addressed: bool) -> bool:
        owner = self._authority.is_owner(chat)
        return self._authority.may_ask(chat) and self._questions.offer(chat, addressed, owner)

    def _paste_before(self, chat: Chat, place: str) -> Request | None:
        request = None if _is_whole(chat) else self._ledger.still_pasting(chat, place)
        if request is None or chat.tags.get(THREAD, request.thread) != request.thread:
            return None
        return request

    def _continue_paste(self, chat: Chat, place: str, request: Request) -> None:
        until, pastes = chat.time + PASTE_GAP_SECONDS, self._ledger.pastes
        has_room = pastes.extent(request).characters < MAX_PASTE_CHARACTERS
        if request.state in (State.REFUSED, State.CANCELLED):
            self._ledger.update(request, pasting_until=until)
        elif request.state is State.QUEUED and has_room:
            pastes.add(request, chat.text)
            not_before = self._clock.seconds() + PASTE_GAP_SECONDS
            self._ledger.update(request, pasting_until=until, not_before=not_before)
        else:
            self._admit(chat, place, follows=request)

    def _admit(self, chat: Chat, place: str, follows: Request | None = None) -> None:
        if self._ledger.knows(chat.msgid):
            return
        now = self._clock.seconds()
        kind = Kind.DM if chat.direct else Kind.MENTION
        thread = follows.thread if follows else chat.tags.get(THREAD, "")
        request = Request(
            chat.msgid, kind, chat.sender, chat.account, place, chat.text, Chain.of(chat), thread
        )
        request = replace(request, trace=self._measures.trace_of(chat))
        if not _is_whole(chat):
            slow = follows or self._addressing.promises_more(chat.text)
            request = replace(
                request,
                not_before=now + (PASTE_GAP_SECONDS if slow else PASTE_AT_ONCE_SECONDS),
                pasting_until=chat.time + PASTE_GAP_SECONDS,
                follows=follows.number if follows else None,
            )
        request = self._ledger.add(request)
        if not self._authority.may_ask(chat):
            self._outcomes.end(request, State.REFUSED, "you are not in this agent's allow_from")
        elif self._ledger.count(*OPEN) > MAX_OPEN_REQUESTS:
            self._outcomes.end(request, State.REFUSED, f"{MAX_OPEN_REQUESTS} are queued already")
        elif channel := self._channels.get(place):
            channel.attention.mentioned(now)

    def _follow_chain(self, chat: Chat, own: bool) -> None:
        root = Chain.of(chat).root
        if not chat.notice:
            self._ledger.note_chain_turn(root, f"{chat.sender} {chat.tags.get(REPLY, chat.msgid)}")
        elif not self._ledger.chain_stopped(root):
            self._ledger.stop_chain(root)
            # Several agents may refuse at once. The one whom the server heard first alerts.
            if own:
                place = "a DM" if chat.direct else chat.target
                self._raise_alert("agent_spiraling", f"A loop of agents in {place} was stopped.")


def _is_code(chat: Chat, command: Command | None, paste: Extent) -> bool:
    """Whether a line is part of a paste, whatever else it looks like."""
    shell_escape = command and command.word not in WORDS and chat.text.lstrip().startswith("!")
    return bool(shell_escape or paste.fences % 2)


def _is_whole(chat: Chat) -> bool:
    """Whether a message comes from a program, or from a client that sends a paste as one."""
    return chat.from_agent or KEY in chat.tags or "\n" in chat.text
