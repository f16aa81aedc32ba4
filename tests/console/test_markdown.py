"""What a message's text becomes, and what it never can."""

import random
import re

from twisted.trial.unittest import SynchronousTestCase

from culture.console import markdown, worker
from culture.console.highlighting import highlight
from culture.console.markdown import TooDeep, render

TAGS = {
    *("a", "blockquote", "code", "em", "hr", "li", "ol", "p", "pre", "s", "span", "strong", "ul"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "tbody", "td", "th", "thead", "tr"),
}


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node[2:]) for node in nodes)


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


class MarkdownTests(SynchronousTestCase):
    def test_emphasis_lists_and_line_breaks(self):
        self.assertEqual(
            render("a **b**\n`c`\n\n3. d"),
            [
                ["p", {}, "a ", ["strong", {}, "b"], "\n", ["code", {}, "c"]],
                ["ol", {"start": 3}, ["li", {}, "d"]],
            ],
        )

    def test_a_tables_alignment_is_a_class(self):
        cells = [node for node in elements(render("a|b\n-|-:\n1|2")) if node[0] == "td"]
        self.assertEqual(cells, [["td", {}, "1"], ["td", {"class": "right"}, "2"]])

    def test_what_looks_like_markup_but_is_not_meant_so_is_kept(self):
        for text in (
            "<b>x</b> <!-- y -->",
            "__init__.py",
            "[x]: http://a.test",
            "[x](javascript:y)",
            "def f(a_b):\n    return a_b  \n\tpass",
            r"grep 'a\.b\$' \\host\share",
            "make \\\n  all",
            "`` &lt; &#42;",
            "2*3*4",
            "src/*/a/*.py",
            "f(*args) and g(*more)",
        ):
            self.assertEqual(text_of(render(text)), text)

    def test_a_backslash_escapes_only_markup(self):
        self.assertEqual(render(r"\*a\* \_"), [["p", {}, "*a* _"]])

    def test_nothing_that_an_agent_would_read_is_left_out(self):
        for text in (
            "a|b\n-|-\n`ls | secret`|c|secret",
            '[a](https://a.test "secret secret")',
            "```secret secret",
            "```py secret secret\nx\n```",
        ):
            self.assertEqual(str(render(text)).count("secret"), 2, text)

    def test_an_image_is_a_link_and_a_path_is_text(self):
        self.assertEqual(
            render("![cat](https://a.test/c.png) [main](src/main.py)"),
            [
                [
                    "p",
                    {},
                    ["a", {"href": "https://a.test/c.png"}, "cat"],
                    " ",
                    "main",
                    " (src/main.py)",
                ]
            ],
        )

    def test_deep_nesting_is_refused_rather_than_cut(self):
        for text in (">" * 500 + " x", "*" * 5000 + "x" + "*" * 5000, "- " * 200 + "x"):
            self.assertRaises(TooDeep, render, text)

    def test_any_text_gives_only_harmless_elements(self):
        chance = random.Random(3)
        parts = [
            *"*_`[]()<>!#|-\\ \n\n\0\ud800",
            *("```py\n", "](", "javascript:x", "http://a.test", "<img src=x>", "&lt;", "1. ", "~~"),
        ]
        for _ in range(500):
            text = "".join(chance.choices(parts, k=chance.randrange(25)))
            for tag, attributes, *_ in elements(render(text)):
                self.assertIn(tag, TAGS, text)
                self.assertLessEqual(attributes.keys(), {"class", "href", "language", "start"})
                self.assertRegex(attributes.get("href", "http://"), "^http://")


class CodeTests(SynchronousTestCase):
    def test_code_is_coloured_by_its_language(self):
        [(tag, attributes, *spans)] = render("```python a.py\npass  # x\n```")
        self.assertEqual((tag, attributes), ("pre", {"language": "python a.py"}))
        keyword, comment = (
            ["span", {"class": "keyword"}, "pass"],
            ["span", {"class": "comment"}, "# x"],
        )
        self.assertEqual(spans, [keyword, "  ", comment, "\n"])

    def test_code_may_start_on_the_fences_line(self):
        self.assertEqual(
            render("```def f():\n  pass\n```"), [["pre", {"language": ""}, "def f():\n  pass\n"]]
        )

    def test_no_lexer_changes_a_character(self):
        code = "\ufeff\n\n\tif x:  \n$ y\n+z\n\n"
        for language in ("python", "diff", "console", "make", "robotframework", "unknown", ""):
            for text in (code, code[1:]):
                self.assertEqual(text_of(highlight(text, language)), text, language)


class TimeTests(SynchronousTestCase):
    def test_a_lexer_that_would_never_finish_costs_only_the_colours(self):
        self.patch(worker, "CPU_SECONDS", 0.3)
        self.patch(markdown, "highlight", lambda code, language: re.match("(a+)+b", "a" * 99))
        self.assertEqual(worker.render_in_time("```c\nx\n```"), [["pre", {"language": "c"}, "x\n"]])

    def test_what_cannot_be_rendered_is_left_to_be_shown_as_it_is(self):
        self.assertIsNone(worker.render_in_time(">" * 500))
