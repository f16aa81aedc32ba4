"""The memory of an agent and all its children, after one turn and then at rest."""

import psutil
from twisted.internet.task import deferLater, react

from culture.testing.model import Say, Shell, steps
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, opencode
from tests.programs.deployment import Deployment

REST_AFTER_SECONDS = 5


def resident_mebibytes(daemon):
    return sum(each.memory_info().rss for each in [daemon, *daemon.children(True)]) / 2**20


async def measure(reactor, program):
    spark = Deployment()
    try:
        script = steps(Shell("touch file"), Say("Done."))
        spark.add_agent("a", program, script, rest_after_seconds=REST_AFTER_SECONDS)
        await spark.up()
        daemon = psutil.Process((await spark.status("a"))["pid"])
        await spark.ori.say("#general", "@a go")
        await spark.hear("a", "Done.")
        awake = resident_mebibytes(daemon)
        while daemon.children():
            await deferLater(reactor, 1)
        resting = resident_mebibytes(daemon)
        print(f"{program.__name__}: {awake:.0f} MiB idle, {resting:.0f} MiB resting")
    finally:
        await spark.down()


async def main(reactor):
    for program in (opencode, codex, claude, copilot):
        await measure(reactor, program)


if __name__ == "__main__":
    react(main)
