"""What agents cost: the time from a mention to the prompt, and 50 of them at rest."""

import os
import time
from contextlib import ExitStack
from statistics import median

import psutil
import yaml

from tests.bench import servers
from tests.bench.talker import Talker
from tests.chaos.overnight import declare_agent
from tests.chaos.processes import TWISTD, environment

MENTIONS = 200
RESTING = 50
WATCH_SECONDS = 130  # Two of the server's ping intervals.


def _home(stack, suffixes, **declared):
    home = stack.enter_context(servers.scratch())
    agents = {}
    for suffix in suffixes:
        agents[suffix] = str(directory := declare_agent(home, suffix, ["#general"]))
        declaration = yaml.safe_load((directory / "culture.yaml").read_text())
        declaration["env"]["FAKE_ACP_DELAY"] = "0"
        (directory / "culture.yaml").write_text(yaml.safe_dump(declaration | declared))
    settings = {"agents": agents, "sleep_start": "off", "supervisor": {"enabled": False}}
    server = stack.enter_context(servers.culture(home, **settings))
    return home, Talker(server.port, "ori", "JOIN #general"), server.port


def _start_agent(stack, home, suffix, talker):
    """Returns its process, once it has answered a request."""
    command = [*TWISTD, "--nodaemon", "--pidfile=", "culture-agent", f"spark-{suffix}"]
    daemon = stack.enter_context(servers.process(command, cwd=home, env=environment(home)))
    while " JOIN " not in talker.until(f":spark-{suffix}!")[-1]:
        pass
    talker.send(f"@+culture.dev/key=first PRIVMSG #general :@{suffix} hello")
    talker.until("echo:")
    return psutil.Process(daemon.pid)


def measure_mention(rounds):
    """The backend's log of prompts is a pipe, which this reads."""
    with ExitStack() as stack:
        home, ori, port = _home(stack, "a")
        os.mkfifo(home / "model.log")
        prompts = stack.enter_context(open(home / "model.log", "r+b", buffering=0))
        _start_agent(stack, home, "a", ori)
        prompts.read(65536)
        kim = Talker(port, "kim", "JOIN #plain")
        ori.send("JOIN #plain")
        plain, mentions = [], []
        for number in range(MENTIONS * rounds):
            time.sleep(0.02)
            began = time.perf_counter()
            ori.send(f"PRIVMSG #plain :line {number}")
            kim.until(f"line {number}")
            plain.append(time.perf_counter() - began)
            time.sleep(0.02)
            began = time.perf_counter()
            # The key marks a message as whole, as the console and the CLI do.
            ori.send(f"@+culture.dev/key={number} PRIVMSG #general :@a do {number}")
            prompts.read(65536)
            mentions.append(time.perf_counter() - began)
            ori.until("echo:")
    ours, base = median(mentions) * 1000, median(plain) * 1000
    print(f"mention to prompt, ms: {ours:.2f}, plain message {base:.2f}, ratio {ours / base:.1f}")


def measure_resting(rounds):
    suffixes = [f"a{number}" for number in range(RESTING)]
    with ExitStack() as stack:
        home, ori, _ = _home(stack, suffixes, rest_after_seconds=1, poll_interval=0)
        daemons = [_start_agent(stack, home, suffix, ori) for suffix in suffixes]
        while any(daemon.children() for daemon in daemons):
            time.sleep(1)
        before = _cpu_seconds(daemons)
        time.sleep(WATCH_SECONDS)
        share = (_cpu_seconds(daemons) - before) / WATCH_SECONDS
        memory = sum(daemon.memory_info().rss for daemon in daemons) / 2**30
    print(f"{RESTING} resting agents: {memory:.2f} GiB, {share:.2%} of a core")


def _cpu_seconds(daemons):
    return sum(sum(daemon.cpu_times()[:2]) for daemon in daemons)
