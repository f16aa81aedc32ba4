"""Run Culture under faults, and check its promises."""

import asyncio
import shutil
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.mesh import Storm
from tests.chaos.mesh_carriers import DirectCarrier, NatsCarrier
from tests.chaos.overnight import Night, logged_prompts
from tests.chaos.sabotage import SABOTAGES
from tests.chaos.task_checker import commits_ever_landed
from tests.chaos.task_night import TaskNight


def listed(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def overnight(home, arguments):
    night = Night(home, arguments.seed, arguments.sabotage)
    verdict = asyncio.run(night.run(arguments.requests, arguments.faults))
    print(f"Faults: {listed(night.faults.counts)}.")
    print(f"Daemons started by hand, after a twin had taken over: {night.faults.starts_by_hand}.")
    print(f"Outcomes of {arguments.requests} requests: {listed(verdict.outcomes)}.")
    return passed(verdict)


def tasks(home, arguments):
    night = TaskNight(home, arguments.seed)
    verdict = asyncio.run(night.run(arguments.tasks, arguments.kills))
    later = sum(bool(task.after) for task in night.added)
    shared = sum(task.is_shared for task in night.added)
    print(f"Kills: {listed(night.kills.counts)}.")
    print(f"Tasks that come after another: {later}. That change the same line: {shared}.")
    print(f"Dropped while: {listed(Counter(night.dropped.values()))}.")
    print(f"Retried, after five kills in a row: {len(night.retried)}.")
    print(f"Turns: {len(logged_prompts(home))}.")
    print(f"Commits that were ever on the branch: {len(commits_ever_landed(night.project))}.")
    print(f"States of {len(night.added)} tasks: {listed(verdict.outcomes)}.")
    return passed(verdict)


def mesh(carrier, home, arguments):
    storm = Storm(home, carrier(home), arguments.seed)
    verdict = asyncio.run(storm.run(arguments.messages))
    print(f"Faults: {listed(storm.faults)}.")
    print(
        f"{arguments.messages} messages; outcomes of those for agents: {listed(verdict.outcomes)}."
    )
    return passed(verdict)


def passed(verdict):
    for fault, which in verdict.faults.items():
        print(f"FAILED: {len(which)} {fault}: {', '.join(which[:10])}")
    return not verdict.faults


RUNS = {
    "overnight": overnight,
    "tasks": tasks,
    "direct": partial(mesh, DirectCarrier),
    "nats": partial(mesh, NatsCarrier),
}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RUNS, help="one run, not all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--kills", type=int, default=200, help="for the night of tasks")
    parser.add_argument(
        "--messages", type=int, default=10_000, help="for the runs of three servers"
    )
    parser.add_argument("--sabotage", choices=SABOTAGES, help="it should then fail")
    arguments = parser.parse_args()
    status = 0
    for name in [arguments.only] if arguments.only else RUNS:
        home, began = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
        print(f"Running {name} with seed {arguments.seed}, in {home}...", flush=True)
        if RUNS[name](home, arguments):
            print(f"Passed, in {time.monotonic() - began:.0f} s.")
            shutil.rmtree(home)
        else:
            print(f"Failed; the logs are in {home}.")
            status = 1
    return status


sys.exit(main())
