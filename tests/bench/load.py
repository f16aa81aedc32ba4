"""Culture beside InspIRCd, in turns, under ircload's scenarios."""

import json
import resource
import subprocess
from statistics import median

from tests.bench import servers

# For each scenario, the target for its first figure, and the figures.
SCENARIOS = {
    "fanout": ("ratio at least 1.5", "deliveries_per_cpu_s"),
    "rooms": ("ratio at least 0.25", "deliveries_per_cpu_s"),
    "paced": ("ratio at most 3, and 4 for p99", "p50_ms", "p99_ms", "deliveries_per_cpu_s"),
    "idle": ("at most 8", "kib_per_client", "rss_mib"),
}


def run_once(generator, start, scenario):
    with servers.scratch() as home, start(home) as server:
        command = [generator, "-p", str(server.port), "-P", str(server.pid), scenario]
        return json.loads(subprocess.check_output(command))


def measure(rounds, scenarios):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with servers.scratch() as build:
        generator = build / "ircload"
        subprocess.run(["cc", "-O2", "-o", generator, servers.HERE / "ircload.c"], check=True)
        for scenario in scenarios:
            target, *figures = SCENARIOS[scenario]
            runs = [
                [
                    run_once(generator, each, scenario)
                    for each in (servers.culture, servers.inspircd)
                ]
                for _ in range(rounds)
            ]
            for figure in figures:
                _report(scenario, figure, runs, target if figure == figures[0] else None)


def _report(scenario, figure, runs, target):
    ours, theirs = (median(pair[side][figure] for pair in runs) for side in (0, 1))
    ratios = sorted(pair[0][figure] / pair[1][figure] for pair in runs)
    line = f"{scenario} {figure}: Culture {ours:,}, InspIRCd {theirs:,}, ratio {ours / theirs:.2f}"
    line += f", by round {ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(line + (f" (target: {target})" if target else ""), flush=True)
