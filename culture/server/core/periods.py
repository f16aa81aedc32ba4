"""
Periods of privacy. A period is one unbroken stretch of time in which a channel is private.

Its name is opaque to clients, and means something on this server only.
"""

from hashlib import sha256

from culture.protocol.extensions import PRIVATE
from culture.server.core.events import Event


def name_period(*facts: object) -> str:
    """The same facts give the same name. No identity starts with this prefix."""
    return "period-" + sha256(repr(facts).encode()).hexdigest()[:20]


def past_period(event: Event) -> str:
    """A period that is over, for a stored message that may have been said in private."""
    return name_period("past", event.place)


def period_at_origin(event: Event) -> str:
    """
    A period for what a linked server says was private there, or "" if it does not say so.

    The name is made here, so that the other server cannot choose one of ours.
    """
    if PRIVATE not in event.tags:
        return ""
    return name_period("linked", event.place, event.origin, event.tags[PRIVATE])
