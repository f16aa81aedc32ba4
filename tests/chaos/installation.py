"""A Culture home that is run by the ``culture`` command alone, and the daemons in it."""

import asyncio
import shutil
import sqlite3
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from culture.config.home import Home
from culture.harness.store.store import LEDGER_FILE
from culture.services.pidfile import DaemonFiles
from tests.chaos.processes import environment

CULTURE = (sys.executable, "-P", "-c", "from culture.cli import main; raise SystemExit(main())")
# The keeper chooses a daemon's command line, so a sabotage comes in through the environment.
SITECUSTOMIZE = """\
import sys

if "culture-agent" in sys.orig_argv:
    from tests.chaos.sabotage import SABOTAGES

    SABOTAGES[{name!r}]()
"""


class Installation:
    """One home, which is also its own runtime folder."""

    def __init__(self, root, sabotage=None):
        self.root = root
        self.sabotage = sabotage
        self._environment = environment(root)
        root.mkdir(mode=0o700, exist_ok=True)
        if sabotage:
            site = root / "site"
            site.mkdir()
            (site / "sitecustomize.py").write_text(SITECUSTOMIZE.format(name=sabotage))
            self._environment["PYTHONPATH"] += f":{site}"

    async def culture(self, *words):
        """Run a command to its end. Returns whether it succeeded."""
        with (self.root / "commands.out").open("a") as output:
            print(time.strftime("%T"), "culture", *words, file=output, flush=True)
            process = await asyncio.create_subprocess_exec(
                *CULTURE,
                *words,
                cwd=self.root,
                env=self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            return await process.wait() == 0
        finally:
            with suppress(ProcessLookupError):
                process.kill()


class Daemon:
    """A server or an agent. It can be killed from here, but only the keeper starts it again."""

    def __init__(self, installation, role, name):
        self.installation = installation
        self.name = name
        self._files = DaemonFiles(Home(installation.root), role, name)

    @property
    def pid(self):
        return self._files.pid()

    @property
    def stood_down(self):
        """Whether it has ended, has said why, and will not be started again."""
        history = self._files.history()
        return self.pid is None and not history["kept"] and bool(history["last_exit"])

    def kill(self):
        """SIGKILL. Returns whether there was a process to kill."""
        with suppress(psutil.NoSuchProcess):
            if pid := self.pid:
                psutil.Process(pid).kill()
                return True
        return False

    def kill_children(self):
        killed = False
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(pid).children(recursive=True) if (pid := self.pid) else ():
                child.kill()
                killed = True
        return killed

    def kill_child(self, is_wanted):
        """SIGKILL for one living child that ``is_wanted``. Returns its command line, if any."""
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            # Most gits have ended before psutil has listed the children.
            for listing in Path(f"/proc/{self.pid}/task").glob("*/children"):
                for child in map(psutil.Process, map(int, listing.read_text().split())):
                    if (words := child.cmdline()) and is_wanted(child.pid, words):
                        child.kill()
                        return words
        return None

    @contextmanager
    def suspended(self):
        """Stop the process in its tracks, as a laptop's lid does. Yields whether there was one."""
        process = None
        with suppress(psutil.NoSuchProcess):
            if pid := self.pid:
                process = psutil.Process(pid)
                process.suspend()
                while process.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.001)
        try:
            yield process is not None
        finally:
            with suppress(psutil.NoSuchProcess):
                if process:
                    process.resume()


class Agent(Daemon):
    """``config`` is its server.yaml, and ``proxy`` its way to the server, if it has one."""

    def __init__(self, installation, nick, config, proxy=None):
        super().__init__(installation, "agent", nick)
        self.config = config
        self.proxy = proxy
        self.state = Home(installation.root).agent_state(nick)
        self.ledger = self.state / LEDGER_FILE

    async def start(self):
        await self.installation.culture("start", self.name, f"--config={self.config}")

    def copy_ledger(self, target):
        """A consistent copy. Returns false if the ledger is being recovered after a kill."""
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(f"file:{self.ledger}?mode=ro", uri=True, timeout=0.1)) as live,
        ):
            live.execute("BEGIN")
            live.execute("SELECT count(*) FROM memory")
            target.touch(mode=0o600)
            with closing(sqlite3.connect(target)) as copy:
                copy.execute("PRAGMA synchronous = OFF")
                live.backup(copy)
            return True
        return False

    def copy_state(self, twin):
        """As to another machine, where the records of this one's programs would mean nothing."""
        left_out = shutil.ignore_patterns(f"{LEDGER_FILE}*", "runs")
        with suppress(shutil.Error):  # A file went away while the rest were copied.
            shutil.copytree(self.state, twin.state, ignore=left_out)
        return self.copy_ledger(twin.ledger)

    def kill_and_restore(self, copy):
        """The files are changed first, so that the keeper cannot start a daemon on half of them."""
        with self.suspended() as running:
            if running:
                for suffix in ("-wal", "-shm"):
                    self.ledger.with_name(LEDGER_FILE + suffix).unlink(missing_ok=True)
                copy.replace(self.ledger)
            return running and self.kill()
