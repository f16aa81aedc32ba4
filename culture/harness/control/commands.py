"""Commands to the daemon, the same from chat as from the command line."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IReactorTime

from culture.contracts.events import Decision
from culture.harness.chat.outbox import Outbox
from culture.harness.control.approvals import Approval, Approvals
from culture.harness.control.authority import Authority, Caller
from culture.harness.control.command_table import check_command, usage_for
from culture.harness.control.task_commands import TaskCommands
from culture.harness.events import BackendReset, Events, JobCalledOff
from culture.harness.oversight.reporter import StatusReporter
from culture.harness.oversight.sleep import Sleep
from culture.harness.oversight.status import step_in_words
from culture.harness.places import OPEN, SHARED, Place, ReplyTo
from culture.harness.requests import digest
from culture.harness.requests.ledger import Ledger
from culture.harness.requests.request import Ending, Request
from culture.harness.sessions.chore_queue import ChoreQueue
from culture.harness.sessions.chores import Chore, ChoreKind
from culture.harness.sessions.pool import SessionPool
from culture.harness.sessions.prompts import steering_prompt
from culture.harness.store.reader import LedgerReader
from culture.harness.store.store import Store
from culture.harness.work.showing import Showing
from culture.harness.work.undo import Undo
from culture.ipc import ControlError
from culture.net.clock import wall_time
from culture.protocol.extensions import LISTING
from culture.protocol.names import fold, spellings
from culture.protocol.steps import StepKind
from culture.protocol.work import OPEN_STATES, RETRIABLE, Kind, Reason, State, chat_tag

_LISTED_LINES = 20
_MODEL_NAME = re.compile(r"\w[\w.:/@+\[\]-]{0,199}")


class Invocation(NamedTuple):
    """One use of a command."""

    caller: Caller
    argument: str
    reply_to: ReplyTo | None = None  # Where to say what is known only later.


class Listing(NamedTuple):
    """A reply that programs can read too."""

    text: str
    tags: dict[str, str]


@dataclass(frozen=True)
class Commands:
    """A ``do_`` method for each word in the command table. Each gives its reply, now or later."""

    clock: IReactorTime
    authority: Authority
    store: Store
    ledger: Ledger
    outbox: Outbox
    sessions: SessionPool
    chores: ChoreQueue
    tasks: TaskCommands
    undo: Undo
    approvals: Approvals
    sleep: Sleep
    reporter: StatusReporter
    showing: Showing
    events: Events

    def run(self, word: str, invocation: Invocation) -> str | Listing | Deferred[str]:
        """Raises `ControlError` if the command cannot be carried out."""
        check_command(word, invocation.caller)
        reply: str | Listing | Deferred[str] = getattr(self, f"do_{word}")(invocation)
        return reply

    def status(self, caller: Caller) -> dict[str, Any]:
        return self.reporter.status().as_json(caller) | self.sessions.listing(caller)

    def queue(self, caller: Caller) -> list[dict[str, Any]]:
        return [digest.entry(request, caller) for request in self.store.requests.open()]

    def do_help(self, invocation: Invocation) -> str:
        return usage_for(invocation.caller)

    def do_status(self, invocation: Invocation) -> str:
        status = self.status(invocation.caller)
        lines = [f"{status['summary']}; supervisor {status['supervisor']}."]
        for key, heading in (
            ("problem", "Problem"),
            ("cure", "What helps"),
            ("credential", "Logged in with"),
            ("warning", "Warning"),
            ("webhook_problem", "The webhook is failing"),
        ):
            if status[key]:
                lines.append(f"{heading}: {status[key]}.")
        if status["current"]:
            lines.append(f"Request {digest.entry_line(status['current'])}")
            lines.append(step_in_words(status["step"]))
        for each in status["approvals"]:
            action = each["action"] or "an owner's !status in a DM shows it"
            lines.append(f"Approval {each['id']} is open. {action}")
        sessions = [f"{each['place']} ({each['state']})" for each in status["sessions"]]
        if status["other_sessions"]:
            sessions.append(f"{status['other_sessions']} more, in private")
        if sessions:
            lines.append(f"Sessions: {'; '.join(sessions)}.")
        return "\n".join(lines)

    def do_queue(self, invocation: Invocation) -> str:
        lines = [digest.entry_line(each) for each in self.queue(invocation.caller)]
        if len(lines) > _LISTED_LINES:
            lines[_LISTED_LINES:] = [f"and {len(lines) - _LISTED_LINES} more"]
        return "\n".join(lines) or "No request is open."

    def do_digest(self, invocation: Invocation) -> str | Deferred[str]:
        span = invocation.argument
        try:
            since = wall_time(self.clock) - (
                digest.parse_span(span) if span else digest.DEFAULT_SECONDS
            )
        except ValueError as error:
            raise ControlError(str(error)) from None
        ledger, most = LedgerReader(self.store.execute), digest.MOST_PER_SELECTION
        requests = ledger.newest(since, most)
        entries = (digest.digest_entry(request, invocation.caller) for request in requests)
        summary = digest.summarise(entries, ledger.tally(since), most)
        text = "\n".join(digest.digest_lines(summary, "!retry"))
        if invocation.reply_to is None:
            return text
        return Deferred.fromCoroutine(self.tasks.with_digest(text, since, invocation.caller))

    def do_task(self, invocation: Invocation) -> Deferred[str]:
        return Deferred.fromCoroutine(self.tasks.add(invocation.argument, invocation.reply_to))

    def do_tasks(self, invocation: Invocation) -> Deferred[str]:
        return Deferred.fromCoroutine(self.tasks.run(*invocation))

    def do_show(self, invocation: Invocation) -> Deferred[str]:
        return Deferred.fromCoroutine(self.showing.show(*self._to_show(invocation)))

    def do_diff(self, invocation: Invocation) -> Deferred[str]:
        return Deferred.fromCoroutine(self.showing.diff(*self._to_show(invocation)))

    def do_stop(self, invocation: Invocation) -> str:
        caller, argument, _ = invocation
        everything = argument.lower() == "all"
        named = argument and not everything
        requests = [self._numbered(argument, OPEN_STATES)] if named else self.store.requests.open()
        if not argument:
            requests = _meant(requests, invocation)
        requests = [each for each in requests if caller.owner or each.is_by(caller.identity)]
        if not requests:
            raise ControlError("no request is open" if caller.owner else "no such request is yours")
        requests.sort(key=lambda each: each.state is State.QUEUED)
        chosen = requests if everything else requests[:1]
        if not everything and (rest := self.store.requests.rest_of(chosen[0])):
            chosen.append(rest)
        ending = Ending(State.CANCELLED, Reason.STOPPED, f"stopped by {caller.name}")
        for request in chosen:
            if request.job:
                self.events.publish(JobCalledOff(request, ending))
            elif turn := self.sessions.turn_for(request):
                turn.abort(ending)
            else:
                self.ledger.end(request, ending)
        return f"Stopping request {', '.join(str(each.number) for each in chosen)}."

    def do_steer(self, invocation: Invocation) -> str:
        caller, text, reply_to = invocation
        if not text:
            raise ControlError("say what to add: !steer TEXT")
        meant = _meant([each.request for each in self.sessions.turns], invocation)
        turn = self.sessions.turn_for(meant[0]) if meant else None
        if turn is None:
            raise ControlError("no request is running; send that as a new one")
        serving = self.sessions.serving
        hears = turn.request.job or serving(turn.request.place).may_hear(
            serving(caller.place or OPEN)
        )
        if not hears:
            raise ControlError(
                f"request {turn.request.number} runs in another session, which must not hear "
                "what is said here in private; say it where it was asked, in an open channel, "
                "or with `culture agent steer`"
            )

        def report(steered: bool) -> None:
            if steered:
                turn.record.add(StepKind.STEERING, text, by=caller.name)
            elif reply_to:
                late = "The request ended before that reached it; send it as a new one."
                self.outbox.reply(reply_to, late)

        if reply_to:
            turn.files.attach(reply_to.msgid)
        Deferred.fromCoroutine(turn.steer(steering_prompt(caller.name, text))).addCallback(report)
        return f"Steering request {turn.request.number}."

    def do_retry(self, invocation: Invocation) -> str:
        if invocation.argument:
            request: Request | None = self._numbered(invocation.argument, RETRIABLE)
        else:
            request = self.store.requests.latest((State.FAILED, State.INTERRUPTED, State.CANCELLED))
        if request is None or request.kind is Kind.POLL:
            raise ControlError("there is no request to retry")
        if request.job:
            task = request.job.tasks[0]
            raise ControlError(f"that is a job of task {task}; use `culture task retry {task}`")
        if not request.text:
            raise ControlError(
                f"the text of request {request.number} is deleted or lost; ask again"
            )
        self.ledger.retry(request)
        return f"Retrying request {request.number}."

    def do_undo(self, invocation: Invocation) -> str:
        """The reply is empty if the result follows at once."""
        caller, argument, reply_to = invocation
        request = self._numbered(argument, tuple(State)) if argument else self.undo.latest(caller)
        if request.job:
            task = request.job.tasks[0]
            raise ControlError(f"that is a job of task {task}; use `culture task drop {task}`")
        return self.undo.ask(request, caller, reply_to)

    def do_approve(self, invocation: Invocation) -> str:
        approval, _ = self._approval(invocation)
        approval.decide(invocation.caller.name, Decision(True))
        return f"Approved {approval.id}."

    def do_always(self, invocation: Invocation) -> str | Listing:
        word, _, after = invocation.argument.lower().partition(" ")
        if word == "list" or not (invocation.argument or self.approvals.open):
            return self._standing_approvals(invocation.caller, _number(after.strip()))
        approval, _ = self._approval(invocation)
        number = self.approvals.allow_always(approval, invocation.caller.name)
        return f"Approved {approval.id}, and exactly that from now on; !revoke {number} ends that."

    def do_revoke(self, invocation: Invocation) -> str:
        if invocation.argument.lower() == "all":
            self.store.standing.clear()
            return "Revoked every standing approval."
        number = _number(invocation.argument)
        if not self.store.standing.remove(number):
            raise ControlError("name a standing approval by its number; !always lists them")
        return f"Revoked {number}."

    def do_deny(self, invocation: Invocation) -> str:
        approval, reason = self._approval(invocation, takes_reason=True)
        denied = f"Denied by {invocation.caller.name}"
        decision = Decision(False, f"{denied}: {reason}" if reason else f"{denied}.")
        approval.decide(invocation.caller.name, decision)
        return f"Denied {approval.id}."

    def do_sleep(self, invocation: Invocation) -> str:
        self.sleep.choose(asleep=True)
        return f"I am {self.reporter.hold()}. Requests will be queued."

    def do_wake(self, invocation: Invocation) -> str:
        self.sleep.choose(asleep=False)
        return f"I am awake, with {self.store.requests.count(State.QUEUED)} queued."

    def do_compact(self, invocation: Invocation) -> str:
        return self._add_chores(ChoreKind.COMPACT, invocation)

    def do_clear(self, invocation: Invocation) -> str:
        return self._add_chores(ChoreKind.CLEAR, invocation)

    def do_model(self, invocation: Invocation) -> str:
        caller, name, reply_to = invocation
        session = self.sessions.open(caller.place or OPEN, caller.oversees and bool(caller.place))
        if not name:
            offered = ", ".join(session.conversation.started.offered_models)
            model = session.conversation.model or "its program's own model"
            return (
                f"The session of {session.place} uses {model}."
                + f" On offer: {offered}." * bool(offered)
            )
        if not caller.owner:
            raise ControlError("changing the model is for this agent's owners")
        if not _MODEL_NAME.fullmatch(name):
            raise ControlError("a model's name is one word; `default` is the agent's own")
        name = "" if name.lower() == "default" else name
        self.chores.add(Chore(ChoreKind.CHANGE_MODEL, session.place, reply_to, name))
        when = "after this turn" if self.sessions.chat_turns else "now"
        return f"I will change the model for {session.place} {when}."

    async def attach(self, caller: Caller, name: str) -> dict[str, Any]:
        """Hand a session over to the machine's own terminal."""
        if caller.place is not None:
            raise ControlError("attach is for a person at a terminal")
        places = self._places_named(Invocation(caller, name))
        if name.lower() == "all":
            raise ControlError("name one place")
        return await self.sessions.open(places[0]).hand_to_terminal()

    def do_reset(self, invocation: Invocation) -> str:
        failing = [each for each in self.sessions if each.program.crashed_last]
        for session in self.sessions:
            session.program.reset()
        self.events.publish(BackendReset())
        if held := self.ledger.lift_hold():
            return f"Trying request {held.number} again."
        return "Starting the backend." if failing else "The backend is not failing."

    def _to_show(self, invocation: Invocation) -> tuple[Caller, ReplyTo, Request | None]:
        caller, number, reply_to = invocation
        if reply_to is None:
            raise ControlError("use `culture agent show` or `culture agent diff`")
        return caller, reply_to, self._numbered(number, tuple(State)) if number else None

    def _add_chores(self, kind: ChoreKind, invocation: Invocation) -> str:
        *others, last = self._places_named(invocation)
        for place in others:
            self.chores.add(Chore(kind, place))
        self.chores.add(Chore(kind, last, invocation.reply_to))
        revoked = kind is ChoreKind.CLEAR and self.store.standing.clear()
        when = "now"
        if self.sessions.chat_turns:
            when = "after this turn"
        elif kind is ChoreKind.COMPACT and any(each.program.fault for each in self.sessions):
            when = "once my backend runs"
        which = f"{len(others) + 1} sessions" if others else str(last)
        also = " Every !always is revoked." if revoked else ""
        return f"I will {kind} the context of {which} {when}.{also}"

    def _places_named(self, invocation: Invocation) -> list[Place]:
        """With no argument, the place where the command was given."""
        caller, name, _ = invocation
        here = self.sessions.serving(caller.place or OPEN)
        if not name or here == SHARED:
            return [here]
        stored = [each.place for each in self.store.sessions.all()]
        if name.lower() == "all":
            return stored or [here]
        names = spellings(self.authority.server.name, name)
        places = [place for place in stored if place.is_named(names)]
        if caller.target and fold(name) == fold(caller.target):
            return [here]
        if name.lower() == "open":
            places = [OPEN]
        if not places or not (caller.oversees or all(map(caller.may_read, places))):
            in_channel = "; in a channel, only its own can be named" if caller.target else ""
            raise ControlError(
                "name a private channel or a DM that has a session, or `open` for the one that "
                f"all open channels share{in_channel}"
            )
        return places

    def _standing_approvals(self, caller: Caller, after: int) -> Listing:
        lines, rows = [], []
        for each in self.store.standing.all():
            if each.number <= after:
                continue
            readable = caller.oversees or caller.may_read(each.place)
            action = each.summary if readable else "an action from a private place; ask in a DM"
            by = f" (by {each.owner})" if each.owner else "an action that an earlier version stored"
            lines.append(f"{each.number} {action}{by}")
            rows.append({"number": each.number, "action": action, "by": each.owner})
        pages = (
            chat_tag(LISTING, {"standing": rows[:size], "more": len(rows) > size})
            for size in range(_LISTED_LINES, -1, -1)
        )
        tags = next(filter(None, pages))
        if not lines:
            return Listing(f"Nothing {'more ' * bool(after)}is always allowed.", tags)
        return Listing("\n".join(["Always allowed; !revoke N takes one back:", *lines]), tags)

    def _numbered(self, text: str, states: tuple[State, ...]) -> Request:
        request = self.store.requests.find(_number(text))
        if request is None:
            raise ControlError(
                f"there is no request {text[:40]!r}; !queue and !digest give numbers"
            )
        if request.state not in states:
            raise ControlError(f"request {request.number} is {request.state}")
        return request

    def _approval(self, invocation: Invocation, takes_reason: bool = False) -> tuple[Approval, str]:
        caller, argument, _ = invocation
        waiting = self.approvals.open
        first, _, rest = argument.partition(" ")
        if first.lower() in waiting:
            return waiting[first.lower()], rest.strip()
        if not waiting:
            raise ControlError("nothing is waiting for approval")
        # With no id, it must be the one that the owner has just been shown, and no other.
        shown = [
            each
            for each in waiting.values()
            if caller.place is None
            or (caller.is_at(each.request) and each.notice and not self.outbox.holds(each.notice))
        ]
        mistaken_id = first and (not takes_reason or (len(first) == 5 and first[0].isdigit()))
        if len(shown) != 1 or mistaken_id:
            raise ControlError(f"name one of the open approvals: {', '.join(waiting)}")
        return shown[0], argument


def _meant(requests: list[Request], invocation: Invocation) -> list[Request]:
    """With no number, a command in a task's thread is for that task; elsewhere it is for chat."""
    caller, _, reply_to = invocation
    thread = fold(reply_to.thread) if reply_to else ""
    jobs = [each for each in requests if each.job]
    here = [each for each in jobs if each.is_in(caller.target) and fold(each.thread) == thread]
    meant = here or [each for each in requests if not each.job]
    if jobs and not meant and caller.owner:
        raise ControlError(
            "only tasks are running; say that in a task's thread, or use `culture task stop N`"
        )
    return meant


def _number(text: str) -> int:
    """The number that ``text`` names, or 0, which nothing has."""
    digits = text.removeprefix("#")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else 0
