"""
From a mention of a resting agent to its model's first request, beside the bare program.

The bare program resumes a session of its own from the command line, on the same scripted model.
"""

import subprocess
import sys
import time
from pathlib import Path
from secrets import token_hex
from statistics import median

import psutil
from twisted.internet import reactor
from twisted.internet.task import deferLater, react
from twisted.internet.threads import deferToThread

from culture.backends.claude.program import find_command
from culture.backends.codex.locating import codex_command
from culture.testing.model import Say
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, gemini, opencode
from culture.testing.waiting import wait_until
from tests.programs.deployment import Deployment

PROGRAMS = {each.__name__: each for each in (claude, copilot, codex, opencode, gemini)}


def bare_command(name, setup, prompt, resumes):
    """The program's own way to take one prompt, in a new session or in its last one."""

    def when_resuming(*words):
        return words if resumes else ()

    match name:
        case "claude":
            command = find_command(setup.environment, {}, Path.cwd())
            return [*command, "--model", setup.model, *when_resuming("--continue"), "-p", prompt]
        case "copilot":
            path = setup.environment["COPILOT_CLI_PATH"]
            return [path, *when_resuming("--continue"), "-p", prompt]
        case "codex":
            words = ["exec", "--skip-git-repo-check", "--model", setup.model]
            return [*codex_command({})[:1], *words, *when_resuming("resume", "--last"), prompt]
        case "opencode":
            path = setup.options["acp_command"][0]
            return [path, "run", "--model", setup.model, *when_resuming("--continue"), prompt]
        case "gemini":
            command = [*setup.options["acp_command"][:-1], "--skip-trust", "--model", setup.model]
            return [*command, *when_resuming("--resume", "latest"), "-p", prompt]


class Race:
    """One agent, and its program with a home and a directory of its own."""

    def __init__(self, spark, name):
        self._spark, self._name = spark, name
        self._requests = []
        spark.add_agent("a", PROGRAMS[name], self._answer, rest_after_seconds=1)
        self._setup = PROGRAMS[name](spark.models["a"].url, spark.root / "home-bare")
        self._directory = spark.root / "bare"
        self._directory.mkdir()

    def _answer(self, request):
        self._requests.append((time.perf_counter(), request))
        return Say("Done.")

    async def timed(self, ask, earlier=None):
        """Returns the seconds and the prompt. The request must hold the ``earlier`` prompt too."""
        prompt = f"go {token_hex(4)}"
        self._requests.clear()
        began = time.perf_counter()
        await ask(prompt, earlier is not None)
        arrived, request = next(each for each in self._requests if prompt in str(each[1].messages))
        if earlier is not None and earlier not in str(request.messages):
            sys.exit(f"{self._name} did not resume its session.")
        return arrived - began, prompt

    async def ask_agent(self, prompt, resumes):
        self._spark.seen.chats.clear()
        # A key marks a message as whole. Without one, the agent waits for the rest of a paste.
        await self._spark.ori.say("#general", f"@a {prompt}", {"+culture.dev/key": token_hex(8)})
        await self._spark.hear("a", "Done.")

    async def ask_program(self, prompt, resumes):
        done = await deferToThread(
            subprocess.run,
            bare_command(self._name, self._setup, prompt, resumes),
            env=self._setup.environment,
            cwd=self._directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        if done.returncode:
            sys.exit(f"{self._name} failed: {done.stdout}{done.stderr}")


async def race(name, rounds):
    spark = Deployment()
    try:
        both = Race(spark, name)
        await spark.up(supervisor={"enabled": False})
        daemon = psutil.Process((await spark.status("a"))["pid"])
        pairs, ours_last, bare_last = [], None, None
        for _ in range(rounds + 1):  # The first makes the two sessions.
            ours, ours_last = await both.timed(both.ask_agent, ours_last)
            await wait_until(reactor, lambda: not daemon.children(), "the program to end")
            await deferLater(reactor, 0.2)
            bare, bare_last = await both.timed(both.ask_program, bare_last)
            pairs.append((ours, bare))
    finally:
        await spark.down()
    ours, bare = map(median, zip(*pairs[1:], strict=True))
    ratios = [each / its_peer for each, its_peer in pairs[1:]]
    print(
        f"waking {name}, s: {ours:.2f} against {bare:.2f}, "
        f"ratio {ours / bare:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )


async def main(reactor, rounds="5", *names):
    for name in names or PROGRAMS:
        await race(name, int(rounds))


def measure(rounds):
    """In a process of its own, as a reactor runs only once."""
    subprocess.run([sys.executable, "-m", __name__, str(rounds)], check=True)


if __name__ == "__main__":
    react(main, sys.argv[1:])
