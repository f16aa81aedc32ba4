"""Owners, agents and the server do anything in any order, and the backlog stays sound."""

import random
from collections import Counter

from culture.protocol.tasks import Cause, JobKind, TaskState
from culture.protocol.work import Reason, State
from culture.server.core.tasks import BRANCH_JOBS, ENDED, HALTED
from tests.server.tasks.case import CHANNEL, TasksCase

STEPS = 200
ENDINGS = (Reason.CRASHED, Reason.TIMED_OUT, Reason.BUDGET, Reason.AGENT_STOPPED, Reason.STOPPED)


class Night:
    """Each agent acts on any job that it was ever given, as a slow or a cut-off one would."""

    seed = 0

    def setUp(self):
        super().setUp()
        self.random = random.Random(self.seed)
        self.agents = {"spark-ada": self.ada, "spark-lin": self.start("lin")}
        self.count, self.finished = 0, set()
        self.dropped, self.branch = set(), set()  # As the owner and git know them.
        self.turns = Counter()  # Failed turns since an owner last gave new attempts.

    def start(self, nick):
        return self.hire(nick, reviewer="ada" * (nick == "lin"), parallel_tasks=2)

    def tasks(self):
        return {task.number: task for task in self.chat.stored_tasks.page(0, 1000)}

    def test_nothing_is_lost_done_twice_or_landed_after_a_drop(self):
        moves = [self.owner_adds, self.owner_acts, self.owner_notes, self.trouble]
        for _ in range(STEPS):
            self.random.choices([*moves, self.agent_acts], [2, 4, 1, 2, 12])[0]()
            self.check()
        self.come_to_rest()
        for task in self.tasks().values():
            self.assertIn(task.state, (*ENDED, *HALTED, TaskState.READY, TaskState.QUEUED))
            self.assertEqual((task.pending, task.needs, task.job), (None, None, ""))
            if task.state not in HALTED:
                self.assertEqual(task.state is TaskState.READY, task.number in self.branch, task)
            if task.state is TaskState.READY:
                self.assertEqual(task.notes_given, task.notes)

    def check(self):
        tasks, jobs = self.tasks(), self.chat.stored_tasks.assignments()
        self.assertEqual(list(tasks), list(range(1, self.count + 1)))
        self.assertLessEqual(sum(each.job.kind in BRANCH_JOBS for each in jobs), 1)
        single = [each for each in jobs if each.job.kind not in BRANCH_JOBS]
        for each in single:
            self.assertEqual(tasks[each.job.tasks[0]].job, each.msgid)
        held = Counter((each.identity, each.job.kind) for each in single)
        self.assertLessEqual(max(held.values(), default=0), 2)
        for task in tasks.values():
            self.assertIn(task.job, ("", *(each.msgid for each in jobs)))
            self.assertLessEqual(max(task.attempts, self.turns[task.number]), 3)
            if task.current is JobKind.WORK and task.step is JobKind.WORK:
                self.assertNotIn(task.number, self.branch)
            if task.state is TaskState.DROPPED:
                self.assertNotIn(task.number, self.branch)
            if task.state is TaskState.READY and not task.pending:
                self.assertTrue(all(tasks[each].has_landed for each in task.after))

    def some_number(self):
        return self.random.randint(max(1, self.count - 5), self.count + 1)

    def owner_adds(self):
        after = [self.some_number() for _ in range(self.random.randint(0, 1))]
        self.count += isinstance(
            self.ask("ADD", text="x", repository="/src/shop", after=after), list
        )

    def owner_acts(self):
        action = self.random.choice(["retry", "retry", "stop", "drop", "accept"])
        if isinstance(rows := self.act(action, self.some_number()), list):
            numbers = {row["number"] for row in rows}
            if action == "drop":
                self.dropped |= numbers
            elif action == "retry":
                self.renew(*numbers)

    def owner_notes(self):
        number = self.some_number()
        if number <= self.count:
            before = self.tasks()[number].notes
            self.say(self.ori, CHANNEL, f"[thread:task-{number}] And this")
            if self.tasks()[number].notes > before:
                self.renew(number)

    def renew(self, number):
        self.dropped.discard(number)
        self.turns[number] = -3  # The job that is running may still use up the old ones.

    def trouble(self):
        nick = self.random.choice(list(self.agents))
        match self.random.randrange(6):
            case 0:
                self.restart()
                self.ori = self.person("ori")
                self.agents = {each: self.start(each[-3:]) for each in self.agents}
            case 1:
                self.agents[nick].send("QUIT")
                self.network.advance(61)
                self.agents[nick] = self.start(nick[-3:])
            case _:
                self.network.advance(self.random.choice([6, 61]))

    def unfinished(self):
        lines = [each for each in self.lines_with_jobs() if each[1].kind is not JobKind.CANCEL]
        return [(msgid, job) for msgid, job in lines if msgid not in self.finished]

    def agent_acts(self):
        if not (jobs := self.unfinished()):
            return
        msgid, job = self.random.choice(jobs)
        agent, number, luck = self.agents[job.agent], job.tasks[0], self.random.random()
        is_current = self.tasks()[number].job == msgid
        if luck < 0.1:
            self.progress(msgid, State.WAITING, agent, reason=Reason.USAGE_LIMIT)
            return
        if luck < 0.25:
            if luck < 0.17 and job.kind in (JobKind.WORK, JobKind.LAND):
                self.swap(msgid, job)  # It is killed before it can report that.
            self.progress(msgid, State.FAILED, agent, reason=self.random.choice(ENDINGS))
        elif luck < 0.3:
            self.outcome(msgid, number, TaskState.BLOCKED, Cause.REPOSITORY, agent)
        elif luck < 0.55 and job.kind is JobKind.WORK and number not in self.branch:
            self.turns[number] += is_current
            self.outcome(msgid, number, TaskState.QUEUED, Cause.CHECK_FAILED, agent)
        else:
            self.do(msgid, job)
        self.finish(msgid, job)

    def finish(self, msgid, job):
        self.progress(msgid, State.DONE, self.agents[job.agent])
        self.finished.add(msgid)

    def swap(self, msgid, job):
        if self.claim(msgid, "LAND", self.agents[job.agent]) != "CLAIMED":
            return False
        if job.kind in BRANCH_JOBS:
            self.branch -= set(job.tasks)
        else:
            self.assertNotIn(job.tasks[0], self.dropped)
            self.branch.add(job.tasks[0])
        return True

    def do(self, msgid, job):
        if job.kind is JobKind.REVIEW:
            state, cause = TaskState.CHECKING, ""
        elif job.kind is JobKind.WORK and job.agent == "spark-lin":
            state, cause = TaskState.IN_REVIEW, ""
        elif not self.swap(msgid, job):
            return
        elif job.kind is JobKind.WITHDRAW:
            state, cause = (TaskState.DROPPED, "") if job.drop else (TaskState.QUEUED, "reopened")
        else:
            state, cause = TaskState.ACCEPTED if job.kind is JobKind.ACCEPT else TaskState.READY, ""
        for number in job.tasks:
            for _ in range(self.random.randint(1, 2)):  # A report can be sent twice.
                self.outcome(msgid, number, state, cause, self.agents[job.agent])

    def come_to_rest(self):
        """Once agents do their jobs well, the backlog runs dry."""
        for _ in range(10 * self.count):
            if not self.unfinished():
                self.network.advance(301)
            if not (jobs := self.unfinished()):
                return
            for msgid, job in jobs:
                self.do(msgid, job)
                self.finish(msgid, job)
                self.check()
        self.fail("jobs never stopped coming")


for seed in range(3):
    name = f"Night{seed}Tests"
    globals()[name] = type(name, (Night, TasksCase), {"seed": seed})
