"""Ending the programs and commands that a killed agent left running."""

import time
from collections.abc import Iterator

from culture.config.home import Home


def end_strays(home: Home, nick: str = "*") -> None:
    """Blocks for as long as they take to end, which is seconds at the most."""
    for pause in ending_strays(home, nick):
        time.sleep(pause)


def ending_strays(home: Home, nick: str) -> Iterator[float]:
    """Yields the seconds to wait meanwhile."""
    # Imported late: it brings in psutil, which most commands do without.
    from culture.net.processes import ending_abandoned

    state = home.agent_state(nick)
    runs = ("*/runs/*", "sessions/*/*/runs/*")
    programs = (record for each in runs for record in state.parent.glob(f"{state.name}/{each}"))
    return ending_abandoned([*programs, *home.tasks.glob("*/runs/*")])
