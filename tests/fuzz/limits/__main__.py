"""Try each stated limit: all, or those whose names start with one of the arguments."""

import os
import sys

from tests.fuzz.limits import agents, bots, config, files, links, server
from tests.fuzz.limits.trying import MIB, capped, fault, limits_of

CASES = (server.Server, bots.Bots, agents.Agents, links.Links, config.Config, files.Files)


def holds(limit):
    sizes = limit.most // 4, limit.most, limit.most * limit.far
    outcomes = [capped(limit, size) for size in sizes]
    costs = "".join(f"{each.seconds:8.2f} s{each.memory // MIB:4} MiB" for each in outcomes)
    wrong = fault(limit, *outcomes)
    print(f"{limit.name:32}{limit.most:11,}{costs}  {wrong or 'ok'}", flush=True)
    return wrong is None


def main(*starts):
    limits = [limit for case in CASES for limit in limits_of(case)]
    chosen = [limit for limit in limits if limit.name.startswith(starts or "")]
    if not chosen:
        return f"The limits are: {' '.join(limit.name for limit in limits)}"
    os.nice(10)
    print(f"{'limit':>43}{'a quarter':>18}{'in full':>18}{'far above':>18}", flush=True)
    results = [holds(limit) for limit in chosen]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
