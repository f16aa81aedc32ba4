"""What a request's record costs: memory in a very long turn, and a step's time to a subscriber."""

import re
import sys
import time
from contextlib import ExitStack, contextmanager
from statistics import median
from threading import Event, Thread

import psutil

from culture.protocol.message import Message
from culture.protocol.work import data_in
from tests.bench.agents import home_with, start_agent
from tests.chaos.processes import CHECKOUT

STEPS = 5000
OUTPUT_CHARACTERS = 200_000
PACED_STEPS = 100
MAX_GROWTH_MIB = 20
_SAMPLE_SECONDS = 0.01


def measure(rounds):
    """It is one run, whatever ``rounds`` is: a second would reuse the memory of the first."""
    program = [sys.executable, "-m", "tests.bench.busy_agent"]
    with ExitStack() as stack:
        home, ori, _ = home_with(stack, "a", acp_command=program, env={"PYTHONPATH": str(CHECKOUT)})
        daemon = start_agent(stack, home, "a", ori, "calls 1 100 0", "All done.")
        [server] = [each for each in psutil.Process().children() if each != daemon]
        ori.send("CAP REQ :message-tags", "SUBSCRIBE WORK", "JOIN #plain")
        plain = median(_round_trip(ori) for _ in range(PACED_STEPS))
        paced = _turn(ori, 2, PACED_STEPS, 2000, 0.05)
        began = time.monotonic()
        with growth(daemon) as of_daemon, growth(server) as of_server:
            flooded = _turn(ori, 3, STEPS, OUTPUT_CHARACTERS, 0)
        seconds = time.monotonic() - began
        daemon_cpu, server_cpu = (sum(each.cpu_times()[:2]) for each in (daemon, server))
    print(
        f"a step to a subscriber, ms: {median(paced):.1f} (worst {max(paced):.0f}) "
        f"against {plain:.2f} for a PING, ratio {median(paced) / plain:.0f}"
    )
    print(
        f"{STEPS} steps with {STEPS * OUTPUT_CHARACTERS / 1e9:g} GB of output in {seconds:.0f} s: "
        f"daemon +{max(of_daemon):.1f} MiB, server +{max(of_server):.1f} MiB; "
        f"a step took {median(flooded):.0f} ms (worst {max(flooded):.0f}); "
        f"CPU since the start: daemon {daemon_cpu:.0f} s, server {server_cpu:.0f} s"
    )
    if max(*of_daemon, *of_server) > MAX_GROWTH_MIB:
        sys.exit(f"That is more than {MAX_GROWTH_MIB} MiB.")


def _round_trip(talker):
    began = time.perf_counter()
    talker.send("PING now")
    talker.until(" PONG ")
    return (time.perf_counter() - began) * 1000


def _turn(talker, number, steps, characters, pause):
    """The milliseconds from each call's beginning, in the program, until its line came."""
    talker.send(
        f"@+culture.dev/key={number} PRIVMSG #general :@a calls {steps} {characters} {pause}"
    )
    talker.until(f" REQUEST spark-a {number}")
    talker.send(f"SUBSCRIBE STEPS agent=a number={number}")
    delays, output = [], 0
    while " PRIVMSG #general :" not in (line := talker.until(" ")[-1]):
        if " STEP " in line and (step := data_in(Message.parse(line.rstrip()).tags))["tool"]:
            output += step["characters"]
            if step["state"] == "running":
                sent = float(re.search(r"sent at ([\d.]+)", f"{step['tool']} {step['text']}")[1])
                delays.append((time.time() - sent) * 1000)
    if len(delays) != steps or output < 0.99 * steps * characters:
        sys.exit(f"Only {len(delays)} of {steps} steps came, for {output} characters of output.")
    return delays


@contextmanager
def growth(process):
    """A list that gets samples of how many MiB its resident memory has grown."""
    before, samples, over = process.memory_info().rss, [0], Event()

    def sample():
        while not over.wait(_SAMPLE_SECONDS):
            samples.append((process.memory_info().rss - before) / 2**20)

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        over.set()
        sampler.join()
