"""The process that renders: a line of JSON text in, a line of JSON tree out, or ``null``."""

import json
import signal
import sys
from contextlib import suppress
from typing import Any

from culture.console.markdown import render

CPU_SECONDS = 1.5


class _OutOfTime(Exception):
    pass


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def render_in_time(text: str) -> list[Any] | None:
    """If it is slow, or a lexer is at fault: without colours, and failing that, not at all."""
    signal.signal(signal.SIGVTALRM, _interrupt)
    for colours in (True, False):
        with suppress(Exception):
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            try:
                return render(text, colours=colours)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for line in sys.stdin:
        print(json.dumps(render_in_time(json.loads(line)), separators=(",", ":")), flush=True)
