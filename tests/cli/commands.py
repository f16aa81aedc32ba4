"""Running the command in a throwaway home."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple

from culture.cli import main
from tests.config.files import FilesCase


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class CommandCase(FilesCase):
    def culture(self, *words, status=0):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                returned = main([str(word) for word in words])
            except SystemExit as exit:
                returned = exit.code
        self.assertEqual(returned, status, out.getvalue() + err.getvalue())
        return Outcome(returned, out.getvalue(), err.getvalue())

    def json(self, *words, status=0):
        return json.loads(self.culture(*words, "--json", status=status).out)

    def spawn(self, *words, module="culture", code=None):
        process = subprocess.Popen(
            [sys.executable, *(("-c", code) if code else ("-m", module)), *map(str, words)],
            cwd=self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process
