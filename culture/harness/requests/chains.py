"""Which request a message descends from, so that limits and authority can follow it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from culture.protocol.chat import Chat
from culture.protocol.extensions import CHAIN

_TAG = re.compile(r"(?P<hops>[0-9]{1,9}),(?P<account>[^,]{0,100}),(?P<root>.{1,200})")


@dataclass(frozen=True)
class Chain:
    """The request that began an exchange, and how many agents have passed it on."""

    root: str  # The msgid that began it.
    hops: int = 0  # How many agents have passed it on.
    account: str | None = None  # The person who began it.

    @classmethod
    def of(cls, chat: Chat) -> "Chain":
        if not chat.from_agent:
            return cls(chat.msgid, 0, chat.account if chat.from_person else None)
        chain = cls.from_tag(chat.tags.get(CHAIN, "")) or cls(chat.msgid, 1)
        # A restricted server could name any owner as the one who began it.
        return replace(chain, account=None) if chat.restricted else chain

    @classmethod
    def from_tag(cls, tag: str) -> "Chain | None":
        match = _TAG.fullmatch(tag)
        return cls(match["root"], int(match["hops"]), match["account"] or None) if match else None

    @classmethod
    def of_poll(cls, lines: Sequence[Chat]) -> "Chain":
        """A person's line begins a chain; agents' lines go on with their longest. Nobody asked."""
        chains = [cls.of(line) for line in lines]
        begun = [chain for chain in chains if not chain.hops]
        chain = begun[-1] if begun else max(chains, key=lambda chain: chain.hops)
        return replace(chain, account=None)

    def passed_on(self) -> str:
        """The tag for a message sent in this chain's name."""
        return f"{self.hops + 1},{self.account or ''},{self.root}"
