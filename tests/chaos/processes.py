"""Daemons that are started again whenever they die, as under a process manager."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).resolve().parents[2]
TWISTD = (sys.executable, "-P", "-c", "from twisted.scripts.twistd import run; run()")


def environment(home):
    return {
        "CULTURE_HOME": str(home),
        "HOME": str(home),
        "XDG_RUNTIME_DIR": str(home),
        "PATH": os.defpath,
        "PYTHONPATH": str(CHECKOUT),
    }


class Process:
    def __init__(self, command, home, name, variables=()):
        self._environment = environment(home) | dict(variables)
        self._command = [str(word) for word in command]
        self._home = home
        self._output = home / f"{name}.out"
        self._current = None
        self._keeper = asyncio.create_task(self._keep_running())

    @classmethod
    def twistd(cls, home, name, *arguments, variables=()):
        return cls([*TWISTD, "--nodaemon", "--pidfile=", *arguments], home, name, variables)

    @property
    def pid(self):
        alive = self._current is not None and self._current.returncode is None
        return self._current.pid if alive else None

    def kill(self):
        """SIGKILL. Returns whether there was a process to kill."""
        with suppress(ProcessLookupError):
            if self.pid:
                self._current.kill()
                return True
        return False

    def kill_children(self):
        killed = False
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children(recursive=True) if self.pid else ():
                child.kill()
                killed = True
        return killed

    async def stop(self):
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        self.kill_children()
        if self.kill():
            await self._current.wait()

    async def _keep_running(self):
        with self._output.open("ab") as output:
            while True:
                self._current = await asyncio.create_subprocess_exec(
                    *self._command,
                    cwd=self._home,
                    env=self._environment,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
                await self._current.wait()
                await asyncio.sleep(0.2)
