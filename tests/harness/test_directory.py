"""One turn at a time in a working directory."""

import random
import subprocess
import sys
from pathlib import Path

from twisted.internet.task import Clock

from culture.harness.events import Events
from culture.harness.sessions.directory_lock import POLL_SECONDS, DirectoryLock
from tests.config.files import FilesCase
from tests.harness.case import AgentCase

HOLDER = """
import sys
from pathlib import Path
from twisted.internet.task import Clock
from culture.harness.events import Events
from culture.harness.sessions.directory_lock import DirectoryLock
lock = DirectoryLock(Clock(), Path(sys.argv[1]), "spark-b", Path(sys.argv[2]), Events())
lock.request()
print(lock.held, flush=True)
sys.stdin.read()
"""


class LockTests(FilesCase):
    def setUp(self):
        super().setUp()
        self.clock = Clock()

    def lock(self, name, directory):
        lock = DirectoryLock(self.clock, self.home / "locks", name, Path(directory), Events())
        self.addCleanup(lock.release)
        return lock

    def test_a_killed_holder_frees_it(self):
        command = [sys.executable, "-c", HOLDER, self.home / "locks", self.project]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            self.assertEqual(holder.stdout.readline(), b"True\n")
            lock = self.lock("spark-a", self.project)
            lock.request()
            self.assertEqual((lock.held, lock.ahead), (False, "spark-b"))
            holder.kill()
        self.clock.advance(POLL_SECONDS)
        self.assertTrue(lock.held)

    def test_another_name_for_the_directory_is_the_same_directory(self):
        (self.root / "link").symlink_to(self.project)
        first, second = self.lock("a", self.project), self.lock("b", self.root / "link")
        first.request()
        second.request()
        self.assertEqual(second.ahead, "a")

    def test_each_is_served_in_order_and_waits_only_for_directories_that_overlap(self):
        directories = ["/p", "/p", "/p/one", "/p/two", "/p2"]
        locks = {self.lock(str(n), each): Path(each) for n, each in enumerate(directories)}
        line, chance = [], random.Random(1)
        for _ in range(300):
            lock = chance.choice(list(locks))
            if lock in line:
                lock.release()
                line.remove(lock)
            else:
                lock.request()
                line.append(lock)
            self.clock.advance(POLL_SECONDS * 1.5)
            for index, each in enumerate(line):
                mine, earlier = locks[each], [locks[other] for other in line[:index]]
                free = not any(mine == p or mine in p.parents or p in mine.parents for p in earlier)
                self.assertEqual(each.held, free)


class SharedDirectoryTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.a, self.b = (self.start_agent(suffix=each, directory=self.project) for each in "ab")

    def ask(self, agent, question):
        asking = agent.call("irc_ask", target="#general", question=question)
        self.advance(1)
        return asking

    def test_the_second_waits_and_says_for_whom(self):
        self.ori.say("@a edit it")
        self.ori.say("@b edit it", wait=500)
        self.assertEqual(self.b.prompts, [])
        self.assertOne(self.ori.notices(), "queued: I am waiting for spark-a")
        self.assertIn("waiting for spark-a", self.b.status()["summary"])
        self.a.finish("done")
        self.advance(1)
        self.assertOne(self.b.prompts)

    def test_a_long_queue_does_not_starve_the_other_agent(self):
        for text in ("@a one", "@b two", "@a three"):
            self.ori.say(text)
        self.a.finish("done")
        self.advance(1)
        self.assertEqual((len(self.a.prompts), len(self.b.prompts)), (1, 1))

    def test_an_agent_that_opts_out_or_has_nothing_left_to_do_holds_nobody_up(self):
        free = self.start_agent(suffix="c", directory=self.project, exclusive_directory=False)
        for text in ("@a one", "@b two", "@c three", "@b !stop", "@a four"):
            self.ori.say(text)
        self.a.finish("done")
        self.assertEqual([len(each.prompts) for each in (self.a, self.b, free)], [2, 0, 1])

    def test_a_turn_that_asks_another_agent_lends_it_the_directory(self):
        self.ori.say("@a go")
        asking = self.ask(self.a, "@b how many?")
        self.assertOne(self.b.prompts)
        meanwhile = self.a.runner.wants("rm x")
        self.assertNoResult(meanwhile)
        self.b.finish("42")
        self.advance(1)
        self.assertEqual(self.successResultOf(asking).text, "<spark-b> 42")
        self.assertTrue(self.successResultOf(meanwhile).allowed)
        self.ori.say("@b more")
        self.assertOne(self.b.prompts)

    def test_the_answer_waits_until_the_directory_is_back(self):
        self.ori.say("@a go")
        asking = self.ask(self.a, "@b how many?")
        self.b.use("irc_send", target="#general", text="42")
        self.advance(1)
        self.assertNoResult(asking)
        self.assertIn("waiting for its working directory", self.a.status()["summary"])
        self.b.finish("")
        self.advance(1)
        self.assertEqual(self.successResultOf(asking).text, "<spark-b> 42")

    def test_a_question_in_return_is_refused_at_once(self):
        self.ori.say("@a go")
        asking = self.ask(self.a, "@b how many?")
        back = self.ask(self.b, "@a how many what?")
        self.assertIn("I am waiting for your answer", self.successResultOf(back).text)
        self.b.finish("42")
        self.advance(1)
        self.assertEqual(self.successResultOf(asking).text, "<spark-b> 42")

    def test_a_question_that_comes_full_circle_is_refused_at_once(self):
        third = self.start_agent(suffix="c", directory=self.project)
        self.ori.say("@a go")
        waiting = [self.ask(self.a, "@b well?"), self.ask(self.b, "@c well?")]
        self.assertIn("refused", self.successResultOf(self.ask(third, "@a well?")).text)
        for each in waiting:
            each.addErrback(lambda _: None)

    def test_two_that_ask_each_other_for_different_people_both_go_on(self):
        self.ori.say("@a one")
        self.eve.say("@b two")
        first = self.ask(self.a, "@b well?")
        second = self.ask(self.b, "@a well?")
        for _ in range(3):
            self.advance(1)
            for agent, asking in ((self.a, first), (self.b, second)):
                if asking.called and agent.runner.turn:
                    agent.finish("done")
        self.assertTrue(first.called and second.called)
        self.assertEqual({each.status()["state"] for each in (self.a, self.b)}, {"idle"})
