from twisted.trial.unittest import SynchronousTestCase

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.dialects import dialect_of
from culture.backends.acp.gemini import Gemini
from culture.backends.acp.opencode import OpenCode


class DialectTests(SynchronousTestCase):
    def test_a_program_is_known_by_its_name_even_behind_a_launcher(self):
        for command, dialect in {
            "opencode acp": OpenCode,
            "/opt/bin/opencode --log-level WARN acp": OpenCode,
            "npx -y opencode-ai@1.19.5 acp": OpenCode,
            "gemini --acp": Gemini,
            "npx @google/gemini-cli --acp": Gemini,
            "node /opt/bundle/gemini.js --acp": Gemini,
            "other acp --model gemini": Dialect,
        }.items():
            self.assertIs(type(dialect_of(command.split())), dialect, command)
