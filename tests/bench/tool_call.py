"""The CPU that a tool call from the shell costs, beside a bare Python's."""

import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from twisted.internet.task import react
from twisted.internet.threads import deferToThread

from culture.harness.control.socket import ControlSocket
from culture.ipc import results

RUNS = 50
BARE = [sys.executable, "-c", "pass"]
CALL = [Path(sysconfig.get_path("scripts"), "culture"), "channel", "message", "#general", "hello"]


def cpu_seconds(command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def measure():
    pairs = [(cpu_seconds(BARE), cpu_seconds(CALL)) for _ in range(RUNS)]
    bare, call = map(statistics.median, zip(*pairs, strict=True))
    print(f"bare {bare * 1000:.0f} ms, tool call {call * 1000:.0f} ms, ratio {call / bare:.1f}")


async def main(reactor):
    with tempfile.TemporaryDirectory() as directory:
        # With bytecode kept, as it is for an installed package.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            XDG_RUNTIME_DIR=directory, PYTHONPYCACHEPREFIX=directory, CULTURE_NICK="bench"
        )
        agent = ControlSocket(reactor, "bench", lambda *_: results.sent("#general", "1"))
        agent.startService()
        try:
            await deferToThread(measure)
        finally:
            await agent.stopService()


if __name__ == "__main__":
    react(main)
