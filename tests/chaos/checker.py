"""The verdict on a run, from the wire, the server's table and the model's log alone."""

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


def check_table(requests, stored, rows):
    """Where the server's table differs from the wire. ``rows`` are all that anyone was listed."""
    faults, ended = defaultdict(list), endings(stored)
    # A row that a person may not read has no msgid for them, but it has for its asker.
    by_request = defaultdict(list)
    for row in rows:
        if row["msgid"]:
            by_request[row["agent"], row["msgid"]].append(row)
    for asked in requests:
        found = by_request.pop((asked.agent, asked.msgid), [])
        pairs = [(row, line) for row in found for line in ended.get(asked.msgid, [])[:1]]
        for fault, differs in (
            ("without a row", not found),
            ("left open in the table", any(row["state"] not in ENDINGS for row in found)),
            ("with another ending in the table", any(_ends_otherwise(*each) for each in pairs)),
            ("with another answer in the table", any(_answers_otherwise(*each) for each in pairs)),
        ):
            if differs:
                faults[fault].append(asked.token)
    for agent, msgid in by_request:
        faults["in the table but never asked"].append(f"{agent} {msgid}")
    return faults


def _ends_otherwise(row, line):
    return row["state"] in ENDINGS and row["state"] != line.tags["+culture.dev/state"]


def _answers_otherwise(row, line):
    """A notice that tells of an ending is no answer."""
    return row["answer"] != (line.tags["msgid"] if line.command == "PRIVMSG" else None)


def _astray(asked, line):
    return (line.nick, line.params[0]) != (asked.agent, asked.channel or asked.person)


def _misquotes(asked, line):
    """The model answers with the prompt that it was given."""
    done = line.tags["+culture.dev/state"] == "done"
    return done and TOKEN.findall(line.params[1]) != [asked.token]
