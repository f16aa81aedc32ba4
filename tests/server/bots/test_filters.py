import random

from twisted.trial.unittest import SynchronousTestCase

from culture.server.bots.defining.filters import MAX_DEPTH, Filter

EVENT = {
    "type": "user.join",
    "channel": "#ops",
    "nick": "spark-ori",
    "data": {"from": "x", "count": 3, "code": "404", "tags": ["go"], "ok": False, "x-y": None},
}


class FilterTests(SynchronousTestCase):
    def check(self, expected, *sources):
        for source in sources:
            self.assertIs(Filter(source).passes(EVENT), expected, source)

    def test_true(self):
        self.check(
            True,
            "type == 'user.join' and channel in ['#general', '#ops']",
            'nick != "bob" AND NOT (channel == "#a" OR channel == "#b")',
            "type == 'x' and nick == 'y' or channel == '#ops'",
            "nick\xa0in\xa0['spark-ori']",
            "'ori' in nick and 'go' in data.tags and 'count' in data",
            "channel not in [] and data.tags.0 == 'go' and data.tags == ['go']",
            "data.from and data.ok == false and data.x-y == null and not data.ok",
            "data.count == 3 and data.count == 3.0 and data.code == 404 and data.count == '3'",
            "'it\\'s' == \"it's\"",
        )

    def test_false(self):
        self.check(False, "type == 'user.part'", "'g' in data.tags", "'3' in data.count", "[]")

    def test_a_missing_field_is_false_in_any_comparison(self):
        self.check(False, "data.no", "data.no != 'x'", "data.no == data.no", "data.no not in []")
        self.check(False, "nick in [data.no]", "data.tags.1", "[data.no] in nick")
        self.check(True, "not data.no", "data.no or nick")

    def test_python_attributes_are_out_of_reach(self):
        self.check(False, "nick.upper", "data.items", "data.__class__")

    def test_a_slip_gets_its_place_and_cure(self):
        for source, message in {
            "type = 'x'": "has = at character 6; compare with ==",
            "channel == #ops": "put a channel in quotes",
            "nick.lower() == 'x'": "a filter has no calls",
            "a && b": "write `and`",
            "type == 'x": "close the quote",
            "type == ‘x’": "straight quotes",
            "(a or b": "ends where it needs )",
            "": "ends where it needs a field",
            "(" * 500 + "a" + ")" * 500: f"more than {MAX_DEPTH} deep",
            "not " * 500 + "a": f"more than {MAX_DEPTH} deep",
        }.items():
            self.assertIn(message, str(self.assertRaises(ValueError, Filter, source)))

    def test_agrees_with_python_on_logic(self):
        draw = random.Random(1)

        def expression(depth):
            if not depth:
                return draw.choice(["a == 1", "a != 1", "b in [1, 2]", "b not in [3]", "a", "z"])
            forms = ["{} and {}", "{} or {}", "not {}", "({})"]
            return draw.choice(forms).format(expression(depth - 1), expression(depth - 1))

        for _ in range(300):
            source = expression(draw.randrange(5))
            fields = {"a": draw.randrange(3), "b": draw.randrange(4), "z": 0}
            self.assertEqual(Filter(source).passes(fields), bool(eval(source, {}, fields)), source)

    def test_any_text_is_refused_or_gives_an_answer(self):
        draw = random.Random(2)
        words = [*"()[],'\"\\.", "in", "not", "or", "==", "data", "data.no", "nick", "1", "null"]
        parsed = 0
        for _ in range(5000):
            try:
                filter = Filter(" ".join(draw.choices(words, k=draw.randrange(1, 6))))
            except ValueError:
                continue
            self.assertIsInstance(filter.passes(EVENT), bool)
            parsed += 1
        self.assertGreater(parsed, 100)
