"""Who may add, read and steer tasks, and within what bounds."""

from dataclasses import replace

from twisted.internet.defer import Deferred

from culture.client import tasks
from culture.client.errors import refusal_in
from culture.protocol.extensions import CHAIN, JOB, READER
from culture.protocol.steps import DiffReport, StepKind
from culture.protocol.tasks import MAX_TEXT_CHARACTERS, Cause, JobKind, TaskState, Workplace
from culture.protocol.work import State, StepReport
from culture.server.tasks import backlog
from culture.server.tasks.verbs import TaskVerbs
from tests.server.case import DAY, commands, texts
from tests.server.tasks.case import CHANNEL, REPOSITORY, TasksCase
from tests.server.work.case import STATUS, line


class Requester:
    """As much of a client as the calls in `culture.client.tasks` need."""

    def __init__(self, connection):
        self.connection = connection

    async def request(self, message):
        lines = self.connection.ask(message.encode().decode())
        for refusal in filter(None, map(refusal_in, lines)):
            raise refusal
        return lines


class AddingTests(TasksCase):
    def refusal(self, by=None, **fields):
        refusal = self.ask("ADD", by, **{"text": "x", "to": "ada", **fields})
        self.assertIsInstance(refusal, str)
        return refusal

    def test_the_longest_text_arrives_whole(self):
        text = ("\x02;é😀 \\\n" * MAX_TEXT_CHARACTERS)[: MAX_TEXT_CHARACTERS - 1] + "."
        client = Requester(self.ori)
        self.successResultOf(Deferred.fromCoroutine(tasks.add(client, text, to="ada")))
        notes = self.successResultOf(Deferred.fromCoroutine(tasks.notes(client, 1)))
        self.assertEqual(notes, [{"index": 1, "by": "spark-ori", "text": text}])
        refused = self.failureResultOf(Deferred.fromCoroutine(tasks.add(client, text + "x")))
        self.assertIn("20,000 characters", refused.value.text)

    def test_a_resend_adds_nothing(self):
        self.assertEqual([self.add(key=key) for key in "aab"], [1, 1, 2])

    def test_each_refusal_says_what_is_needed(self):
        self.network.add_account("new", agent=True)
        self.assertIn("empty", self.refusal(text=" \n"))
        self.assertIn("no agent nobody", self.refusal(to="nobody"))
        self.assertIn("Start it once", self.refusal(to="new"))
        self.assertIn("git repository", self.refusal(to=None))
        self.assertIn("no `own` link", self.refusal(server="thor"))
        self.assertIn("after has a value", self.refusal(after=["one"]))
        self.report(Workplace(""))
        self.assertIn("git init", self.refusal())
        self.assertIsNone(self.chat.network.channel_named(CHANNEL))

    def test_only_owners_add_act_and_read(self):
        self.add()
        self.assertIn("for owners", self.refusal(self.bob))
        self.assertIn("for owners", self.act("drop", 1, by=self.bob))
        self.assertIn("for owners", self.ask("NOTES", self.bob, number=1))
        self.assertAnswer(self.bob, "TASKS", "FAIL", "TASKS", "NOT_ALLOWED")
        for_bob = line("TASKS", tags={READER: self.chat.accounts.find("bob").identity})
        self.assertAnswer(self.ada, for_bob, "FAIL", "TASKS", "NOT_ALLOWED")

    def test_an_owner_of_the_server_cannot_steer_an_agent_that_is_not_theirs(self):
        self.add()
        self.set_owner("bob", True)
        self.assertIn("not an owner of spark-ada", self.refusal(self.bob))
        self.assertIn("is for spark-ori", self.ask("ANSWER", self.bob, number=1, text="Do this"))
        self.assertEqual(self.rows(self.bob, "TASKS")[0]["may"], [])

    def test_open_tasks_are_bounded(self):
        self.patch(backlog, "MAX_OPEN_TASKS", 2)
        self.add()
        self.act("drop", self.add())
        self.add()
        self.assertIn("2 open tasks at most", self.refusal())
        self.assertIn("2 open tasks at most", self.act("retry", 2))

    def test_an_agent_adds_only_while_it_works_for_an_owner(self):
        request = self.request(self.ori)
        self.add(by=self.ada, on_behalf=request.msgid)
        self.job(owner="spark-ori", chain=f"1,spark-ori,{request.msgid}")
        refused = self.ask("ACT", self.ada, action="drop", numbers=[1], on_behalf=request.msgid)
        self.assertIn("own command", refused)
        self.report(request, state=State.DONE)
        for_another = self.say(self.ori, "#general", "@lin !task Tidy")
        for msgid in None, "nothing", request.msgid, self.request(self.bob).msgid, for_another:
            self.assertIn("only while it works", self.refusal(self.ada, on_behalf=msgid))

    def test_an_agent_passes_on_an_owners_command(self):
        order = self.say(self.ori, "#general", "@ada !task Fix it")
        self.add(by=self.ada, on_behalf=order)
        self.job(chain="")
        self.ask("ACT", self.ada, action="stop", numbers=[1], on_behalf=order)
        self.assertTask(1, "failed")

    def test_tasks_that_add_tasks_come_to_an_end(self):
        self.patch(backlog, "MAX_TASKS_IN_A_CHAIN", 3)
        self.add()
        for number in (1, 2, 3):
            self.add(by=self.ada, on_behalf=self.job(JobKind.WORK, number))
            self.land(number)
        refusal = self.refusal(self.ada, on_behalf=self.job(JobKind.WORK, 4))
        self.assertIn("3 tasks at most", refusal)

    def test_a_chain_through_other_agents_keeps_its_owner_and_its_hops(self):
        lin = self.hire()
        for hops in (backlog.MAX_HOPS, 2):
            msgid = self.say(lin, "spark-ada", tags={CHAIN: f"{hops},spark-ori,root"})
            self.claim(msgid)
            result = self.ask("ADD", self.ada, text="x", to="ada", on_behalf=msgid)
            self.assertEqual("passed this work on" in result, hops > 2)
        self.job(chain="3,spark-ori,root")

    def test_listing_goes_by_pages_and_states(self):
        for _ in range(5):
            self.add()
        self.act("drop", 3)
        pages = self.pages(self.ori, "TASKS state=open limit=2")
        self.assertEqual([[row["number"] for row in page] for page in pages], [[1, 2], [4, 5]])
        self.assertEqual(self.rows(self.ori, "TASKS number=3 state=open"), [])


