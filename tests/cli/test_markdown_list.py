"""Lists of tasks, as people type them."""

import random

from twisted.trial.unittest import SynchronousTestCase

from culture.cli.task.markdown_list import BadList, read_list


def texts(source):
    return [item.text for item in read_list(source).items if not item.is_done]


class MarkdownListTests(SynchronousTestCase):
    def test_each_way_to_type_a_list_gives_the_same_tasks(self):
        for source in (
            "- one\n- two\n",
            "* one\n+ two",
            "1. one\n1. two\n",
            "9) one\n\n\n10) two  \n",
            " 9. one\n10. two\n",
            "\ufeff- one\r\n- two\r\n",
            "- one\r- two\r",
            "-\tone\n-\ttwo\n",
            "-\xa0one\n• two\n",
            "- [ ] one\n- [] two\n- [ ]\n-\n",
            "[ ] one\n[ ] two\n",
            "# Tonight\n- one\n## Later\n- two\n\n---\n",
            "Tonight\n=======\n\n  - one\n  - two\n",
            "# Tonight\n\t- one\n\t- two\n",
            "    - one\n\n    - two\n",
            "Tonight:\n    - one\n    - two\n",
            "Tonight:\n3. one\n4. two\n",
            "---\ntags:\n  - night\n---\n- one\n- two\n",
            "- one\n\n<!--\n- never\n-->\n\n- two\n",
        ):
            self.assertEqual(texts(source), ["one", "two"], repr(source))

    def test_what_is_under_an_item_stays_with_it(self):
        for item, expected in (
            ("- a\n  b\nc", "a\nb\nc"),
            ("- a\n  - b\n    - c", "a\n- b\n  - c"),
            ("1. a\n  - b\n  - c", "a\n- b\n- c"),
            ("- a\n\t- b\n\t- [x] c", "a\n- b\n- [x] c"),
            ("- a\n\n  b", "a\n\nb"),
            ("- a\n  ```\n  - b\n  \tc\n  ```", "a\n```\n- b\n\tc\n```"),
            ("- a\n```\n-b\n• c\n# d\n```", "a\n```\n-b\n• c\n# d\n```"),
            ("- a\n  -v shows more", "a\n-v shows more"),
            ("- [x](y) is broken", "[x](y) is broken"),
        ):
            self.assertEqual(texts(f"{item}\n- last\n"), [expected, "last"], repr(item))

    def test_items_that_are_done_are_marked(self):
        found = read_list("- [x] a\n  - [ ] b\n- [ ] c\n1. [X] d\n- ~~e~~\n- ~~f~~ g\n")
        self.assertEqual(
            [(item.line, item.is_done) for item in found.items],
            [(1, True), (3, False), (4, True), (5, True), (6, False)],
        )

    def test_text_that_is_in_no_item_is_pointed_out(self):
        found = read_list("# Title\nFirst:\n2. a\n\nUse no new package.\n\n> - b\n")
        self.assertEqual(
            ([item.text for item in found.items], found.other_lines), (["a"], [2, 5, 7])
        )

    def test_what_would_swallow_the_next_task_is_refused(self):
        for source in ("- a\n-b\n", "1. a\n2.b\n", "- a\n```\n- b\n", "- a\n  ```\n  x\n- b\n"):
            self.assertEqual(self.assertRaises(BadList, read_list, source).line, 2, repr(source))

    def test_no_line_is_lost_in_silence_or_given_to_two_tasks(self):
        chance = random.Random(7)
        starts = ["- ", "1. ", "2) ", "  - ", "\t- ", "    ", "  ", "", "* [ ] ", "\n", "\n- "]
        for _ in range(500):
            source = "\n".join(f"{chance.choice(starts)}w{n}." for n in range(6))
            found = read_list(source)
            kept = "\n".join(item.text for item in found.items)
            for number, line in enumerate(source.split("\n"), 1):
                if line:
                    self.assertLessEqual(kept.count(line[-3:]), 1, repr(source))
                    is_told = any(other <= number for other in found.other_lines)
                    self.assertTrue(line[-3:] in kept or is_told, repr(source))
