"""The verdict on a run, from the wire and the model's log alone."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

ENDINGS = ("done", "failed", "cancelled", "interrupted", "refused")
TOKEN = re.compile(r"job-\d+")


@dataclass(frozen=True)
class Asked:
    token: str
    msgid: str
    person: str
    agent: str
    channel: str | None  # None for a direct message.


@dataclass
class Verdict:
    outcomes: Counter = field(default_factory=Counter)
    faults: defaultdict = field(default_factory=lambda: defaultdict(list))


def endings(lines):
    """For each request's msgid, the distinct messages that say how it ended."""
    found = defaultdict(dict)
    for line in lines:
        if line.tags.get("+culture.dev/state") in ENDINGS and "msgid" in line.tags:
            found[line.tags.get("+reply")][line.tags["msgid"]] = line
    return {request: list(by_msgid.values()) for request, by_msgid in found.items()}


def check(requests, stored, heard_live, prompts):
    """``stored`` is the lines of history, and ``heard_live`` the msgids that were delivered."""
    verdict = Verdict()
    ended = endings(stored)
    runs = Counter(token for prompt in prompts for token in set(TOKEN.findall(prompt)))
    for asked in requests:
        lines = ended.get(asked.msgid, [])
        verdict.outcomes.update(line.tags["+culture.dev/state"] for line in lines[:1])
        for fault, found in (
            ("without an outcome", not lines),
            ("run twice", runs[asked.token] > 1),
            ("with a doubled reply", len(lines) > 1),
            ("answered in the wrong place", any(_astray(asked, line) for line in lines)),
            ("given another's answer", any(_misquotes(asked, line) for line in lines)),
        ):
            if found:
                verdict.faults[fault].append(asked.token)
    if unstored := set(heard_live) - {line.tags.get("msgid") for line in stored}:
        verdict.faults["seen but not stored"] += sorted(unstored)
    return verdict


def _astray(asked, line):
    return (line.nick, line.params[0]) != (asked.agent, asked.channel or asked.person)


def _misquotes(asked, line):
    """The model answers with the prompt that it was given."""
    done = line.tags["+culture.dev/state"] == "done"
    return done and TOKEN.findall(line.params[1]) != [asked.token]