class NoteTests(TasksCase):
    def setUp(self):
        super().setUp()
        self.add()

    def notes(self):
        return [row["text"] for row in self.ask("NOTES", self.ada, number=1)]

    def test_an_answer_resumes_a_blocked_task(self):
        self.outcome(self.job(), 1, TaskState.BLOCKED, Cause.QUESTION, detail="Which cart?")
        self.assertIn("Task 1 is blocked (question). Which cart?", texts(self.ori.take())[-1])
        self.ask("ANSWER", number=1, text="The new one")
        self.assertIn("[thread:task-1] The new one", texts(self.ada.take()))
        self.job(cause="reopened", attempt=1)
        self.assertEqual(self.notes(), ["Fix the cart", "The new one"])

    def test_a_note_that_the_model_never_had_reopens_it(self):
        self.say(self.ori, CHANNEL, "[thread:task-1] Use cents")
        self.land(notes=1)
        self.job(JobKind.WITHDRAW)

    def test_a_note_that_was_steered_in_does_not(self):
        self.say(self.ori, CHANNEL, "[thread:task-1] Use cents")
        self.land(notes=2)
        self.assertTask(1, "ready", pending=None)

    def test_commands_and_the_words_of_agents_are_no_notes(self):
        self.say(self.ori, CHANNEL, "[thread:task-1] @ada !status")
        self.say(self.ada, CHANNEL, "[thread:task-1] Done")
        self.assertEqual(self.notes(), ["Fix the cart"])

    def test_a_deleted_note_is_erased(self):
        self.ori.send(f"REDACT {CHANNEL} {self.say(self.ori, CHANNEL, '[thread:task-1] hunter2')}")
        self.assertEqual(self.notes(), ["Fix the cart", ""])

    def test_an_owner_is_told_of_a_note_past_the_limit(self):
        self.patch(backlog, "MAX_NOTES", 1)
        answer = self.ori.ask(f"PRIVMSG {CHANNEL} :[thread:task-1] More")
        self.assertIn("1 notes at most", texts(answer)[-1])
        self.assertEqual(self.notes(), ["Fix the cart"])


