"""What the README and the pages under docs/ point to is there."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from twisted.trial.unittest import SynchronousTestCase

from culture.cli.table import find_parser

CHECKOUT = Path(__file__).resolve().parent.parent
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def tokens(page, *types):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    everything = (each for block in blocks for each in (block, *(block.children or ())))
    return [each for each in everything if each.type in types]


def links(page):
    found = (
        each.attrGet("href") or each.attrGet("src") for each in tokens(page, "link_open", "image")
    )
    return [link for link in found if "://" not in link]


def anchors(page):
    """As GitHub makes them from headings."""
    blocks = tokens(page, "heading_open", "inline")
    titles = (text.content for start, text in pairwise(blocks) if start.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


class DocsTests(SynchronousTestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        found = [(page, link) for page in PAGES for link in links(page)]
        self.assertIn((PAGES[0], "docs/agents.md"), found)
        self.assertEqual([each for each in found if not leads_somewhere(*each)], [])

    def test_every_source_file_that_is_named_exists(self):
        spans = {each.content for page in PAGES for each in tokens(page, "code_inline")}
        named = {span for span in spans if re.fullmatch(r"(culture|tests)/\S+(\.py|/)", span)}
        self.assertIn("culture/cli/table.py", named)
        self.assertEqual({path for path in named if not any(CHECKOUT.glob(path))}, set())

    def test_the_readme_links_to_every_page(self):
        readme, *pages = PAGES
        self.assertEqual(set(pages) - {CHECKOUT / link for link in links(readme)}, set())

    def test_every_culture_command_in_a_shell_example_is_accepted(self):
        shell = [each for page in PAGES for each in tokens(page, "fence") if each.info == "sh"]
        text = "".join(each.content for each in shell).replace("\\\n", " ")
        commands = re.findall(r"(?:^|[|&] )culture (.*?)(?: [<>] .*)?$", text, re.MULTILINE)
        self.assertIn("link list", commands)
        for command in commands:
            parser, rest = find_parser(shlex.split(command, comments=True))
            try:
                parser.parse_args(rest)
            except SystemExit:
                self.fail(f"culture {command}")
