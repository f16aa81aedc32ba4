"""What each line means to an agent: a command, an answer, a request, news, or nothing."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from twisted.internet.interfaces import IReactorTime

from culture.harness.chat.channels import Channels
from culture.harness.chat.outbox import Outbox
from culture.harness.chat.task_pastes import TaskPastes
from culture.harness.control.authority import Authority
from culture.harness.control.command_table import WORDS
from culture.harness.control.questions import Questions
from culture.harness.events import Events, JobCalledOff, NewsHeard, TaskThreadChanged
from culture.harness.oversight.telemetry import AgentTelemetry
from culture.harness.places import Place, ReplyTo
from culture.harness.requests.chains import Chain
from culture.harness.requests.delegation import concluded_message, follow_up
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.requests.shares import PERIOD_SECONDS, Shares
from culture.harness.store.pastes import Extent
from culture.harness.store.store import Store
from culture.harness.tasks.job_lines import job_in, job_request, task_of_thread
from culture.net.alerts import RaiseAlert
from culture.net.clock import wall_time
from culture.protocol.addressing import PASTE_GAP_SECONDS, Addressing, Command, is_relayed, spoken
from culture.protocol.chat import Chat
from culture.protocol.extensions import CHAIN, KEY, QUESTION, REPLY
from culture.protocol.names import fold
from culture.protocol.tasks import Job, JobKind, tasks_channel
from culture.protocol.threads import THREAD, unmarked
from culture.protocol.work import Kind, Reason, State

MAX_PASTE_CHARACTERS = 1_000_000
PASTE_AT_ONCE_SECONDS = 0.3
_REMEMBERED_STRANGERS = 100
_CANCELLED = Ending(State.CANCELLED, Reason.WITHDRAWN, "taken back by the backlog")
_QUOTED_COMMAND = (
    "I obey no quoted command. A bridge can pass commands on once it has user mode +B."
)


class Intake:
    """Sorts each line that the agent hears, and gathers a paste into one request."""

    def __init__(
        self,
        clock: IReactorTime,
        authority: Authority,
        store: Store,
        ledger: Ledger,
        shares: Shares,
        channels: Channels,
        outbox: Outbox,
        questions: Questions,
        telemetry: AgentTelemetry,
        events: Events,
        *,
        obey: Callable[[Command, Chat], None],
        raise_alert: RaiseAlert,
    ) -> None:
        agent = authority.agent
        self._clock = clock
        self._nick = fold(agent.nick)
        self._addressing = Addressing(authority.server.name, agent.nick, agent.suffix)
        self._tasks_channel = tasks_channel(authority.server.name)
        self._authority = authority
        self.task_pastes = TaskPastes(clock, store.unadded_tasks, events, obey)
        self._ledger = ledger
        self._shares = shares
        self._channels = channels
        self._outbox = outbox
        self._store = store
        self._questions = questions
        self._telemetry = telemetry
        self._events = events
        self._strangers_told: deque[str] = deque(maxlen=_REMEMBERED_STRANGERS)
        self._raise_alert = raise_alert

    def hear(self, chat: Chat) -> None:
        self._store.files.note(chat)
        if job := job_in(chat):
            self._take_job(chat, job)
            return
        own = fold(chat.sender) == self._nick
        if chat.from_agent and CHAIN in chat.tags:
            self._follow_chain(chat, own)
        channel = self._channels.get(chat.target)
        if own:
            self._outbox.settle(chat.tags.get(KEY, ""), chat.msgid)
            self._store.delegations.note_stored(chat.tags.get(KEY, ""), chat.msgid)
            if channel and not chat.notice:
                channel.attention.spoke(self._clock.seconds())
            return
        text = spoken(chat.text)
        if text is None:
            return
        chat = replace(chat, text=text)
        is_about_tasks = fold(chat.target) == self._tasks_channel
        if is_about_tasks and (task := task_of_thread(chat)):
            self._hear_in_task(replace(chat, text=unmarked(text)), task)
            return
        if self._take_up(replace(chat, text=unmarked(text)) if THREAD in chat.tags else chat):
            return
        if channel:
            news = not (chat.notice or is_about_tasks) and self._is_news(chat)
            self._channels.buffer(channel, chat, news)
            if news:
                self._events.publish(NewsHeard(channel.name))

    def _take_job(self, chat: Chat, job: Job) -> None:
        """The backlog bounds an agent's jobs, so they have no part in anyone's share."""
        if fold(job.agent) != self._nick:
            return
        if job.kind is JobKind.CANCEL:
            if request := self._store.requests.with_msgid(job.cancels):
                self._events.publish(JobCalledOff(request, _CANCELLED))
        elif not self._store.requests.with_msgid(chat.msgid):
            self._ledger.add(job_request(chat, job))

    def _hear_in_task(self, chat: Chat, task: int) -> None:
        """The server makes a note of all but a command, so a mention is no request here."""
        if chat.notice or not chat.from_person:
            return
        if command := self._addressing.command(chat.text, False, relayed=False):
            self._command(command, chat)
        else:
            self._events.publish(TaskThreadChanged(task))

    def _is_news(self, chat: Chat) -> bool:
        return self._authority.may_ask(chat) and not self._addressing.commands_another(chat.text)

    def _take_up(self, chat: Chat) -> bool:
        """Deal with a line that is meant for this agent; say whether it was."""
        target = chat.sender if chat.direct else chat.target
        if self._brings_back(chat):
            return True
        if chat.notice:
            return self._answers(chat, addressed=False)
        if chat.from_stranger and not self._authority.may_ask(chat):
            return self._turn_away(chat)
        # A person's line that looks like a bridge's may be a quotation, so it commands nothing.
        quoted = chat.from_person and is_relayed(chat.text)
        command = self._addressing.command(chat.text, chat.direct, relayed=not chat.from_person)
        paste = self._paste_before(chat, target)
        if self._is_pasted(chat, command, target, paste):
            return True
        if command:
            self._command(command, chat)
            return True
        if quoted and not paste and self._addressing.command(chat.text, False, relayed=True):
            if self._shares.count_reply(chat.identity) > 0:
                self._outbox.reply(ReplyTo.of(chat), _QUOTED_COMMAND, refused=True)
            return True
        mentioned = self._addressing.mentions_me(chat.text)
        addressed = mentioned or chat.direct
        to_another = not chat.direct and self._addressing.opens_with_a_name(chat.text)
        if self._answers(chat, addressed, to_another):
            return True
        if paste and not mentioned and not to_another:
            self._continue_paste(chat, target, paste)
            return True
        if addressed and not self._answers_out_of_turn(chat):
            self._admit(chat, target)
        return addressed

    def _is_pasted(
        self, chat: Chat, command: Command | None, target: str, paste: Request | None
    ) -> bool:
        """Take a line that is part of a ``!task``, or is code in a paste; say whether it was."""
        is_addressed = (command and command.word in WORDS) or (
            not chat.direct and self._addressing.opens_with_a_name(chat.text)
        )
        if not is_whole(chat) and self.task_pastes.takes(chat, is_addressed):
            return True
        if paste and _is_code(chat, command, self._store.pastes.extent(paste)):
            self._continue_paste(chat, target, paste)
            return True
        return False

    def _answers_out_of_turn(self, chat: Chat) -> bool:
        """Whether it picks a choice in someone else's question. If so, its sender is told."""
        question = self._questions.meant_by(chat)
        if question and self._shares.count_reply(chat.identity) > 0:
            text = f"{chat.sender}: that question is for {question.asked_of} to answer."
            self._outbox.reply(ReplyTo.of(chat), text, refused=True)
        return question is not None

    def _brings_back(self, chat: Chat) -> bool:
        """Whether it ends work that this agent handed over. If so, the model is woken once."""
        number = self._store.delegations.request_of(concluded_message(chat) or "")
        original = self._store.requests.find(number) if number else None
        if original is None or not self._authority.may_ask(chat):
            return False
        if original.state is State.CANCELLED or self._store.chains.is_stopped(original.chain.root):
            return True
        if not (chat.direct or original.place.may_hear(Place.of(chat))):
            return False  # It was answered in a private channel, and stays there.
        request = follow_up(original, chat)
        self._store.files.attach(request, chat.msgid)
        if begun := self._store.requests.with_msgid(request.msgid):
            if begun.state is State.QUEUED:  # A further part of a long answer.
                self._store.requests.extend(begun, chat.text)
        else:
            # It may end in silence, which no line in the channel would count.
            self._store.chains.note_turn(request.chain.root, request.msgid)
            self._shares.admit(request, allowed=True)
        return True

    def _command(self, command: Command, chat: Chat) -> None:
        left = 1 if self._authority.is_owner(chat) else self._shares.count_reply(chat.identity)
        if left > 0:
            by_owner = self._authority.is_owner(chat)
            self.task_pastes.obey(command, chat, by_owner=by_owner, is_whole=is_whole(chat))
        elif left == 0:
            text = f"{chat.sender}: too many commands; I ignore yours for up to {PERIOD_SECONDS} s."
            self._outbox.reply(ReplyTo.of(chat), text, refused=True)

    def _turn_away(self, chat: Chat) -> bool:
        """A stranger makes no request, not even a refused one, and is told why just once."""
        addressed = chat.direct or self._addressing.mentions_me(chat.text)
        untold = addressed and chat.identity not in self._strangers_told
        if untold and self._shares.count_reply(chat.identity) > 0:
            self._strangers_told.append(chat.identity)
            self._outbox.reply(
                ReplyTo.of(chat),
                f"{chat.sender}: I take no requests from strangers. Log in with an account, "
                "which the server's owner makes with `culture user add`.",
            )
        return addressed

    def _answers(self, chat: Chat, addressed: bool, to_another: bool = False) -> bool:
        if not self._authority.may_ask(chat):
            return False
        return self._questions.offer(chat, addressed, self._authority.is_owner(chat), to_another)

    def _paste_before(self, chat: Chat, target: str) -> Request | None:
        request = None if is_whole(chat) else self._store.requests.still_pasting(chat, target)
        if request is None or chat.tags.get(THREAD, request.thread) != request.thread:
            return None
        if chat.time < request.pasting_until - 2 * PASTE_GAP_SECONDS:
            # Its server's clock has been set back, and will pass the same moment again.
            self._store.requests.update(request, pasting_until=0)
            return None
        return request

    def _continue_paste(self, chat: Chat, target: str, request: Request) -> None:
        until, pastes = chat.time + PASTE_GAP_SECONDS, self._store.pastes
        has_room = pastes.extent(request).characters < MAX_PASTE_CHARACTERS
        if request.state in (State.REFUSED, State.CANCELLED):
            self._ledger.update(request, pasting_until=until)
        elif request.state is State.QUEUED and has_room:
            pastes.add(request, chat.msgid, chat.text)
            self._store.files.attach(request, chat.msgid)
            not_before = wall_time(self._clock) + PASTE_GAP_SECONDS
            self._ledger.update(request, pasting_until=until, not_before=not_before)
        else:
            self._admit(chat, target, follows=request)

    def _admit(self, chat: Chat, target: str, follows: Request | None = None) -> None:
        if self._store.requests.with_msgid(chat.msgid):
            return
        now = wall_time(self._clock)
        request = replace(request_from(chat), text=chat.text, trace=self._telemetry.trace_of(chat))
        if follows:
            request = replace(request, thread=follows.thread)
        # A bridge's next line may be someone else's.
        if not is_whole(chat) and (follows or not is_relayed(chat.text)):
            slow = follows or self._addressing.promises_more(chat.text)
            request = replace(
                request,
                not_before=now + (PASTE_GAP_SECONDS if slow else PASTE_AT_ONCE_SECONDS),
                pasting_until=chat.time + PASTE_GAP_SECONDS,
                follows=follows.number if follows else None,
            )
        self._store.files.attach_meant(request, chat)
        queued = self._shares.admit(request, self._authority.may_ask(chat))
        if queued and (channel := self._channels.get(target)):
            channel.attention.mentioned(self._clock.seconds())

    def _follow_chain(self, chat: Chat, own: bool) -> None:
        chain = Chain.of(chat)
        root = chain.root
        if not chat.notice:
            turn = f"{chat.sender} {chat.tags.get(REPLY, chat.msgid)} {chain.hops}"
            self._store.chains.note_turn(root, turn)
        elif not self._store.chains.is_stopped(root):
            self._store.chains.stop(root)
            # Several agents may refuse at once. The one whom the server heard first alerts.
            if own:
                where = chat.target if Place.of(chat).is_open else "private"
                self._raise_alert("agent_spiraling", f"A loop of agents in {where} was stopped.")


def request_from(chat: Chat) -> Request:
    if job := job_in(chat):
        return job_request(chat, job)
    text = spoken(chat.text) or ""
    return Request(
        chat.msgid,
        Kind.DM if chat.direct else Kind.MENTION,
        Place.of(chat),
        chat.sender if chat.direct else chat.target,
        unmarked(text) if THREAD in chat.tags else text,
        Chain.of(chat),
        author=chat.sender,
        account=chat.account,
        identity=chat.identity,
        from_person=chat.from_person,
        awaited=chat.from_agent and QUESTION in chat.tags,
        thread=chat.tags.get(THREAD, ""),
    )


def _is_code(chat: Chat, command: Command | None, paste: Extent) -> bool:
    """Whether a line is part of a paste, whatever else it looks like."""
    shell_escape = command and command.word not in WORDS and chat.text.lstrip().startswith("!")
    return bool(shell_escape or paste.fences % 2)


def is_whole(chat: Chat) -> bool:
    """Whether a message comes from a program, or from a client that sends a paste as one."""
    return not chat.from_person or KEY in chat.tags or "\n" in chat.text