class ChannelTests(TasksCase):
    def test_a_server_on_which_nobody_uses_tasks_has_no_channel_and_no_timer(self):
        self.assertAnswer(self.bob, f"JOIN {CHANNEL}", "473")
        self.assertEqual(self.rows(self.ori, "TASKS"), [])
        self.chat.backlog.dispatcher.wake()
        self.assertNotIn("Dispatcher", repr(self.clock.getDelayedCalls()))
        self.assertIsNone(self.chat.network.channel_named(CHANNEL))

    def test_an_owner_who_was_away_or_is_new_reads_everything(self):
        self.report(replace(STATUS, owners=("spark-ori", "spark-eve")))
        self.add()
        self.ori.send("QUIT")
        msgid = self.job()
        self.report(StepReport(msgid, 1, 1, StepKind.REMARK, text="Looking"))
        self.report(DiffReport(msgid, 1, 1, 1, "AAAA"))
        self.land(has_diff=True)
        self.restart()
        for person in self.person("ori"), self.person("eve"):
            thread = texts(person.ask(f"THREAD READ {CHANNEL} task-1"))
            self.assertIn("from spark-ori: Fix the cart", thread[0])
            self.assertIn("Task 1 is ready", thread[-1])
            self.assertTrue(self.row(person)["readable"])
            for verb in "STEPS", "DIFFS":
                self.assertEqual(len(self.rows(person, f"{verb} agent=ada msgid={msgid}")), 1)

    def test_nobody_else_gets_in_and_nobody_can_open_it(self):
        self.add()
        self.assertAnswer(self.bob, f"JOIN {CHANNEL}", "473")
        self.chat.network.member_named("spark-ori").modes = "o"
        for command in "MODE {} -i", "INVITE bob {}", "KICK {} ada", "ROOMCREATE {}":
            self.assertAnswer(self.ori, command.format(CHANNEL), "482")

    def test_someone_who_stops_being_an_owner_is_put_out(self):
        self.add()
        self.set_owner("bob", True)
        self.network.advance(10)
        self.assertIn("JOIN", commands(self.bob.take()))
        self.set_owner("bob", False)
        self.network.advance(60)
        self.assertIn("KICK", commands(self.bob.take()))
        self.assertEqual(texts(self.bob.ask(f"THREAD READ {CHANNEL} task-1")), [])

    def test_a_channel_that_had_the_name_before_is_taken_over(self):
        [verbs] = (each for each in self.chat.table if isinstance(each, TaskVerbs))
        verbs.vet_join = lambda member, join: join
        self.bob.send(f"JOIN {CHANNEL}", f"MODE {CHANNEL} +I bob")
        del verbs.vet_join
        self.bob.take()
        self.add()
        self.assertEqual(commands(self.bob.take()), ["KICK"])
        self.assertAnswer(self.bob, f"JOIN {CHANNEL}", "473")

    def test_its_talk_tells_outsiders_nothing_and_raises_no_notices(self):
        system_events = []
        self.chat.system_events.follow(system_events.append, chat=True)
        self.bob.ask("JOIN #system")
        self.add("@ada and @ghost: look")
        self.ada.send("QUIT")
        answer = self.ori.ask(f"PRIVMSG {CHANNEL} :[thread:task-1] @ada please")
        self.assertEqual(commands(answer), ["PRIVMSG"])
        self.assertEqual(self.rows(self.ori, "AGENTS")[0]["unread"], 0)
        there = [each for each in system_events if each.channel == CHANNEL]
        self.assertEqual({self.chat.system_events.is_public(each) for each in there}, {False})
        seen = self.bob.take() + self.bob.ask("LIST", "WHOIS ori", "REQUESTS", "AGENTS")
        self.assertNotIn("task", str(seen))
        self.assertNotIn(REPOSITORY, str(seen))

    def test_a_client_cannot_give_a_job(self):
        self.add()
        self.say(self.ori, CHANNEL, tags={JOB: "{}"})
        self.assertEqual(len(self.lines_with_jobs()), 1)

    def test_ended_tasks_go_with_history_and_their_numbers_are_not_used_again(self):
        self.ada.send("QUIT")
        self.add()
        self.add()
        self.add(after=[2])
        self.act("drop", 2)
        self.ori.send("QUIT")
        self.bob.send("QUIT")
        self.clock.advance(400 * DAY)
        self.network.advance(61)
        self.ori = self.person("ori")
        self.assertEqual([row["number"] for row in self.rows(self.ori, "TASKS")], [1])
        self.assertEqual(self.chat.database.query("SELECT task FROM task_notes"), [(1,)])
        self.assertEqual(self.add(), 4)
