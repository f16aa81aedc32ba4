import random
from pathlib import Path

import yaml
from twisted.trial.unittest import SynchronousTestCase

from culture.config import splicing
from culture.config.document import Document
from culture.config.problems import ConfigError


def document(text):
    return Document(Path("server.yaml"), text)


class SplicingTests(SynchronousTestCase):
    def test_an_entry_is_added_in_the_style_of_its_neighbours(self):
        for before, after in {
            "": "agents:\n  b: /b\n",
            "# Mine": "# Mine\nagents:\n  b: /b\n",
            "x: 1": "x: 1\nagents:\n  b: /b\n",
            "agents:  # Mine\nx: 1\n": "agents:  # Mine\n  b: /b\nx: 1\n",
            "agents: {} # Mine\n": "agents: # Mine\n  b: /b\n",
            "agents: []\n": "agents:\n  b: /b\n",
            "agents: null\n": "agents:\n  b: /b\n",
            "agents: {a: /a}\n": "agents: {a: /a, b: /b}\n",
            "agents:\n a: /a # A\n\n# X\nx: 1\n": "agents:\n a: /a # A\n b: /b\n\n# X\nx: 1\n",
            "\ufeffagents:\r\n  a: /a\r\n": "\ufeffagents:\r\n  a: /a\r\n  b: /b\r\n",
            "---\nx: |\n  # text\n...\n": "---\nx: |\n  # text\nagents:\n  b: /b\n...\n",
            "x: &x /a\nagents:\n  a: *x\n": "x: &x /a\nagents:\n  a: *x\n  b: /b\n",
        }.items():
            with self.subTest(before):
                self.assertEqual(splicing.put(document(before), ("agents", "b"), "/b").text, after)

    def test_a_value_is_replaced_and_its_comment_kept(self):
        changed = splicing.put(document("a:\n  b: 1  # Why\n  c: 2\n"), ("a", "b"), 7)
        self.assertEqual(changed.text, "a:\n  b: 7  # Why\n  c: 2\n")

    def test_removing_takes_only_that_entry(self):
        for before, after in {
            "agents:\n  a: /a # A\n  # B\n  b: /b\n": "agents:\n  # B\n  b: /b\n",
            "agents:\n  a: /a\nx: 1\n": "agents:\nx: 1\n",
            "agents: {a: /a, b: /b}\n": "agents: { b: /b}\n",
        }.items():
            with self.subTest(before):
                self.assertEqual(splicing.remove(document(before), "agents", "a").text, after)

    def test_a_flat_file_becomes_a_list_with_its_comments(self):
        nested = splicing.nest(document("# Top\nsuffix: a # A\n\np: |\n  x\n\n  y\n"), "agents")
        self.assertEqual(
            splicing.put(nested, ("agents", 1), {"suffix": "no"}).text,
            "# Top\nagents:\n  - suffix: a # A\n\n    p: |\n      x\n\n      y\n  - suffix: 'no'\n",
        )

    def test_an_edit_that_would_change_something_else_is_refused(self):
        shared = document("agents: &all\n  a: /a\nothers: *all\n")
        self.assertRaises(ConfigError, splicing.put, shared, ("agents", "b"), "/b")

    def test_a_key_with_no_colon_is_refused(self):
        for text in ("? agents\n", "{agents}\n"):
            self.assertRaises(ConfigError, splicing.put, document(text), ("agents", "b"), "/b")

    def test_any_text_is_read_back_as_it_was_given(self):
        generator = random.Random(2)
        pieces = [*" #:-'\"\\\n\t[]{},&*!|>é😀", "no", "23:00", "null", "a"]
        for text in ("a:\n  b: 1\nc: 2\n", "a: {b: 1}\n", "a:\n", "a:\n  k: old # c\n") * 40:
            value = "".join(generator.choices(pieces, k=generator.randrange(1, 6)))
            changed = splicing.put(document(text), ("a", "k"), value)
            self.assertEqual(yaml.safe_load(changed.text)["a"]["k"], value)
