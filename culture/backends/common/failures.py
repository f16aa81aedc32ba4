"""Telling from a provider's error whether to wait, to compact, to call a person or to give up."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from culture.contracts.events import Outcome, TurnEnd

MAX_ERROR_CHARACTERS = 4000
# No limit lasts longer than a month; a later time was misread.
MAX_WAIT_SECONDS = 32 * 86400

CREDIT_CURE = "add credit to the provider's account, or change its plan"
LOGIN_CURE = "log the agent's program in again, or give it a key that the provider accepts"

_STATUS = re.compile(
    r"(?:^|\b(?:API Error|status(?: code)?|HTTP):? )([45]\d\d)(?![\w.])", re.IGNORECASE
)
_CONTEXT_FULL = re.compile(
    r"(prompt|input) is too long|context[ _](length|window)[ _]exceeded|maximum context length"
    r"|exceeds? (the )?(model('s)? )?context (window|limit|length|size)|context ?overflow"
    r"|ran out of room in the model's context|token count .{0,30}exceeds the (maximum|limit)"
    r"|(request|payload)( entity)?[ _]too[ _]large",
    re.IGNORECASE,
)
# These come with status 429 too, but no wait cures them.
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|credits?|balance|funds)|credit balance is too low|out of credits"
    r"|check your plan and billing|extra usage is required|payment required|billing_error"
    r"|usage_not_included|to use codex with your chatgpt plan",
    re.IGNORECASE,
)
_NO_LOGIN = re.compile(
    r"(invalid|incorrect|missing) (x-)?api[ _-]?key|api key (is )?(not valid|expired|invalid)"
    r"|authentication[ _](error|failed|required)|not (logged|signed) in|please run /login"
    r"|(log|sign) in again|(oauth|access|refresh|security) token .{0,40}(expired|revoked|invalid)",
    re.IGNORECASE,
)
# Status 403 is also given for what one request says, and the next request may well be taken.
_REFUSED_CONTENT = re.compile(r"moderation|flagged|content[ _](policy|filter)", re.IGNORECASE)
_UNAVAILABLE = re.compile(
    r"overloaded|at capacity|high (demand|load)|internal server error|bad gateway"
    r"|(service|temporarily) unavailable|gateway time-?out|(request|connection) timed out"
    r"|connection (error|failed|refused|reset)|network (error|is unreachable)|fetch failed"
    r"|(unable to|cannot) connect to (the )?api|error sending request|stream disconnected"
    r"|socket hang up|\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN|NETUNREACH)\b",
    re.IGNORECASE,
)
_USAGE_LIMIT = re.compile(
    r"(usage|rate)[ _-]?limit|too many requests|resource[ _]exhausted|hit your (\w+ )?limit"
    r"|(hour|daily|weekly|monthly|session) limit|quota[ _](exceeded|exhausted|will reset)"
    r"|(exceeded|exhausted) your .{0,20}(quota|capacity)",
    re.IGNORECASE,
)

_EPOCH = re.compile(r"(?:limit reached\||resets?_?at\W{1,4})(\d{10})\b", re.IGNORECASE)
_UTC_TIME = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", re.IGNORECASE)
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
    if status is None and (match := _STATUS.search(error)):
        status = int(match[1])
    if status == 413 or _CONTEXT_FULL.search(error):
        return TurnEnd(Outcome.CONTEXT_FULL, error=error)
    is_limit = status == 429 or _USAGE_LIMIT.search(error)
    retry_at = reset_time(error, now) if is_limit else None
    # Google words a limit of one minute as OpenAI words an empty account, but says when it ends.
    if retry_at is None and (status == 402 or _NO_CREDIT.search(error)):
        return TurnEnd(Outcome.NEEDS_PERSON, error=error, cure=CREDIT_CURE)
    if is_limit:
        return TurnEnd(Outcome.USAGE_LIMIT, error=error, retry_at=retry_at)
    if status == 403 and _REFUSED_CONTENT.search(error):
        return TurnEnd(Outcome.FAILED, error=error)
    if status in (401, 403) or _NO_LOGIN.search(error):
        return TurnEnd(Outcome.NEEDS_PERSON, error=error, cure=LOGIN_CURE)
    if status == 408 or status in range(500, 600) or _UNAVAILABLE.search(error):
        return TurnEnd(Outcome.UNAVAILABLE, error=error)
    return TurnEnd(Outcome.FAILED, error=error)


def reset_time(error: str, now: float) -> float | None:
    """When ``error`` says that the limit ends, in seconds since the epoch."""
    moment = None
    if match := _EPOCH.search(error):
        moment = float(match[1])
    elif match := _UTC_TIME.search(error):
        with suppress(ValueError):
            moment = (
                datetime.fromisoformat(f"{match[1]}T{match[2]}").replace(tzinfo=UTC).timestamp()
            )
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
