"""The records of work, as JSON in a tag."""

import random
from dataclasses import asdict

from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.tags import format_tags, parse_tags
from culture.protocol.work import (
    MAX_REPORT_BYTES,
    Kind,
    RequestReport,
    Spending,
    State,
    data_in,
    data_tag,
    fitted,
    read,
)

REPORT = RequestReport("m.spark", 1, Kind.DM, "spark-ori", State.DONE, spent=Spending(cost=0.5))


class RecordTests(SynchronousTestCase):
    def test_any_text_is_cut_to_fit_and_comes_back_as_it_was_sent(self):
        chance = random.Random(1)
        for _ in range(100):
            detail = "".join(chance.choices('a ;\\"\n\x1b漢🙂', k=chance.randrange(3000)))
            sent = fitted(RequestReport(**vars(REPORT) | {"detail": detail}))
            block = format_tags(data_tag(sent))
            self.assertLessEqual(len(block.encode()), MAX_REPORT_BYTES)
            self.assertEqual(read(RequestReport, data_in(parse_tags(block))), sent)
            self.assertEqual((sent.msgid, detail.startswith(sent.detail)), (REPORT.msgid, True))

    def test_a_wrong_or_missing_value_is_named_and_an_unknown_field_is_ignored(self):
        good = asdict(REPORT)
        self.assertEqual(read(RequestReport, good | {"newer": 1}), REPORT)
        for name, value in (
            ("number", "1"),
            ("number", True),
            ("number", -1),
            ("state", "resting"),
            ("seconds", float("nan")),
            ("spent", []),
            ("msgid", None),
        ):
            error = self.assertRaises(ValueError, read, RequestReport, good | {name: value})
            self.assertIn(name, str(error))
        del good["kind"]
        self.assertIn("kind", str(self.assertRaises(ValueError, read, RequestReport, good)))
