"""Doing a job at three sizes, each in a process with capped memory and time."""

import resource
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import get_context

from tests.fuzz.target import no_logged_faults

MIB = 2**20
MEMORY_CAP = 1024 * MIB
CPU_CAP_SECONDS = 30
# Four times the job may cost twice four times as much. A quadratic one costs sixteen times.
GROWTH = 8
# Below these, a difference is noise.
SLACK_SECONDS, SLACK_BYTES = 0.5, 32 * MIB


@dataclass(frozen=True)
class Limit:
    case: type
    job: Callable
    most: int
    says: str
    far: int

    @property
    def name(self):
        return f"{self.case.__name__.lower()}.{self.job.__name__}"


@dataclass(frozen=True)
class Outcome:
    refusal: str = ""
    crash: str = ""
    seconds: float = 0
    memory: int = 0


def limit(most, says, far=10):
    """
    Mark a method of a test case as a job. It takes a size, and returns the refusal if there is one.

    At ``far`` times ``most``, the refusal must hold ``says``.
    """

    def mark(job):
        job.limit = most, says, far
        return job

    return mark


def limits_of(case):
    return [Limit(case, job, *job.limit) for job in vars(case).values() if hasattr(job, "limit")]


def attempt(limit, size):
    case = limit.case()
    case.setUp()
    try:
        seconds, memory = time.process_time(), _peak()
        with no_logged_faults():
            refusal = limit.job(case, size) or ""
        return Outcome(refusal, "", time.process_time() - seconds, _peak() - memory)
    finally:
        case.doCleanups()


def capped(limit, size):
    def child():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_SECONDS, CPU_CAP_SECONDS))
        try:
            writing.send(attempt(limit, size))
        except Exception:
            writing.send(Outcome(crash=traceback.format_exc(limit=-4)[-1500:]))

    forking = get_context("fork")
    reading, writing = forking.Pipe(duplex=False)
    process = forking.Process(target=child)
    process.start()
    writing.close()
    try:
        return reading.recv()
    except EOFError:
        return Outcome(crash=f"killed at size {size:,}: over a cap")
    finally:
        process.join()


def fault(limit, quarter, full, above):
    """What is wrong with these outcomes, if anything."""
    if crash := quarter.crash or full.crash or above.crash:
        return crash
    if refusal := quarter.refusal or full.refusal:
        return f"refused within the limit: {refusal[:300]}"
    if limit.says not in above.refusal:
        return f"far above the limit, expected {limit.says!r}, not {above.refusal[:300]!r}"
    if full.seconds > GROWTH * quarter.seconds + SLACK_SECONDS:
        return "time grows faster than the job"
    if full.memory > GROWTH * quarter.memory + SLACK_BYTES:
        return "memory grows faster than the job"
    if above.seconds > 3 * (full.seconds + SLACK_SECONDS):
        return "it is slow to refuse"
    return None


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
