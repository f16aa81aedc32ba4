import os
import re
import shlex
import subprocess
import sys

from culture.cli.table import COMMANDS, find_parser
from tests.cli.commands import CommandCase


def every_command(table=COMMANDS):
    for name, (_, target) in table.items():
        if isinstance(target, dict):
            yield from ((name, *rest) for rest in every_command(target))
        else:
            yield (name,)


class MainTests(CommandCase):
    def test_every_command_has_help_with_examples_that_it_accepts(self):
        for words in every_command():
            with self.subTest(words):
                usage = self.culture(*words, "--help").out
                self.assertIn(f"usage: culture {' '.join(words)}", usage)
                examples = re.split(r"\nexamples?:\n", usage)[1:]
                lines = re.findall(r"\bculture (.*?)(?: [<>|] .*)?$", "".join(examples), re.M)
                shown = [find_parser(shlex.split(line, comments=True)) for line in lines]
                for parser, rest in shown:
                    parser.parse_args(rest)
                self.assertIn(
                    find_parser(list(words))[0].description, [p.description for p, _ in shown]
                )

    def test_a_noun_alone_lists_its_verbs(self):
        self.assertIn("unregister", self.culture("agents", status=2).out)

    def test_an_unknown_command_is_a_usage_error(self):
        self.assertIn("invalid choice", self.culture("agent", "strat", status=2).err)

    def test_a_config_error_gives_each_line_and_status_78(self):
        path = self.write(self.home / "server.yaml", "buffer_size: x\nsleep_end: y\n")
        lines = self.culture("server", "start", status=78).err.splitlines()
        self.assertEqual([line.split()[0] for line in lines], [f"{path}:1:", f"{path}:2:"])

    def test_status_does_not_take_an_unreadable_config_for_an_empty_one(self):
        self.assertEqual(self.culture("status", "--config", self.root / "none", status=78).out, "")

    def test_a_file_that_cannot_be_written_is_named(self):
        self.write(self.home, "a file, not a folder")
        outcome = self.culture("agent", "create", "a", "--directory", self.project, status=1)
        self.assertIn(str(self.home), outcome.err)

    def test_a_terminal_without_utf8_gets_escapes(self):
        os.environ["PYTHONIOENCODING"] = "ascii"
        self.write(self.project / "culture.yaml", "suffix: a\n")
        output, _ = self.spawn("agent", "register", self.project).communicate(timeout=120)
        self.assertEqual(output, f"Registered a \\u2192 {self.project}\n")

    def test_importing_the_command_loads_nothing_heavy(self):
        code = "import sys, culture.cli; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        self.assertIn("culture.cli", loaded)
        self.assertEqual({"yaml", "dataclasses", "twisted", "rich"} & set(loaded), set())
