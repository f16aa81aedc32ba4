"""How a post ended. No outcome holds the URL, which is often a secret."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Delivered:
    pass


@dataclass(frozen=True)
class RetryLater:
    reason: str
    after: float = 0.0  # The seconds that the receiver asked for.


@dataclass(frozen=True)
class Rejected:
    reason: str


Outcome = Delivered | RetryLater | Rejected
