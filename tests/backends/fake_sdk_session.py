"""An `SdkSession` with no SDK. The text of a prompt says what its turn does."""

import asyncio
import logging
import os
import subprocess
import sys
from contextlib import contextmanager

from culture.contracts.events import Outcome, PermissionRequest, SessionStarted, Text, TurnEnd

FACTORY = f"{__name__}:session"


@contextmanager
def session(settings, host):
    try:
        yield FakeSession(settings, host)
    finally:
        (settings.directory / "left").touch()


class FakeSession:
    def __init__(self, settings, host):
        self._settings, self._host = settings, host
        self._give_up = asyncio.Event()

    async def open(self):
        print("A library prints this.", flush=True)
        self._host.report(SessionStarted(str(os.getpid())))

    async def ended(self):
        await asyncio.Future()

    async def run_turn(self, text, images):
        if text == "warn":
            logging.getLogger("library").warning("a {warning}")
        elif text == "spawn":
            command = [sys.executable, "-c", "import time; time.sleep(600)"]
            text = str(subprocess.Popen(command, start_new_session=True).pid)
        elif text == "ask":
            asking = asyncio.create_task(self._host.permit(PermissionRequest("bash", "ls")))
            await self._give_up.wait()
            asking.cancel()
            await asyncio.Future()
        self._host.report(Text(self._settings.environment.get(text, "")))
        return TurnEnd(Outcome.COMPLETED, text)

    async def steer(self, text):
        self._give_up.set()
        return True

    async def close(self):
        (self._settings.directory / "closed").touch()
