"""docs/bots.md"""

import json

from culture.server.bots.defining.definition import event_data
from culture.server.bots.defining.filters import Filter
from tests.fuzz.limits.trying import MIB, limit
from tests.server.bots.case import BotCase, said


def _refusal(work):
    try:
        assert work()
    except ValueError as error:
        return str(error)


class Bots(BotCase):
    def setUp(self):
        super().setUp()
        self.write_bot("ci", 'output: {channels: ["#builds"], template: "{body}"}')

    def deliver(self, body):
        status, answer = self.post("/ci", body.encode())
        return None if status == 200 and said(self.ori) else f"{status} {answer}"

    def shown(self, text):
        self.post("/ci", json.dumps(text).encode())
        return "cut" if said(self.ori)[-1][1].endswith("…") else None

    @limit(2 * MIB, "413", far=20)
    def body(self, size):
        return self.deliver(f"[{'[],' * (size // 3 - 1)}1]")

    @limit(32, "nested more than 32", far=10_000)
    def body_depth(self, size):
        return self.deliver("[" * size + "]" * size)

    @limit(8000, "cut", far=200)
    def message_characters(self, size):
        return self.shown("@a-a" * (size // 4))

    @limit(50, "cut", far=10_000)
    def message_lines(self, size):
        return self.shown("a\n" * size)

    @limit(120, "429", far=3)
    def runs_at_once(self, size):
        return [self.deliver("1") for _ in range(size)][-1]

    @limit(10_000, "10000 characters", far=1000)
    def filter_length(self, size):
        return _refusal(lambda: Filter("a or " * (size // 5 - 1) + "true").passes({}))

    @limit(32, "nested more than 32", far=100)
    def filter_depth(self, size):
        return _refusal(lambda: Filter(f"{'(' * size}true{')' * size}").passes({}))

    @limit(32 * 1024, "over 32768", far=10)
    def event_data(self, size):
        values = {f"k{n}": "{{ body }}" for n in range(size // 1024)}
        return _refusal(lambda: event_data(values)({"body": "x" * 2 * MIB}))
