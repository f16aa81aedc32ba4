"""What agents cost: the time from a mention to the prompt, and 50 of them at rest."""

import os
import sys
import time
from contextlib import ExitStack
from secrets import token_hex
from statistics import median

import psutil
import yaml

from culture.backends.acp.late_text import QUIET_SECONDS
from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import PASSWORD, add_account
from tests.bench import servers
from tests.bench.talker import Talker
from tests.chaos.overnight import declare_agent, logged_prompts
from tests.chaos.processes import TWISTD, environment

MENTIONS = 20
RESTING = 50
WATCH_SECONDS = 130  # Two of the server's ping intervals.


def home_with(stack, suffixes, **declared):
    home = stack.enter_context(servers.scratch())
    agents = {}
    for suffix in suffixes:
        agents[suffix] = str(directory := declare_agent(home, suffix, ["#general"]))
        declaration = yaml.safe_load((directory / "culture.yaml").read_text())
        declaration["env"]["FAKE_ACP_DELAY"] = "0"
        (directory / "culture.yaml").write_text(yaml.safe_dump(declaration | declared))
    with open_accounts(home / "data", ServerConfig(name="spark")) as accounts:
        add_account(accounts, "ori", owner=True)
    quiet = {"sleep_start": "off", "poll_interval": 0, "supervisor": {"enabled": False}}
    server = stack.enter_context(servers.culture(home, agents=agents, **quiet))
    return home, Talker(server.port, "ori", "JOIN #general", password=PASSWORD), server.port


def start_agent(stack, home, suffix, talker, request="hello", answer="echo:"):
    """Returns its process, once it has answered a request."""
    command = [*TWISTD, "--nodaemon", "--pidfile=", "culture-agent", f"spark-{suffix}"]
    daemon = stack.enter_context(servers.process(command, cwd=home, env=environment(home)))
    while " JOIN " not in talker.until(f":spark-{suffix}!")[-1]:
        pass
    talker.send(f"@+culture.dev/key={suffix} PRIVMSG #general :@{suffix} {request}")
    talker.until(answer)
    return psutil.Process(daemon.pid)


def measure_mention(rounds):
    """The backend's log of prompts is a pipe, which this reads."""
    with ExitStack() as stack:
        home, ori, port = home_with(stack, "a")
        os.mkfifo(home / "model.log")
        prompts = stack.enter_context(open(home / "model.log", "rb", opener=_both_ways))
        start_agent(stack, home, "a", ori)
        prompts.readline()
        kim = Talker(port, "kim", "JOIN #plain")
        ori.send("JOIN #plain")

        def timed(line, arrival):
            time.sleep(0.02)
            began = time.perf_counter()
            ori.send(line)
            arrival()
            return (time.perf_counter() - began) * 1000

        # A key marks a message as whole. Without one, the agent waits for the rest of a paste.
        for kind, line, count in (
            ("mention", "@+culture.dev/key={key} PRIVMSG #general :@a go", MENTIONS * rounds),
            ("DM", "@+culture.dev/key={key} PRIVMSG spark-a :go", MENTIONS * rounds),
            ("mention from a plain client", "PRIVMSG #general :@a go", rounds),
        ):
            pairs = []
            for _ in range(count):
                time.sleep(QUIET_SECONDS)  # After a turn, an ACP runner waits for late text.
                plain = timed("PRIVMSG #plain :a line", lambda: kim.until("a line"))
                pairs.append((plain, timed(line.format(key=token_hex(8)), prompts.readline)))
                ori.until("echo:")
            base, ours = map(median, zip(*pairs, strict=True))
            print(f"{kind}, ms: {ours:.2f} against {base:.2f}, ratio {ours / base:.1f}")


def _both_ways(path, flags):
    """A pipe that is open for writing too shows no end of file between prompts."""
    return os.open(path, os.O_RDWR)


def measure_resting(rounds):
    suffixes = [f"a{number}" for number in range(RESTING)]
    with ExitStack() as stack:
        home, ori, _ = home_with(stack, suffixes, rest_after_seconds=1)
        daemons = [start_agent(stack, home, suffix, ori) for suffix in suffixes]
        while any(daemon.children() for daemon in daemons):
            time.sleep(1)
        before = _cpu_seconds(daemons)
        time.sleep(WATCH_SECONDS)
        share = (_cpu_seconds(daemons) - before) / WATCH_SECONDS
        memory = sum(daemon.memory_info().rss for daemon in daemons) / 2**30
        if (turns := len(logged_prompts(home))) != RESTING:
            sys.exit(f"The agents did not rest: {RESTING} of them took {turns} turns.")
    print(f"{RESTING} resting agents: {memory:.2f} GiB, {share:.2%} of a core")


def _cpu_seconds(daemons):
    return sum(sum(daemon.cpu_times()[:2]) for daemon in daemons)
