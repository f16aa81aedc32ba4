"""Which of Codex's commands only read the session's own files."""

from pathlib import Path
from types import SimpleNamespace

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.codex.file_reads import only_reads_own_files

OWN = "/received/own/1/a.log"
SETTINGS = SimpleNamespace(files_directory=Path("/received/own"))


class FileReadTests(SynchronousTestCase):
    def allowed(self, *commands):
        return [each for each in commands if only_reads_own_files(SETTINGS, each.format(OWN))]

    def test_plain_reads_need_no_approval(self):
        reads = ("cat {}", "tail -n 50 '{}'", "sed -n '1,$p' {}", "rg -n 'a b' {}", "wc -l {0} {0}")
        self.assertEqual(self.allowed(*reads), list(reads))

    def test_anything_more_does(self):
        others = ("cat {} /etc/passwd", "cat /etc/passwd {}", "cat {}; id", "cat {} > x", "cat")
        others += ("cat {}/../../../other/1/b", "cat /received/own2/x", "cat {}*", 'cat "{}$(id)"')
        others += ("sed -i 1d {}", "sed -n '1w x' {}", "rg --pre sh a {}", "grep -f x {}", "rm {}")
        self.assertEqual(self.allowed(*others), [])
