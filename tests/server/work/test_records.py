"""The steps and the diff of a request."""

from dataclasses import replace
from random import Random

from culture.client.work import joined
from culture.protocol.extensions import READER
from culture.protocol.steps import Changes, DiffReport, StepKind, StepState, packed
from culture.protocol.work import State, StepReport
from culture.server.store.work import records
from culture.server.work.subscriptions import MAX_FOLLOWED
from tests.server.work.case import WorkCase, rows_in

STEPS, DIFFS = "STEPS agent=spark-ada number=1", "DIFFS agent=spark-ada number=1"
RUNNING = StepState.RUNNING
PATCH = Random(1).randbytes(8000)


class Recording:
    """For a `WorkCase` whose request is ``asked``."""

    def step(self, index, state=StepState.DONE, attempt=1, kind=StepKind.TOOL, **fields):
        return self.report(StepReport(self.asked.msgid, attempt, index, kind, state, **fields))

    def parts(self, patch, version):
        data = packed(patch)
        return [
            DiffReport(self.asked.msgid, version, part, len(data), each)
            for part, each in enumerate(data, 1)
        ]

    def send_diff(self, patch=PATCH, version=1):
        for part in self.parts(patch, version):
            self.report(part)

    def states(self, client, options=""):
        return [(row["index"], row["state"]) for row in self.rows(client, f"{STEPS} {options}")]

    def pushed(self, client):
        return [(row["index"], row["state"]) for row in rows_in(client.take(), "STEP")]

    def refusal(self, client, command=STEPS):
        [fail] = client.ask(command)
        self.assertEqual(fail.command, "FAIL")
        return fail.params[1:]

    def stored(self, network=None):
        query = (network or self.network).server.database.query
        return [query(f"SELECT count(*) FROM {table}")[0][0] for table in ("steps", "diffs")]

    def as_reader(self, name, command=STEPS):
        return f"@{READER}={self.network.server.directory.find(name).identity} {command}"


class Case(Recording, WorkCase):
    def setUp(self):
        super().setUp()
        self.asked = self.request(state=State.WORKING)


class StepTests(Case):
    def test_resends_change_nothing_and_a_step_that_ended_stays_ended(self):
        self.step(1, RUNNING)
        self.step(1)
        position = self.network.server.log.position
        self.step(1, RUNNING)
        self.step(1)
        self.assertEqual(self.states(self.bob), [(1, "done")])
        self.assertEqual(self.network.server.log.position, position)

    def test_the_text_is_not_in_the_log(self):
        self.step(1, text="needle")
        found = self.network.server.database.query("SELECT * FROM events")
        self.assertNotIn("needle", str(found))
        self.assertEqual(self.rows(self.bob, STEPS)[0]["text"], "needle")

    def test_a_running_step_is_cut_off_when_its_attempt_is_over(self):
        self.step(1, RUNNING)
        self.assertEqual(self.states(self.bob), [(1, "running")])
        self.report(self.asked, state=State.INTERRUPTED)
        self.assertEqual(self.states(self.bob), [(1, "cut_off")])
        self.report(self.asked, attempt=2)
        self.step(2, RUNNING, attempt=2)
        self.assertEqual(self.states(self.bob), [(1, "cut_off"), (2, "running")])

    def test_pages_and_filters(self):
        for index in range(1, 6):
            self.step(index, kind=StepKind.REMARK if index == 2 else StepKind.TOOL)
        for options, expected in {
            "limit=2": [[1, 2], [3, 4], [5]],
            "after=3": [[4, 5]],
            "last=3 limit=2": [[3, 4], [5]],
            "last=9": [[1, 2, 3, 4, 5]],
            "kind=remark last=1": [[2]],
        }.items():
            pages = self.pages(self.bob, f"{STEPS} {options}")
            self.assertEqual([[row["index"] for row in page] for page in pages], expected)

    def test_bounds(self):
        self.patch(records, "MAX_STEPS", 2)
        self.step(1, RUNNING)
        step, part = self.step(2), self.parts(PATCH, 1)[0]
        self.step(1)
        for report, code in (
            (replace(step, attempt=2), "LIMIT_EXCEEDED"),
            (replace(step, index=10_001), "INVALID_PARAMS"),
            (replace(step, index=0), "INVALID_PARAMS"),
            (replace(part, parts=2001), "INVALID_PARAMS"),
            (replace(part, part=9), "INVALID_PARAMS"),
            (replace(part, data="A" * 3201), "INVALID_PARAMS"),
        ):
            self.assertEqual(self.send_report(report).params[1], code)
        self.assertEqual(self.refusal(self.bob, "STEPS agent=ada")[0], "INVALID_PARAMS")

    def test_the_row_has_the_changes_and_what_may_be_done(self):
        self.report(self.asked, state=State.DONE, changes=Changes(3, 40, 12))
        self.assertEqual(self.row()["changes"]["added"], 40)
        everyone = self.ori, self.bob, self.person("eve")
        self.assertEqual([self.row(c)["may"] for c in everyone], [["show", "undo"], ["show"], []])


