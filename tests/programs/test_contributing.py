"""The examples in docs/contributing.md. That of a whole agent is itself a test."""

import re
from pathlib import Path

from tests.server.case import ServerCase

PAGE = (Path(__file__).resolve().parents[2] / "docs/contributing.md").read_text()
WHOLE_AGENT, VERB = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)

exec(WHOLE_AGENT)


class VerbTests(ServerCase):
    def test_the_verb_says_a_text_back(self):
        example = {}
        exec(VERB, example)
        self.network.server.table.add(example["Shouting"]())
        [reply] = self.client("ori").ask("SHOUT :hi there")
        self.assertEqual((reply.command, reply.params), ("SHOUT", ("HI THERE",)))
