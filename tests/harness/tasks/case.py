"""Agents that share a real repository. Git runs in real threads, and all else in fake time."""

import os
import queue
import threading
import time
from functools import partial

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.python.failure import Failure

from culture.client import tasks, work
from tests.harness.case import AgentCase
from tests.harness.work.repository import Repository

CHANNEL = "#spark.tasks"
CHECK = "! grep -r --include='*.txt' BAD ."
PATIENCE_SECONDS = 30


class TaskCase(AgentCase):
    def setUp(self):
        super().setUp()
        self.environment = {"PATH": os.environ["PATH"]}
        self.repository = Repository(self.project / "app", "-b", "main")
        self.repository.commit({"notes.txt": "one\n"})
        self._calls, self._threads = queue.SimpleQueue(), 0
        self.after_thread = lambda work, result: None

    def in_thread(self, work):
        done = Deferred()

        def finish(result):
            self._threads -= 1
            if not self.after_thread(partial(done.callback, result), result):
                done.callback(result)

        def run():
            try:
                result = work()
            except BaseException:
                result = Failure()
            self._calls.put(partial(finish, result))

        self._threads += 1
        threading.Thread(target=run, daemon=True).start()
        return done

    def from_thread(self, call):
        results = queue.SimpleQueue()
        self._calls.put(lambda: maybeDeferred(call).addBoth(results.put))
        if isinstance(result := results.get(timeout=PATIENCE_SECONDS), Failure):
            result.raiseException()
        return result

    def until(self, is_so, seconds=30):
        """Fake time passes only while no thread runs, and for at most ``seconds``."""
        deadline, last = time.monotonic() + PATIENCE_SECONDS, self.clock.seconds() + seconds
        self.network.pump()
        while not (result := is_so()):
            if time.monotonic() > deadline or self.clock.seconds() > last:
                self.fail(f"It never came about. The tasks: {self.rows()}")
            if not self._threads:
                self.advance(0.25)
                continue
            try:
                self._calls.get(timeout=0.02)()
            except queue.Empty:
                continue
            self.network.pump()
        return result

    def settle(self, seconds=3):
        end = self.clock.seconds() + seconds
        self.until(lambda: self.clock.seconds() >= end and not self._threads, seconds + 1)

    def wait_for_stop(self, stopped):
        outcome = []
        stopped.addBoth(outcome.append)
        self.until(lambda: outcome)
        self.assertEqual(outcome, [None])

    def worker(self, suffix="a", script=lambda prompt: None, **keys):
        keys = {"directory": self.repository.root, "check": CHECK} | keys
        agent = self.start_agent(script, suffix, **keys)
        self.settle()
        return agent

    def add(self, text="Do it", to=None, **more):
        repository = None if to else str(self.repository.root.resolve())
        return self.result(tasks.add(self.ori.client, text, to=to, repository=repository, **more))

    def act(self, action, *numbers):
        return self.result(tasks.act(self.ori.client, action, numbers))

    def note(self, number, text):
        return self.ori.say(f"[thread:task-{number}] {text}", CHANNEL, wait=0)

    def rows(self, **filters):
        return self.result(work.page(self.ori.client, "TASKS", **filters))[0]

    def row(self, number):
        return self.rows(number=number)[0]

    def reaches(self, number, state, seconds=30):
        self.until(lambda: self.row(number)["state"] == state, seconds)
        return self.row(number)

    def steps(self, number):
        job = self.row(number)["request"]
        rows, _ = self.result(
            work.page(self.ori.client, "STEPS", agent=job["agent"], msgid=job["msgid"])
        )
        return rows

    def diff(self, number):
        job = self.row(number)["diff"]
        return self.result(work.diff(self.ori.client, agent=job["agent"], msgid=job["msgid"]))

    def turn(self, agent, number=None, seconds=30):
        """The runner that is in the turn of a task, once there is one."""

        def find():
            turns = [each for each in agent.backend.runners if each.turn and each.host.is_for_task]
            return next((each for each in turns if number in (None, task_of(each))), None)

        return self.until(find, seconds)

    def do(self, agent, files, number=None, answer="Done."):
        """Play a turn that writes or deletes files. Returns its prompt."""
        runner = self.turn(agent, number)
        write(runner, files)
        runner.end(answer)
        self.network.pump()
        return agent.backend.heard[runner.session][-1]

    def use(self, runner, tool, **arguments):
        return self.result(runner.host.call_tool(tool, arguments))

    def landed(self):
        """The subjects of the commits on the branch, oldest first."""
        if not self.repository.git("branch", "--list", "culture/ready"):
            return []
        log = self.repository.git("log", "--reverse", "--format=%s", "main..culture/ready")
        return log.decode().splitlines()

    def on_branch(self, name):
        return self.repository.git("show", f"culture/ready:{name}").decode()


def task_of(runner):
    return runner.host.turn.request.job.tasks[0]


def write(runner, files):
    for name, content in files.items():
        path = runner.settings.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if content is None else path.write_text(content)
