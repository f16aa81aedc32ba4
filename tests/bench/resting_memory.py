"""The memory of an agent and all its children, after a turn and then at rest."""

import subprocess
import sys

import psutil
from twisted.internet.task import react

from culture.testing.model import Say, Shell, steps
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, opencode
from culture.testing.waiting import wait_until
from tests.programs.deployment import Deployment

REST_AFTER_SECONDS = 3
RESTS = 3


def resident_mebibytes(daemon):
    return sum(each.memory_info().rss for each in [daemon, *daemon.children(True)]) / 2**20


async def work_and_rest(reactor, spark, daemon):
    for _ in range(RESTS):
        spark.seen.chats.clear()
        await spark.ori.say("#general", "@a go")
        await spark.hear("a", "Done.")
        idle = resident_mebibytes(daemon)
        await wait_until(reactor, lambda: not daemon.children(), "the program to end")
    return f"{idle:.0f} MiB idle, {resident_mebibytes(daemon):.1f} MiB resting"


async def measure_program(reactor, program):
    spark = Deployment()
    try:
        script = steps(Shell("touch file"), Say("Done."))
        spark.add_agent("a", program, script, rest_after_seconds=REST_AFTER_SECONDS)
        await spark.up()
        daemon = psutil.Process((await spark.status("a"))["pid"])
        print(program.__name__, await work_and_rest(reactor, spark, daemon))
    finally:
        await spark.down()


async def main(reactor, *names):
    for program in (opencode, codex, claude, copilot):
        if not names or program.__name__ in names:
            await measure_program(reactor, program)


def measure(rounds):
    """In a process of its own, as a reactor runs only once."""
    subprocess.run([sys.executable, "-m", __name__], check=True)


if __name__ == "__main__":
    react(main, sys.argv[1:])
