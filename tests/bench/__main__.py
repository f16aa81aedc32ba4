"""Run the benchmarks. docs/performance.md has the method and the current figures."""

from argparse import ArgumentParser
from functools import partial

from tests.bench import (
    agents,
    checkpoints,
    console,
    dispatch,
    history,
    load,
    neighbours,
    requests,
    resting_memory,
    steps,
    uploads,
    waking,
)

BENCHMARKS = {
    **{name: partial(load.measure, scenarios=[name]) for name in load.SCENARIOS},
    "mention": agents.measure_mention,
    "waking": waking.measure,
    "history": history.measure,
    "search": neighbours.measure_search,
    "seats": neighbours.measure_seats,
    "requests": requests.measure,
    "dispatch": dispatch.measure,
    "checkpoints": checkpoints.measure,
    "steps": steps.measure,
    "uploads": uploads.measure,
    "resting": agents.measure_resting,
    "resting-memory": resting_memory.measure,
    "console": console.measure,
}

parser = ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)} (default: all)")
parser.add_argument("--rounds", type=int, default=5, help="runs to take the median of")
arguments = parser.parse_args()
if unknown := set(arguments.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {', '.join(unknown)}")
for name in arguments.names or BENCHMARKS:
    BENCHMARKS[name](arguments.rounds)
