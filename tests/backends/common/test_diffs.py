import random
import re

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common import diffs
from culture.backends.common.diffs import file_diff, replacement_diff

PIECES = ["a", "b", " ", "-", "+", "\n", "\n", "\n", "\r", "\x0c", "@@", "\\"]


def applied(old, diff):
    """What a reader of the diff would take the new text to be."""
    lines, result, position = re.findall(r"[^\n]*\n|[^\n]+", old), [], 0
    for line, bare in re.findall(r"([^\n]*)\n(\\ No newline at end of file\n)?", diff)[2:]:
        text = line[1:] + ("" if bare else "\n")
        if heading := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(heading[1]) - (not heading[2])
            result += lines[position:start]
            position = start
            continue
        if line[0] != "+":
            assert lines[position] == text
            position += 1
        if line[0] != "-":
            result.append(text)
    return "".join(result + lines[position:])


class DiffTests(SynchronousTestCase):
    def pairs(self):
        chance = random.Random(1)
        for _ in range(1000):
            head, old, new, tail = (
                "".join(chance.choices(PIECES, k=chance.randrange(size))) for size in (30, 8, 8, 30)
            )
            yield head + old + tail, head + new + tail

    def test_a_diff_holds_the_whole_change_however_long_the_file(self):
        for limit in [5000, 0]:
            self.patch(diffs, "MAX_COMPARED_LINES", limit)
            for old, new in self.pairs():
                self.assertEqual(applied(old, file_diff("f", old, new)), new)

    def test_an_empty_file_is_not_a_missing_one(self):
        changes = {file_diff("f", *texts) for texts in [(None, ""), ("", None), ("", "")]}
        self.assertEqual(len(changes), 3)

    def test_different_replacements_are_worded_differently(self):
        texts = ["", "\n", "a", "a\n", "a\n+b", "a\n-b", "b", " a"]
        actions = [(old, new, every) for old in texts for new in texts for every in (True, False)]
        self.assertEqual(len({replacement_diff(*action) for action in actions}), len(actions))
