"""What an agent did over some hours, from its ledger alone."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from culture.harness.control.authority import Caller
from culture.harness.requests.request import Request
from culture.harness.wording import clip
from culture.protocol.work import RETRIABLE, Kind, Reason, Spending, State

DEFAULT_SECONDS = 12 * 3600
_LINES_PER_GROUP = 10
_FAULTS = (State.FAILED, State.INTERRUPTED)
# The reasons whose words are the daemon's own.
_HARMLESS = frozenset(Reason) - {Reason.ERROR, Reason.CRASHED}
_UNITS = {"m": 60, "h": 3600, "d": 86400}


def parse_span(text: str) -> float:
    """Seconds in ``90m``, ``12h`` or ``2d``. Raises `ValueError`."""
    number, unit = text.strip()[:-1].strip(), text.strip()[-1:].lower()
    if unit not in _UNITS or not number.replace(".", "", 1).isdecimal() or len(number) > 9:
        raise ValueError(f"{clip(text, 40)!r} is not a time such as 90m, 12h or 2d")
    return float(number) * _UNITS[unit]


def entry(request: Request, caller: Caller) -> dict[str, Any]:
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


def entry_line(entry: dict[str, Any]) -> str:
    who = f" from {entry['author']}" if entry["author"] else ""
    if entry["on_behalf_of"]:
        who += f" for {entry['on_behalf_of']}"
    if entry["kind"] == Kind.POLL:
        who = " a poll"
    where = entry["target"] if (entry["target"] or "").startswith("#") else "private"
    joint = " for" if entry["state"] == State.WAITING else ":"
    why = f"{joint} {clip(entry['reason'], 200)}" if entry["reason"] else ""
    text = f' "{entry["text"]}"' if entry["text"] else ""
    return f"{entry['id']}{who} in {where}{text} ({entry['state']}{why})"


def digest(requests: Sequence[Request], spent: Spending, caller: Caller) -> dict[str, Any]:
    def group(*states: State, polls: bool = False) -> list[dict[str, Any]]:
        return [
            entry(request, caller)
            for request in requests
            if request.state in states and (polls or request.kind is not Kind.POLL)
        ]

    return {
        "done": group(State.DONE),
        "failed": group(*RETRIABLE),
        "waiting": group(State.WAITING, polls=True),
        "open": group(State.QUEUED, State.WORKING),
        "polls": sum(request.kind is Kind.POLL for request in requests),
        "failed_polls": sum(each.kind is Kind.POLL and each.state in _FAULTS for each in requests),
        "spent": asdict(spent),
    }


def digest_lines(summary: dict[str, Any]) -> list[str]:
    """What needs a person comes first."""
    groups = {"waiting": "Waiting", "failed": "Not done", "open": "Still to do", "done": "Done"}
    counts = ", ".join(f"{len(summary[key])} {title.lower()}" for key, title in groups.items())
    failed = f", of which {summary['failed_polls']} failed" if summary["failed_polls"] else ""
    lines = [f"{counts}; {summary['polls']} polls{failed}. Spent {Spending(**summary['spent'])}."]
    for key, title in groups.items():
        if entries := summary[key]:
            more = len(entries) - _LINES_PER_GROUP
            lines.append(f"{title} (and {more} earlier):" if more > 0 else f"{title}:")
            lines += [f"  {entry_line(each)}" for each in entries[-_LINES_PER_GROUP:]]
    return lines
