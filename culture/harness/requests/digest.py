"""What an agent did over some hours, in the same form from its ledger as from the server."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from culture.harness.control.authority import Caller
from culture.harness.requests.request import Request
from culture.harness.wording import clip, duration
from culture.protocol.steps import Changes
from culture.protocol.work import HOLDS, OPEN_STATES, RETRIABLE, Kind, Reason, Spending, State

Entry = dict[str, Any]

DEFAULT_SECONDS = 12 * 3600
MOST_PER_SELECTION = 10
FAULTS = (State.FAILED, State.INTERRUPTED)
_GROUPS = (
    ("waiting", "Waiting", (State.WAITING,)),
    ("failed", "Not done", RETRIABLE),
    ("open", "Still to do", (State.QUEUED, State.WORKING)),
    ("done", "Done", (State.DONE,)),
)
# The reasons whose words are the daemon's own.
_HARMLESS = frozenset(Reason) - {Reason.ERROR, Reason.CRASHED, *HOLDS}
_UNITS = {"m": 60, "h": 3600, "d": 86400}


class Selection(NamedTuple):
    """Requests of which the newest few are shown, however many others there are."""

    states: tuple[State, ...]
    denied_only: bool = False

    @property
    def is_open(self) -> bool:
        """Open requests are shown whatever their age."""
        return self.states[0] in OPEN_STATES


SELECTIONS = (
    Selection((State.WAITING,)),
    Selection((State.WORKING,)),
    Selection((State.QUEUED,)),
    Selection(FAULTS),
    Selection((State.CANCELLED, State.REFUSED)),
    Selection((State.DONE,)),
    Selection((State.DONE,), denied_only=True),
)


@dataclass(frozen=True)
class Tally:
    """The totals over some span of time. Polls are counted apart."""

    states: Counter[str] = field(default_factory=Counter)
    polls: int = 0
    failed_polls: int = 0
    spent: Spending = field(default_factory=Spending)


def parse_span(text: str) -> float:
    """Seconds in ``90m``, ``12h`` or ``2d``. Raises `ValueError`."""
    number, unit = text.strip()[:-1].strip(), text.strip()[-1:].lower()
    if unit not in _UNITS or not number.replace(".", "", 1).isdecimal() or len(number) > 9:
        raise ValueError(f"{clip(text, 40)!r} is not a time such as 90m, 12h or 2d")
    return float(number) * _UNITS[unit]


def entry(request: Request, caller: Caller) -> Entry:
    """As much of a request as ``caller`` may know."""
    readable = caller.may_read(request.place)
    known = readable or caller.oversees
    return {
        "id": request.number,
        "kind": request.kind if readable else None,
        "author": request.author if known else None,
        "on_behalf_of": request.chain.account if request.chain.hops and known else None,
        "target": request.target if readable else None,
        "state": request.state,
        # A provider's error can quote the request.
        "reason": request.detail if readable or request.reason in _HARMLESS else "",
        "text": clip(request.text, 80) if readable and request.kind is not Kind.POLL else None,
    }


def entry_line(entry: Entry) -> str:
    who = f" from {entry['author']}" if entry["author"] else ""
    if entry["on_behalf_of"]:
        who += f" for {entry['on_behalf_of']}"
    where = entry["target"] if (entry["target"] or "").startswith("#") else "private"
    origin = f" a poll of {where}" if entry["kind"] == Kind.POLL else f"{who} in {where}"
    joint = " for" if entry["state"] == State.WAITING else ":"
    state = entry["state"] + (f"{joint} {clip(entry['reason'], 200)}" if entry["reason"] else "")
    if entry.get("agent_offline") and entry["state"] in (State.WORKING, State.WAITING):
        state = "unfinished: the agent is offline"
    text = f' "{entry["text"]}"' if entry["text"] else ""
    return f"{entry['id']}{origin}{text} ({state})"


def digest_entry(request: Request, caller: Caller) -> Entry:
    """A ledger has no answers. They are in the server's history."""
    known = caller.may_read(request.place) or caller.oversees
    return entry(request, caller) | {
        "code": request.reason or "",
        "changed_at": request.changed_at,
        "answer": None,
        "denied": request.denied,
        "seconds": request.seconds,
        "cost": request.spent.cost,
        "changes": asdict(request.changes) if request.changes is not None and known else None,
        "retriable": request.state in RETRIABLE and request.kind is not Kind.TASK,
    }


def summarise(entries: Iterable[Entry], tally: Tally, most: int | None) -> dict[str, Any]:
    """The newest ``most`` entries of each selection, or all, by group and beside the totals."""
    ordered = sorted(entries, key=itemgetter("changed_at", "id"))
    kept: set[int] = set()
    for states, denied_only in SELECTIONS:
        chosen = [
            index
            for index, each in enumerate(ordered)
            if each["state"] in states and (each["denied"] or not denied_only)
        ]
        kept.update(chosen[-most:] if most else chosen)
    shown = [ordered[index] for index in sorted(kept)]
    groups = {key: [e for e in shown if e["state"] in states] for key, _, states in _GROUPS}
    return groups | {
        "counts": {
            key: max(len(groups[key]), sum(tally.states[state] for state in states))
            for key, _, states in _GROUPS
        },
        "polls": tally.polls,
        "failed_polls": tally.failed_polls,
        "spent": asdict(tally.spent),
    }


def entry_lines(entry: Entry, retry: str) -> list[str]:
    """``retry`` is the command that runs a request again, without the number."""
    denied, seconds, cost = entry["denied"], entry["seconds"], entry["cost"]
    facts = [
        denied and f"{denied} action{'s' * (denied != 1)} denied",
        seconds and f"took {duration(max(1, seconds))}",
        cost and (f"${cost:.2f}" if cost >= 0.01 else "under $0.01"),
    ]
    lines = [f"{entry_line(entry)} {', '.join(filter(None, facts))}".rstrip()]
    if changes := Changes(**entry.get("changes") or {}):
        lines.append(f"  Changes: {changes}")
    if entry["answer"]:
        lines.append(f'  Answer: "{entry["answer"]}"')
    if entry["retriable"] and entry["state"] in FAULTS:
        lines.append(f"  To run it again: {retry} {entry['id']}")
    return lines


def digest_lines(
    summary: dict[str, Any], retry: str, is_told: Callable[[Entry], bool] = lambda entry: False
) -> list[str]:
    """What needs a person comes first. An entry that ``is_told`` already is only counted."""
    counts = ", ".join(f"{summary['counts'][key]} {title.lower()}" for key, title, _ in _GROUPS)
    failed = f", of which {summary['failed_polls']} failed" if summary["failed_polls"] else ""
    lines = [f"{counts}; {summary['polls']} polls{failed}. Spent {Spending(**summary['spent'])}."]
    for key, title, _ in _GROUPS:
        entries = [each for each in summary[key] if not is_told(each)]
        if more := summary["counts"][key] - len(summary[key]):
            lines.append(f"{title} (and {more} earlier):" if entries else f"{title}: {more} more.")
        elif entries:
            lines.append(f"{title}:")
        lines += [f"  {line}" for each in entries for line in entry_lines(each, retry)]
    return lines
