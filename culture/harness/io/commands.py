"""Commands to the daemon, the same from chat as from the command line."""

from collections.abc import Callable
from typing import NamedTuple

from twisted.internet.defer import Deferred

from culture.contracts.events import Decision
from culture.harness.core import digest
from culture.harness.core.callers import Caller
from culture.harness.core.command_table import check_command, usage_for
from culture.harness.core.prompts import steering_prompt
from culture.harness.core.requests import OPEN, RETRIABLE, USAGE_LIMIT, Kind, Request, State
from culture.harness.io.approvals import Approval, Approvals
from culture.harness.io.bedtime import Bedtime
from culture.harness.io.ledger import Ledger
from culture.harness.io.outbox import Outbox
from culture.harness.io.outcomes import Outcomes
from culture.harness.io.program import Program
from culture.harness.io.reports import Reports
from culture.harness.io.turn import Desk
from culture.ipc import ControlError

_QUEUE_LINES = 20


class Order(NamedTuple):
    caller: Caller
    argument: str
    follow_up: Callable[[str], None]  # For what is known only later.


class Commands:
    """A ``do_`` method for each word in the command table. Each returns its reply at once."""

    def __init__(
        self,
        desk: Desk,
        reports: Reports,
        program: Program,
        ledger: Ledger,
        outbox: Outbox,
        outcomes: Outcomes,
        approvals: Approvals,
        bedtime: Bedtime,
    ) -> None:
        self._desk = desk
        self._reports = reports
        self._program = program
        self._ledger = ledger
        self._outbox = outbox
        self._outcomes = outcomes
        self._approvals = approvals
        self._bedtime = bedtime

    def run(self, word: str, order: Order) -> str:
        """Raises `ControlError` if the command cannot be carried out."""
        check_command(word, order.caller)
        reply: str = getattr(self, f"do_{word}")(order)
        return reply

    def do_help(self, order: Order) -> str:
        return usage_for(order.caller)

    def do_status(self, order: Order) -> str:
        status = self._reports.status(order.caller)
        lines = [f"{status['summary']}; supervisor {status['supervisor']}."]
        if status["problem"]:
            lines.append(f"Problem: {status['problem']}.")
        if status["webhook_problem"]:
            lines.append(f"The webhook is failing: {status['webhook_problem']}.")
        if status["current"]:
            lines.append(f"Request {digest.entry_line(status['current'])}")
        for each in status["approvals"]:
            action = each["action"] or "an owner's !status in a DM shows it"
            lines.append(f"Approval {each['id']} is open. {action}")
        return "\n".join(lines)

    def do_queue(self, order: Order) -> str:
        entries = self._reports.queue(order.caller)
        lines = [digest.entry_line(each) for each in entries[:_QUEUE_LINES]]
        if len(entries) > _QUEUE_LINES:
            lines.append(f"and {len(entries) - _QUEUE_LINES} more")
        return "\n".join(lines) or "No request is open."

    def do_digest(self, order: Order) -> str:
        try:
            span = digest.parse_span(order.argument) if order.argument else digest.DEFAULT_SECONDS
        except ValueError as error:
            raise ControlError(str(error)) from None
        return "\n".join(digest.digest_lines(self._reports.digest(order.caller, span)))

    def do_stop(self, order: Order) -> str:
        caller, turn = order.caller, self._desk.turn
        everything = order.argument.lower() == "all"
        named = order.argument and not everything
        requests = [self._numbered(order.argument, OPEN)] if named else self._ledger.open_requests()
        requests = [each for each in requests if caller.owner or caller.wrote(each)]
        if not requests:
            raise ControlError("no request is open" if caller.owner else "no such request is yours")
        requests.sort(key=lambda each: each.state is State.QUEUED)
        chosen, reason = requests if everything else requests[:1], f"stopped by {caller.name}"
        if not everything and (rest := self._ledger.rest_of(chosen[0])):
            chosen.append(rest)
        for request in chosen:
            if turn and turn.request.number == request.number:
                turn.abort(State.CANCELLED, reason)
            else:
                self._outcomes.end(request, State.CANCELLED, reason)
        return f"Stopping request {', '.join(str(each.number) for each in chosen)}."

    def do_steer(self, order: Order) -> str:
        turn = self._desk.turn
        if not order.argument:
            raise ControlError("say what to add: !steer TEXT")
        if turn is None:
            raise ControlError("no request is running; send that as a new one")

        def report(steered: bool) -> None:
            if not steered:
                order.follow_up("The request ended before that reached it; send it as a new one.")

        text = steering_prompt(order.caller.name, order.argument)
        Deferred.fromCoroutine(turn.steer(text)).addCallback(report)
        return f"Steering request {turn.request.number}."

    def do_retry(self, order: Order) -> str:
        if order.argument:
            request: Request | None = self._numbered(order.argument, RETRIABLE)
        else:
            request = self._ledger.latest((State.FAILED, State.INTERRUPTED, State.CANCELLED))
        if request is None or request.kind is Kind.POLL:
            raise ControlError("there is no request to retry")
        self._outcomes.move(request, State.QUEUED, not_before=0, limit_hits=0, told="")
        return f"Retrying request {request.number}."

    def do_approve(self, order: Order) -> str:
        approval, _ = self._approval(order)
        approval.answer.callback(Decision(True))
        return f"Approved {approval.id}."

    def do_always(self, order: Order) -> str:
        approval, _ = self._approval(order)
        self._approvals.allow_always(approval)
        return f"Approved {approval.id}, and exactly that from now on."

    def do_deny(self, order: Order) -> str:
        approval, reason = self._approval(order, takes_reason=True)
        denied = f"Denied by {order.caller.name}"
        approval.answer.callback(Decision(False, f"{denied}: {reason}" if reason else f"{denied}."))
        return f"Denied {approval.id}."

    def do_sleep(self, order: Order) -> str:
        self._bedtime.choose(asleep=True)
        return f"I am {self._bedtime.notice}. Requests will be queued."

    def do_wake(self, order: Order) -> str:
        self._bedtime.choose(asleep=False)
        return f"I am awake, with {self._ledger.count(State.QUEUED)} queued."

    def do_compact(self, order: Order) -> str:
        return self._chore("compact", order)

    def do_clear(self, order: Order) -> str:
        self._approvals.forget_standing()
        if self._program.problem:
            # A damaged session may be the very reason that the program fails.
            self._program.forget_session()
            return "The context is cleared."
        return self._chore("clear", order)

    def do_reset(self, order: Order) -> str:
        self._program.reset()
        held = self._ledger.next_request()
        if held and held.reason == USAGE_LIMIT:
            self._ledger.update(held, not_before=0, limit_hits=0)
            return f"Trying request {held.number} again."
        return "The backend is running." if self._program.runner else "Starting the backend."

    def _chore(self, chore: str, order: Order) -> str:
        self._desk.chores[chore] = order.follow_up
        soonest = "once my backend runs" if self._program.problem else "now"
        return f"I will {chore} the context {'after this turn' if self._desk.turn else soonest}."

    def _numbered(self, text: str, states: tuple[State, ...]) -> Request:
        number = text.removeprefix("#")
        request = self._ledger.find(int(number)) if number.isdecimal() and len(text) < 16 else None
        if request is None:
            raise ControlError(
                f"there is no request {text[:40]!r}; !queue and !digest give numbers"
            )
        if request.state not in states:
            raise ControlError(f"request {request.number} is {request.state}")
        return request

    def _approval(self, order: Order, takes_reason: bool = False) -> tuple[Approval, str]:
        waiting = self._approvals.open
        first, _, rest = order.argument.partition(" ")
        if first.lower() in waiting:
            return waiting[first.lower()], rest.strip()
        if not waiting:
            raise ControlError("nothing is waiting for approval")
        # With no id, it must be the one that the owner has just been shown, and no other.
        shown = [
            each
            for each in waiting.values()
            if order.caller.place is None
            or (order.caller.is_at(each.request) and not self._outbox.holds(each.notice))
        ]
        mistaken_id = first and (not takes_reason or (len(first) == 5 and first[0].isdigit()))
        if len(shown) != 1 or mistaken_id:
            raise ControlError(f"name one of the open approvals: {', '.join(waiting)}")
        return shown[0], order.argument
