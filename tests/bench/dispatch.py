"""From one task's outcome to the next task's job, among 1,000 waiting tasks against 100."""

import time
from contextlib import ExitStack
from statistics import median

from twisted.internet.task import Clock

from culture.config.server import ServerConfig
from culture.protocol.extensions import JOB
from culture.protocol.message import Message
from culture.protocol.tasks import TaskReport, TaskState, Workplace
from culture.protocol.work import Activity, StatusReport, data_tag, type_name
from culture.testing.network import MemoryNetwork
from tests.bench import servers

SIZES = (100, 1000)
REPEATS = 40


class Backlog:
    """A server in memory with one agent, for whom ``size`` tasks always wait."""

    def __init__(self, stack, size):
        clock = Clock()
        clock.advance(time.time())
        directory = stack.enter_context(servers.scratch())
        self.network = MemoryNetwork(clock, directory, ServerConfig(name="spark"))
        stack.callback(self.network.stop)
        self.network.add_account("ori", owner=True)
        self.network.add_account("ada", agent=True)
        self.agent = self.network.client("ada", account=True, caps=["message-tags"])
        self.report(StatusReport(Activity.IDLE, "idle", owners=("spark-ori",)))
        self.report(Workplace("/src/shop"))
        self.number = 1
        for _ in range(size + 1):
            self.add()
        self.job = self.job_in(self.agent.take())

    def add(self):
        server = self.network.server
        owner = server.accounts.find("ori").identity
        server.backlog.add(owner, "Fix the cart", repository="/src/shop")
        self.network.pump()

    def report(self, record):
        line = Message("REPORT", (type_name(record),), data_tag(record))
        return self.agent.ask(line.encode().decode())

    def job_in(self, lines):
        [msgid] = [line.tags["msgid"] for line in lines if JOB in line.tags]
        return msgid

    def milliseconds(self):
        began = time.process_time()
        self.job = self.job_in(self.report(TaskReport(self.job, self.number, TaskState.READY)))
        took = time.process_time() - began
        self.number += 1
        self.add()
        return took * 1000


def measure(rounds):
    with ExitStack() as stack:
        backlogs = [Backlog(stack, size) for size in SIZES]
        runs = [[each.milliseconds() for each in backlogs] for _ in range(rounds * REPEATS)]
    small, large = map(median, zip(*runs, strict=True))
    print(f"dispatch, ms of CPU: {small:.2f} and {large:.2f}, ratio {large / small:.2f}")


if __name__ == "__main__":
    measure(rounds=5)
