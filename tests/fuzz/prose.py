"""What people and models write in their own words."""

import contextlib
import json

from twisted.trial.unittest import SynchronousTestCase

from culture.cli.task.markdown_list import BadList, read_list
from culture.console.markdown import TooDeep, render
from culture.protocol.addressing import may_name_someone, names_in
from tests.fuzz.target import Target, text_of


class Prose(Target, SynchronousTestCase):
    """Text is read as a list of tasks, drawn and searched for mentions, or refused for a cause."""

    def seeds(self):
        return [
            "---\ntitle: x\n---\n# Night\n\n- [ ] One\n  - more\n\n```py\nx = 1\n```\n- [x] Old\n",
            "\ufeff1. First\r\n2)\xa0Second\r\n• third\r\n[] fourth\n* ~~gone~~\n> - quoted",
            "<bob> spark-a, spark-b: see `@code` and @spark-c [a](http://example.com/x) **b**",
            "| a | b |\n|---|--:|\n| `1` | ![p](javascript:x) |\n\n\x02bold\x0304,5 red",
        ]

    def feed(self, data):
        text = text_of(data)
        with contextlib.suppress(BadList):
            items = read_list(text).items
            self.assertEqual([item.line for item in items], sorted({item.line for item in items}))
            self.assertTrue(all(item.text for item in items))
        with contextlib.suppress(TooDeep):
            json.dumps(render(text, colours=False))
        if any(name.may_be_short for name in names_in(text)) and text.isascii():
            self.assertTrue(may_name_someone(text))
