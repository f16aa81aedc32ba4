from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.plans import MAX_ITEMS, plan_of
from culture.contracts.events import PlanItem


class PlanTests(SynchronousTestCase):
    def test_a_long_list_loses_what_was_done_first(self):
        done = [(f"old {number}", "done") for number in range(MAX_ITEMS)]
        texts = [item.text for item in plan_of([("open", "pending"), *done, ("new", "")]).items]
        self.assertEqual(texts, ["open", *(text for text, _ in done[2:]), "new"])

    def test_a_long_list_with_nothing_done_loses_its_end(self):
        items = plan_of((str(number), "pending") for number in range(MAX_ITEMS + 5)).items
        self.assertEqual([item.text for item in items], list(map(str, range(MAX_ITEMS))))

    def test_an_unknown_status_is_pending_and_half_a_character_is_replaced(self):
        plan = plan_of([("a\ud83c", "blocked"), ("b", ["odd"]), (None, "done"), ("c", "cancelled")])
        self.assertEqual(plan.items, (PlanItem("a\ufffd"), PlanItem("b")))
