"""Running ``culture`` while the test's reactor serves it."""

import subprocess
import sys

from twisted.internet.threads import deferToThread


async def culture(*words, stdin=b"", python=()):
    """The exit status, the output and the errors."""
    command = [sys.executable, *python, "-m", "culture", *words]
    done = await deferToThread(
        subprocess.run, command, input=stdin, capture_output=True, timeout=80
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()
