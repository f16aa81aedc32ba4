"""How soon an agent looks at a channel's news: sooner, the more lately it took part."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from culture.config.daemon import Attention

T = TypeVar("T")


class Band(IntEnum):
    """How lately the agent took part in a channel."""

    IDLE = 0
    COOL = 1
    WARM = 2
    HOT = 3


_INTERVALS = {Band.HOT: 30.0, Band.WARM: 120.0, Band.COOL: 300.0, Band.IDLE: 600.0}
_HOLDS = {Band.HOT: 120.0, Band.WARM: 300.0, Band.COOL: 600.0, Band.IDLE: math.inf}
_THREAD_WINDOW = 1800.0


@dataclass(frozen=True)
class Cadence:
    """How long each band waits before a poll, and how long it lasts."""

    intervals: dict[Band, float]  # Infinite when the agent answers only mentions.
    holds: dict[Band, float]
    thread_window: float

    @classmethod
    def configured(
        cls, daemon: Attention | None, agent: Attention | None, poll_interval: float | None
    ) -> "Cadence":
        base, own = daemon or Attention(), agent or Attention()
        cap = poll_interval if daemon is None else None
        intervals, holds = {}, {}
        for band in Band:
            default = _INTERVALS[band]
            if cap:
                default = cap if band is Band.IDLE else min(default, cap)
            name = band.name.lower()
            written = getattr(own.bands, name) or getattr(base.bands, name)
            intervals[band] = _written(written and written.interval_s, default=default)
            holds[band] = _written(written and written.hold_s, default=_HOLDS[band])
        if poll_interval == 0 or not _written(own.enabled, base.enabled, default=True):
            intervals = dict.fromkeys(Band, poll_interval or math.inf)
        window = _written(own.thread_window_s, base.thread_window_s, default=_THREAD_WINDOW)
        return cls(intervals, holds, window)


def _written(*values: T | None, default: T) -> T:
    return next((value for value in values if value is not None), default)


class ChannelAttention:
    """The band of one channel, and when its next poll is due."""

    def __init__(self, cadence: Cadence) -> None:
        self._cadence = cadence
        self._band = Band.IDLE
        self._since = 0.0
        self._took_part = -math.inf
        self.due = math.inf  # When to poll; never, while there is no news.

    def band(self, now: float) -> Band:
        band, since = self._band, self._since
        while band > Band.IDLE and now >= since + self._cadence.holds[band]:
            band, since = Band(band - 1), since + self._cadence.holds[band]
        return band

    def mentioned(self, now: float) -> None:
        self._band, self._since, self._took_part = Band.HOT, now, now
        if self.due < math.inf:
            self._look_soon(now)

    def spoke(self, now: float) -> None:
        self._took_part = now

    def heard_news(self, now: float) -> None:
        band = self.band(now)
        if band < Band.HOT and now - self._took_part <= self._cadence.thread_window:
            self._band, self._since = Band(min(band + 1, Band.WARM)), now
        self._look_soon(now)

    def looked(self) -> None:
        self.due = math.inf

    def _look_soon(self, now: float) -> None:
        self.due = min(self.due, now + self._cadence.intervals[self.band(now)])