class DiffTests(Case):
    def test_the_latest_whole_version_is_served_and_the_rest_are_dropped(self):
        self.assertEqual(self.rows(self.bob, DIFFS), [])
        self.send_diff()
        self.report(self.parts(PATCH[1:], 2)[0])
        *first, last = self.parts(PATCH[2:], 3)
        for part in first:
            self.report(part)
        self.assertEqual(joined(self.rows(self.bob, DIFFS)).patch, PATCH)
        self.assertEqual(self.stored(), [0, 7])
        self.report(last)
        self.send_diff()
        self.assertEqual(joined(self.rows(self.bob, DIFFS)).patch, PATCH[2:])
        self.assertEqual(self.stored(), [0, 4])

    def test_a_version_that_comes_between_two_pages_is_given_from_its_start(self):
        self.send_diff()
        page = self.bob.ask(f"{DIFFS} limit=2")
        self.send_diff(PATCH[1:], 2)
        rest = self.rows(self.bob, f"{DIFFS} cursor={page[-1].params[0]}")
        self.assertEqual(joined(rows_in(page, "DIFF") + rest).patch, PATCH[1:])


class RightsTests(Case):
    def test_others_get_the_same_refusal_as_for_a_request_that_does_not_exist(self):
        self.step(1)
        eve = self.person("eve", "#general")
        missing = self.refusal(self.ori, "STEPS agent=ada number=9")
        self.assertEqual(missing[0], "NO_RECORD")
        for command in STEPS, DIFFS, f"SUBSCRIBE {STEPS}", "STEPS agent=nobody number=1":
            self.assertEqual(self.refusal(eve, command), missing)
        for client in self.ori, self.bob, self.ada:
            self.assertEqual(self.states(client), [(1, "done")])

    def test_an_owner_does_not_get_the_record_of_another_persons_dm(self):
        self.request(target="spark-ada")
        self.assertEqual(self.refusal(self.ori, "STEPS agent=ada number=2")[0], "NO_RECORD")
        self.assertEqual(self.rows(self.bob, "STEPS agent=ada number=2 limit=1"), [])

    def test_a_reader_narrows_the_rights_even_while_offline_and_never_widens_them(self):
        eve = self.person("eve", "#general")
        self.ori.send("QUIT")
        for name in "ori", "bob":
            self.assertEqual(self.ada.ask(self.as_reader(name))[-1].command, "STEPSEND")
        self.assertEqual(self.refusal(self.ada, self.as_reader("eve"))[0], "NO_RECORD")
        self.assertEqual(self.refusal(self.ada, f"@{READER} {STEPS}")[0], "NO_RECORD")
        self.assertEqual(self.refusal(eve, self.as_reader("ori"))[0], "NO_RECORD")


class SubscriptionTests(Case):
    def test_steps_go_only_to_those_who_follow_that_request(self):
        self.request()
        self.bob.ask(f"SUBSCRIBE {STEPS}")
        self.ori.ask("SUBSCRIBE WORK", "SUBSCRIBE STEPS agent=ada number=2")
        self.step(1, RUNNING)
        self.step(1)
        self.step(2, RUNNING)
        self.assertEqual(self.ori.take(), [])
        self.end(self.asked)
        expected = [(1, "running"), (1, "done"), (2, "running"), (2, "cut_off")]
        self.assertEqual(self.pushed(self.bob), expected)
        self.bob.ask("UNSUBSCRIBE STEPS")
        self.step(3)
        self.assertEqual(self.pushed(self.bob), [])

    def test_one_who_is_no_longer_an_owner_hears_no_more(self):
        self.ori.ask(f"SUBSCRIBE {STEPS}")
        status = self.network.server.work.roster.all()[0].status
        self.report(replace(status, owners=()))
        self.step(1)
        self.assertEqual(self.pushed(self.ori), [])

    def test_a_connection_follows_only_so_many(self):
        for _ in range(MAX_FOLLOWED):
            self.ori.ask(f"SUBSCRIBE STEPS agent=ada number={self.request().number}")
        self.assertEqual(self.refusal(self.ori, f"SUBSCRIBE {STEPS}")[0], "LIMIT_EXCEEDED")


class ErasingTests(Case):
    def setUp(self):
        super().setUp()
        self.step(1)
        self.send_diff()

    def prune(self):
        while self.network.server.work.prune():
            pass

    def test_redaction_erases_the_record_and_what_comes_later(self):
        self.bob.ask(f"REDACT #general {self.asked.msgid}")
        self.step(2)
        self.assertEqual(self.stored(), [0, 0])

    def test_it_goes_with_its_agent(self):
        accounts = self.network.server.accounts
        accounts.remove(accounts.find("ada"))
        self.prune()
        self.assertEqual(self.stored(), [0, 0])

    def test_it_is_pruned_with_history_unless_its_request_is_open(self):
        self.network.server.database.write("DELETE FROM events", ())
        self.prune()
        self.assertEqual(self.stored(), [1, 4])
        self.report(self.asked, state=State.DONE)
        self.prune()
        self.assertEqual(self.stored(), [0, 0])
