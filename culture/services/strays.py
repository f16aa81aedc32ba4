"""Ending the programs and commands that a killed agent left running."""

import time

from culture.config.home import Home


def end_strays(home: Home, nick: str = "*") -> None:
    """Blocks for as long as they take to end, which is seconds at the most."""
    # Imported late: it brings in Twisted, which most commands do without.
    from culture.backends.common.process_tree import ending_abandoned

    state = home.agent_state(nick)
    for runs in ("*/runs/*", "sessions/*/*/runs/*"):
        for pause in ending_abandoned(state.parent.glob(f"{state.name}/{runs}")):
            time.sleep(pause)
