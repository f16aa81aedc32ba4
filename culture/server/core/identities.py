"""Identities, to which rights and history belong, and the accounts that have them."""

import secrets
from dataclasses import dataclass, field

from culture.protocol.extensions import STRANGER

ACCOUNT = "account-"
GUEST = "guest-"
# A guest whom its server knew to be its own OS user. Every other guest is a stranger.
OWN_GUEST = f"{GUEST}own-"
BOT = "bot-"
SYSTEM = "system"  # The author of what the server itself says.


def new_identity(prefix: str) -> str:
    """What history and rights are tied to. Unlike a name, it never passes to someone else."""
    return prefix + secrets.token_hex(8)


def is_local_account(identity: str) -> bool:
    return identity.startswith(ACCOUNT) and "@" not in identity


def is_stranger(identity: str) -> bool:
    """It goes by the identity, so it also holds for the guests of a server that does not check."""
    return identity.startswith(GUEST) and not identity.startswith(OWN_GUEST)


def stranger_tag(stranger: bool) -> dict[str, str]:
    return {STRANGER: ""} if stranger else {}


@dataclass(frozen=True, slots=True)
class Account:
    name: str  # As the account tag shows it.
    identity: str
    agent: bool = False
    salt: bytes = field(default=b"", compare=False, repr=False)  # Each password gets a new one.
    owner: bool = field(default=False, compare=False)  # Whether it may command the agents.
