"""Reports of tasks, whatever a check has printed."""

import random

from twisted.trial.unittest import SynchronousTestCase

from culture.harness.tasks.fitting import safe_report
from culture.protocol.tasks import Check, CheckOutcome, Evidence, TaskReport, TaskState
from culture.protocol.work import fits

SECRET = "sk-QQQQQQQQQQQQQQQQQQQQ"


class FittingTests(SynchronousTestCase):
    def test_any_report_fits_and_keeps_its_facts_and_no_part_of_a_secret(self):
        chance = random.Random(1)

        def text(most):
            pieces = [SECRET, " ", ";", "\\", "\n", "\x00", "\U0001f600", "word"]
            return "".join(chance.choices(pieces, k=chance.randrange(most)))

        for _ in range(40):
            check = Check(CheckOutcome.FAILED, text(900), "c" * 40, 1, 2.5, text(3000))
            lists = [tuple(text(80) for _ in range(chance.randrange(60))) for _ in range(3)]
            whole = Evidence(
                "c" * 40,
                check=check,
                tests_deleted=lists[0],
                tests_skipped=lists[1],
                config_changed=lists[2],
            )
            report = safe_report(
                TaskReport("m" * 30, 1, TaskState.QUEUED, "x", text(3000), whole), [SECRET]
            )
            self.assertTrue(fits(report))
            self.assertNotIn("QQ", str(report))
            self.assertEqual(report.evidence.check.commit, "c" * 40)
            self.assertEqual(bool(report.evidence.tests_deleted), bool(lists[0]))
