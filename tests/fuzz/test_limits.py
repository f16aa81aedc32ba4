from dataclasses import replace

from twisted.trial.unittest import SynchronousTestCase

from tests.fuzz.limits.__main__ import CASES
from tests.fuzz.limits.trying import MIB, Limit, Outcome, attempt, fault, limits_of


class LimitTests(SynchronousTestCase):
    def test_each_way_to_break_a_limit_is_noticed(self):
        limit = Limit(None, None, 100, "too big", 10)
        quarter, full = Outcome(seconds=1, memory=50 * MIB), Outcome(seconds=4, memory=200 * MIB)
        above = Outcome("too big", seconds=4)
        self.assertIsNone(fault(limit, quarter, full, above))
        for words, outcomes in {
            "killed": (full, Outcome(crash="killed")),
            "within": (replace(full, refusal="too big"), above),
            "expected": (full, Outcome()),
            "time grows": (replace(full, seconds=16), above),
            "memory grows": (replace(full, memory=800 * MIB), above),
            "slow to refuse": (full, replace(above, seconds=40)),
        }.items():
            self.assertIn(words, fault(limit, quarter, *outcomes))

    def test_the_small_limits_are_where_the_docs_say(self):
        for limit in (each for case in CASES for each in limits_of(case) if each.most <= 64):
            self.assertEqual(attempt(limit, limit.most).refusal, "", limit.name)
            self.assertIn(limit.says, attempt(limit, limit.most + 1).refusal, limit.name)
