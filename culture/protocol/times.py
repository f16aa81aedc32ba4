"""The server-time format: UTC, with exactly three decimals."""

from datetime import UTC, datetime
from functools import lru_cache


@lru_cache(maxsize=16)  # All the events of one commit have one time.
def format_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str) -> float:
    """Seconds since the epoch. Raises `ValueError`."""
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError(f"{text!r} has no time zone")
    return moment.timestamp()
