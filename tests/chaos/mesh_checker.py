"""The verdict on three servers' copies of one channel."""

from collections import Counter, defaultdict
from itertools import pairwise


def compare(echoes, histories, heard):
    """
    Returns the msgids that show each kind of fault.

    For each server: ``echoes`` is what its person said in the channel, in order; ``histories`` is
    the channel as it stores it; ``heard`` is how often its person was sent each msgid live.
    """
    faults = defaultdict(list)
    for origin, said in echoes.items():
        original = _from(origin, histories[origin])
        for server, history in histories.items():
            copy = _from(origin, history)
            counts = Counter(map(_msgid, copy))
            times = {_msgid(line): line.tags["time"] for line in copy}
            expected = {_msgid(line): line.tags["time"] for line in (*original, *said)}
            faults["lost"] += [each for each in expected if each not in counts]
            faults["doubled"] += _repeated(copy) + [
                m for m in counts if heard[server].get(m, 0) > 1
            ]
            faults["with another time"] += [m for m in times if times[m] != expected.get(m)]
            for order in (original, said):
                faults["out of order"] += _out_of_order(order, copy)
    return {fault: which for fault, which in faults.items() if which}


def _msgid(line):
    return line.tags["msgid"]


def _from(origin, lines):
    return [line for line in lines if _msgid(line).endswith(f".{origin}")]


def _repeated(lines):
    """Under one msgid, or under two with one key."""
    names = Counter((line.nick, line.tags.get("+culture.dev/key", _msgid(line))) for line in lines)
    return [name for (_, name), count in names.items() if count > 1]


def _out_of_order(order, copy):
    rank = {_msgid(line): index for index, line in enumerate(order)}
    known = [_msgid(line) for line in copy if _msgid(line) in rank]
    return [one for one, later in pairwise(known) if rank[one] > rank[later]]
