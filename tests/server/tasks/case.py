"""A server with an owner, and two agents of one repository whose daemons the test plays."""

import json
from dataclasses import replace

from culture.protocol.extensions import JOB
from culture.protocol.tasks import Evidence, Job, JobKind, TaskReport, TaskState, Workplace
from culture.protocol.work import Kind, RequestReport, State, data_tag, read, type_name
from tests.server.work.case import STATUS, WorkCase, line, rows_in

CHANNEL = "#spark.tasks"
REPOSITORY = "/src/shop"
WORKPLACE = Workplace(REPOSITORY)


class TasksCase(WorkCase):
    """``ada`` has offered itself. ``lin`` does so when `hire` is called."""

    def setUp(self):
        super().setUp()
        self.set_owner("bob", False)
        self.report(WORKPLACE)

    @property
    def chat(self):
        return self.network.server

    def set_owner(self, name, owner):
        self.chat.accounts.set_owner(self.chat.accounts.find(name), owner)

    def hire(self, nick="lin", **workplace):
        if self.chat.accounts.find(nick) is None:
            self.network.add_account(nick, agent=True)
        agent = self.daemon("first", nick)
        self.report(STATUS, agent)
        self.report(replace(WORKPLACE, **workplace), agent)
        return agent

    def ask(self, operation, by=None, **fields):
        """The rows, or the text of the refusal."""
        tags = {"label": "b", **data_tag(fields)}
        lines = (by or self.ori).ask(line("BACKLOG", operation, tags=tags))
        refusals = [each.params[-1] for each in lines if each.command == "FAIL"]
        return refusals[0] if refusals else rows_in(lines, "BACKLOG")

    def add(self, text="Fix the cart", **fields):
        [row] = self.ask("ADD", text=text, **{"repository": REPOSITORY, **fields})
        return row["number"]

    def act(self, action, *numbers, by=None):
        return self.ask("ACT", by, action=action, numbers=numbers)

    def task(self, number=1):
        self.network.advance(0)
        [row] = self.rows(self.ori, f"TASKS number={number}")
        return row

    def assertTask(self, number, state, **fields):
        self.assertFields(self.task(number), state=state, **fields)

    def lines_with_jobs(self):
        """The msgid and the job of each such line so far."""
        self.network.advance(0)
        found = self.chat.database.query(
            "SELECT msgid, tags FROM events WHERE instr(tags, ?) ORDER BY position", JOB
        )
        return [(msgid, read(Job, json.loads(json.loads(tags)[JOB]))) for msgid, tags in found]

    def job(self, kind=JobKind.WORK, *tasks, **expected):
        """The msgid of the latest job, which must be as described."""
        msgid, job = self.lines_with_jobs()[-1]
        self.assertEqual((job.kind, job.tasks), (kind, tasks or (1,)))
        self.assertFields(vars(job), **expected)
        return msgid

    def send_report(self, record, agent=None):
        """A job's line may come with the answer."""
        tags = {"label": "r", **data_tag(record)}
        lines = (agent or self.ada).ask(line("REPORT", type_name(record), tags=tags))
        [answer] = [each for each in lines if each.tags.get("label") == "r"]
        return answer

    def say(self, client, target, text="please", command="PRIVMSG", tags=None):
        return client.ask(line(command, target, text, tags=tags or {}))[0].tags["msgid"]

    def progress(self, msgid, state=State.WORKING, agent=None, **fields):
        """Report the job's request."""
        self.report(RequestReport(msgid, 1, Kind.TASK, CHANNEL, state), agent, **fields)

    def outcome(self, msgid, number, state, cause="", agent=None, **fields):
        self.report(TaskReport(msgid, number, state, cause, **fields), agent)

    def claim(self, msgid, word="", agent=None):
        """CLAIMED, or the code of the refusal."""
        [answer] = (agent or self.ada).ask(f"CLAIM {msgid} 1 {word}".strip())
        return answer.params[1] if answer.command == "FAIL" else answer.command

    def land(self, number=1, kind=JobKind.WORK, agent=None, **fields):
        msgid = self.job(kind, number)
        self.assertEqual(self.claim(msgid, "LAND", agent), "CLAIMED")
        self.outcome(msgid, number, TaskState.READY, "", agent, evidence=Evidence("abc"), **fields)
        self.progress(msgid, State.DONE, agent)
        return msgid
