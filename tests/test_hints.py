"""What the source and the docs tell a person to run can be run."""

import re
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.cli.table import COMMANDS

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCE = [*CHECKOUT.glob("culture/**/*.py"), *CHECKOUT.glob("culture/**/*.js")]
DOCS = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]
# With "@ URL" after it, the name fetches nothing from an index.
BY_NAME = re.compile(
    r"\b(?:install|add|uvx|pipx run)\s+(?:-\S+\s+)*\W{0,2}(?:tx)?culture\b(?![-./])(?!\S*\s*@)"
)


def lines_matching(pattern, paths):
    return [
        f"{path.relative_to(CHECKOUT)}:{number}"
        for path in paths
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if pattern.search(line)
    ]


class HintTests(SynchronousTestCase):
    def test_fetching_by_name_is_told_from_other_ways_to_install(self):
        for line in ("pip install 'txculture[nats]'", "uv tool install -U txculture"):
            self.assertRegex(line, BY_NAME)
        for line in ("pipx install 'txculture[claude] @ git+URL'", "pip install -e '.[nats]'"):
            self.assertNotRegex(line, BY_NAME)

    def test_no_message_says_to_fetch_culture_by_name(self):
        """It is on no index, so the name would fetch nothing, or a stranger's package."""
        self.assertEqual(lines_matching(BY_NAME, [*SOURCE, CHECKOUT / "Makefile"]), [])

    def test_no_doc_says_to_fetch_culture_by_name(self):
        self.assertEqual(lines_matching(BY_NAME, DOCS), [])

    def test_every_command_that_the_source_names_exists(self):
        text = "".join(path.read_text() for path in SOURCE)
        hints = set(re.findall(r"`culture ([a-z]+)(?: ([a-z-]+))?", text))
        self.assertIn(("agent", "create"), hints)
        for first, second in hints:
            self.assertIn(first, list(COMMANDS))
            if second and isinstance(group := COMMANDS[first][1], dict):
                self.assertIn(second, list(group))
