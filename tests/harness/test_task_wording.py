"""What people are told of a task."""

from dataclasses import asdict

from twisted.trial.unittest import SynchronousTestCase

from culture.harness.task_wording import TaskName, TaskWording, changed_by, facts
from culture.protocol.steps import Changes
from culture.protocol.tasks import Check, CheckOutcome, Evidence

WORDING = TaskWording("spark", in_chat=False)
PASSED = Check(CheckOutcome.PASSED, "make test", "c" * 40, 0, 3)


def task(number=1, state="ready", evidence=None, **fields):
    return {
        **dict.fromkeys(("pending", "to", "agent", "review", "request", "diff", "spent")),
        "server": "spark",
        "number": number,
        "title": "Do it",
        "state": state,
        "attempts": 1,
        "cause": "",
        "detail": "",
        "repository": "/p",
        "after": [],
        "agents": ["spark-a"],
        "channel": "#spark.tasks",
        "thread": f"task-{number}",
        "evidence": evidence and asdict(evidence),
        **fields,
    }


def commit(check, **fields):
    return Evidence("c" * 40, Changes(2, 10, 1), check, **fields)


class EvidenceTests(SynchronousTestCase):
    def told(self, row):
        return "\n".join([facts(row), *WORDING.details(row)])

    def test_what_was_not_checked_is_never_said_to_have_passed(self):
        for check in (None, Check(CheckOutcome.UNCHECKED)):
            row = task(evidence=commit(check))
            self.assertEqual(facts(row), "2 files, +10 -1; unchecked")
            self.assertNotIn("passed", self.told(row))

    def test_the_base_branch_is_named(self):
        evidence = commit(PASSED, base="main")
        self.assertIn("ready for main;", WORDING.line(task(evidence=evidence)))
        self.assertIn("is ready for main:", self.told(task(evidence=evidence)))
        self.assertEqual(
            WORDING.outcome(task(1, "accepted", evidence)), "Task 1 is accepted into main."
        )

    def test_no_change_has_no_commit_and_no_verdict(self):
        row = task(evidence=Evidence(check=PASSED), cause="no_change")
        self.assertEqual(facts(row), "no change")
        self.assertNotRegex(self.told(row), "passed|Commit")

    def test_what_weakens_a_check_is_in_the_one_line_and_is_named_in_full(self):
        weakened = {"tests_deleted": ("t::a", "t::b"), "tests_skipped": ("t::c",)}
        row = task(
            evidence=commit(PASSED, config_changed=("Makefile",), **weakened),
            review={"by": "spark-b", "verdict": "accepted", "comment": "Fine."},
        )
        self.assertEqual(
            facts(row),
            "2 files, +10 -1; check passed; 2 tests deleted; 1 test skipped; "
            "1 config file changed; approved by spark-b",
        )
        for text in ("t::b", "t::c", "Makefile", "Fine.", "passed on cccccccccccc in 3 s: make"):
            self.assertIn(text, self.told(row))

    def test_a_failure_shows_the_end_of_the_output(self):
        output = "\n".join(f"line {number}" for number in range(100))
        check = Check(CheckOutcome.FAILED, "make test", "c" * 40, 2, 3, output)
        told = self.told(task(state="failed", cause="check_failed", evidence=commit(check)))
        for text in ("with exit status 2", "| line 99", "culture task retry 1"):
            self.assertIn(text, told)
        self.assertNotRegex(told, "line 84|culture/ready")


class DigestTests(SynchronousTestCase):
    def test_those_that_need_the_person_lead_and_the_rest_are_counted(self):
        rows = [
            task(1, evidence=commit(PASSED)),
            task(2, evidence=commit(PASSED)),
            task(3, evidence=commit(PASSED)),
            task(1, "blocked", cause="question", detail="Which?", server="thor"),
            task(4, evidence=commit(PASSED), cause="in_the_way", detail="x.py is changed"),
            task(5, "working"),
        ]
        self.assertEqual(
            list(WORDING.digest(rows, 2)),
            [
                "Tasks that need you:",
                '  4 "Do it": ready; x.py is changed',
                "    To take it: culture task accept 4   (or drop)",
                '  thor:1 "Do it": blocked; the agent has a question: Which?',
                "    To answer: culture task answer thor:1 TEXT",
                "Tasks that are ready:",
                '  1 "Do it": ready; 2 files, +10 -1; check passed',
                '  2 "Do it": ready; 2 files, +10 -1; check passed',
                "  And 1 more: culture task list",
                "  culture task show N, diff N, drop N; then culture task accept --all",
                "Tasks: 1 working, 4 ready, 1 blocked.",
            ],
        )

    def test_the_project_is_named_when_there_are_several(self):
        lines = list(WORDING.digest([task(1), task(2, repository="/git/web")], None))
        self.assertEqual(lines[1:3], ['  1 "Do it" in p: ready', '  2 "Do it" in web: ready'])

    def test_with_no_tasks_nothing_is_said(self):
        self.assertEqual(list(WORDING.digest([], None)), [])


class ChoosingTests(SynchronousTestCase):
    def test_a_bare_number_is_this_servers_or_the_only_one(self):
        name, here = TaskName.parse("1"), task()
        thor, orin = task(server="thor"), task(server="orin")
        self.assertIs(WORDING.meant_by(name, [thor, here]), here)
        self.assertIs(WORDING.meant_by(name, [thor]), thor)
        error = self.assertRaises(ValueError, WORDING.meant_by, name, [thor, orin])
        self.assertIn("orin:1 or thor:1", str(error))

    def test_all_in_a_project_is_not_another_machines_project_of_the_same_path(self):
        rows = [task(1), task(2, repository="/q"), task(3, server="thor"), task(4, pending="drop")]
        self.assertEqual(WORDING.to_accept(rows, "/p"), rows[:1])
        self.assertEqual(WORDING.to_accept(rows, None), rows[:3])

    def test_work_that_merely_went_on_is_not_put_down_to_a_drop(self):
        before = [task(1), task(2), task(3, "queued"), task(4, "queued"), task(5, repository="/q")]
        states = ("dropped", "queued", "dropped", "working", "accepted")
        after = [row | {"state": state} for row, state in zip(before, states, strict=True)]
        self.assertEqual(changed_by(before[:1], before, after), (after[:1], after[1:3]))
