import contextlib
import io
import os
import re
import shlex
import stat
from argparse import ArgumentParser
from pathlib import Path
from unittest import mock

import yaml
from twisted.trial.unittest import SynchronousTestCase

from culture.cli import main
from culture.cli.chat import channel
from culture.config.loading import load_machine
from culture.net.certificates import ServerCertificate


class CommandCase(SynchronousTestCase):
    def setUp(self):
        self.home = Path(self.mktemp()).absolute()
        self.home.mkdir()
        environment = mock.patch.dict(os.environ, {"HOME": str(self.home)}, clear=True)
        environment.start()
        self.addCleanup(environment.stop)

    def culture(self, *words, status=0):
        output = io.StringIO()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            self.assertEqual(main(list(words)), status, output.getvalue())
        return output.getvalue()


class TlsTests(CommandCase):
    def test_the_printed_settings_serve_the_certificate_and_its_key_is_private(self):
        output = self.culture("tls", "spark.example", "192.0.2.1")
        (self.home / "server.yaml").write_text(re.search(r"(?s)  server:.*?\n\n", output)[0])
        tls = load_machine(self.home / "server.yaml").server.tls
        ServerCertificate(tls.certificate, tls.key)
        self.assertEqual(stat.S_IMODE(tls.key.stat().st_mode), 0o600)

    def test_a_certificate_is_replaced_only_by_force(self):
        self.culture("tls", "a")
        key = self.home / ".culture/tls/key.pem"
        first = key.read_bytes()
        self.assertIn("--force", self.culture("tls", "a", status=1))
        self.assertEqual(key.read_bytes(), first)
        self.culture("tls", "a", "--force")
        self.assertNotEqual(key.read_bytes(), first)

    def test_bad_arguments_write_nothing(self):
        for words in (["host:6697"], ["https://host"], [""], ["a..b"], ["a", "--days", "0"]):
            self.culture("tls", *words, status=1)
        self.assertEqual(list(self.home.iterdir()), [])


class SkillTests(CommandCase):
    def test_each_program_gets_a_skill_whose_examples_parse(self):
        self.culture("skills", "install", "all")
        files = sorted(self.home.rglob("SKILL.md"))
        self.assertEqual(
            [str(file.parent.relative_to(self.home)) for file in files],
            [
                ".agents/skills/culture-irc",
                ".claude/skills/culture-irc",
                ".copilot_skills/culture-irc",
            ],
        )
        text = files[0].read_text()
        self.assertEqual(yaml.safe_load(text.split("---")[1])["name"], "culture-irc")
        examples = dict(re.findall(r"(?m)^culture channel ([\w-]+)(.*)", text))
        self.assertEqual(set(examples), set(channel.VERBS))
        for verb, rest in examples.items():
            parser = ArgumentParser()
            parser.set_defaults(verb=verb)
            channel.configure(parser)
            parser.parse_args(shlex.split(rest, comments=True))

    def test_our_own_file_is_replaced_and_the_users_is_not(self):
        words = ("skills", "install", "claude", "--project", str(self.home))
        self.culture(*words)
        self.culture(*words)
        file = self.home / ".claude/skills/culture-irc/SKILL.md"
        file.write_text("mine")
        self.assertIn("--force", self.culture(*words, status=1))
        self.assertEqual(file.read_text(), "mine")
