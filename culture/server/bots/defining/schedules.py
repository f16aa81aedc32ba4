"""When a scheduled bot is next due."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SHORTEST_SECONDS = 10


def interval(text: str) -> int:
    match = re.fullmatch(
        r"([0-9]{1,6}) *(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)", text.strip().lower()
    )
    if match is None:
        raise ValueError("must be a whole number and a unit, such as 30s, 15m, 6h or 1d")
    seconds = int(match[1]) * _UNITS[match[2][0]]
    if seconds < _SHORTEST_SECONDS:
        raise ValueError(f"must be at least {_SHORTEST_SECONDS}s")
    return seconds


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone such as Europe/Paris or UTC") from None


def next_interval(every: str, now: float) -> float:
    """Counted from the epoch, so that restarts cannot put a run off for ever."""
    seconds = interval(every)
    return (now // seconds + 1) * seconds


def next_cron(cron: str, timezone: str | None = None, now: float = 0) -> float:
    """With no ``timezone``, in the machine's own."""
    cure = 'must be minute, hour, day, month and weekday, such as "0 9 * * mon-fri"'
    if len(cron.split()) != 5:
        raise ValueError(cure)
    start = datetime.fromtimestamp(now, zone(timezone) if timezone else None)
    try:
        times = (each.timestamp() for each in CronSim(cron, start))
        # In the hour that is repeated when clocks go back, a later time of day can be past.
        return next(time for time in times if time > now)
    except CronSimError as error:
        raise ValueError(f"{cure}: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError("names a day that never comes") from None
