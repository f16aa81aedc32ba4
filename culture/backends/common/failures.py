"""Telling from a provider's error whether to wait, to compact or to give up."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from culture.contracts.events import Outcome, TurnEnd

MAX_ERROR_CHARACTERS = 4000
# No limit lasts longer than a month; a later time was misread.
MAX_WAIT_SECONDS = 32 * 86400

_CONTEXT_FULL = re.compile(
    r"(prompt|input) is too long|context[ _](length|window)[ _]exceeded|maximum context length"
    r"|exceeds? (the )?(model('s)? )?context (window|limit|length|size)|context ?overflow"
    r"|ran out of room in the model's context|token count .{0,30}exceeds the (maximum|limit)",
    re.IGNORECASE,
)
# These come with status 429 too, but no wait cures them.
_OUT_OF_MONEY = re.compile(r"insufficient_quota|credit balance is too low", re.IGNORECASE)
_USAGE_LIMIT = re.compile(
    r"(usage|rate)[ _-]?limit|too many requests|resource[ _]exhausted|hit your (\w+ )?limit"
    r"|(hour|daily|weekly|monthly|session) limit|quota[ _](exceeded|exhausted|will reset)"
    r"|(exceeded|exhausted) your .{0,20}(quota|capacity)",
    re.IGNORECASE,
)

_EPOCH = re.compile(r"(?:limit reached\||resets?_?at\W{1,4})(\d{10})\b", re.IGNORECASE)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_DELAY = re.compile(
    rf"(?:again|retry|resets?) (?:in|after) ((?:{_AMOUNT}(?:,? and |,? )?)+)", re.IGNORECASE
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK_TIME = re.compile(
    rf"(?:again|resets?)(?: at| on)? (?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)[a-z]*"
    r",? (?:\d{4},? )?(?:at )?)?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m"
    r"(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def classify_failure(error: str, now: float, status: int | None = None) -> TurnEnd:
    """The end of a turn that failed with the words ``error`` and, if known, an HTTP status."""
    error = error.strip()[:MAX_ERROR_CHARACTERS]
    if _CONTEXT_FULL.search(error):
        return TurnEnd(Outcome.CONTEXT_FULL, error=error)
    if (status == 429 or _USAGE_LIMIT.search(error)) and not _OUT_OF_MONEY.search(error):
        return TurnEnd(Outcome.USAGE_LIMIT, error=error, retry_at=reset_time(error, now))
    return TurnEnd(Outcome.FAILED, error=error)


def reset_time(error: str, now: float) -> float | None:
    """When ``error`` says that the limit ends, in seconds since the epoch."""
    moment = None
    if match := _EPOCH.search(error):
        moment = float(match[1])
    elif match := _DELAY.search(error):
        amounts = re.findall(_AMOUNT, match[1].lower())
        moment = now + sum(float(number) * _UNITS[unit] for number, unit in amounts)
    elif match := _CLOCK_TIME.search(error):
        with suppress(ValueError, OSError, ZoneInfoNotFoundError):
            moment = _next_occurrence(match, now)
    return moment if moment is not None and now <= moment <= now + MAX_WAIT_SECONDS else None


def _next_occurrence(match: re.Match[str], now: float) -> float:
    # The program runs on this machine, so a time with no zone is a local one.
    today = datetime.fromtimestamp(now, ZoneInfo(match["zone"]) if match["zone"] else None)
    hour = int(match["hour"]) % 12 + (12 if match["half"].lower() == "p" else 0)
    # Seconds are not shown: the limit may last to the end of the minute.
    moment = today.replace(hour=hour, minute=int(match["minute"] or 0), second=59, microsecond=0)
    if match["month"]:
        month = _MONTHS.index(match["month"].lower()) + 1
        moment = moment.replace(today.year + (month < today.month), month, int(match["day"]))
    elif moment < today:
        moment += timedelta(days=1)
    return moment.timestamp()
