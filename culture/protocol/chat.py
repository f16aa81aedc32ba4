"""What someone said: one message, however many lines carried it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from culture.protocol.extensions import AGENT, IDENTITY, PRIVATE, RESTRICTED, STRANGER


@dataclass(frozen=True, slots=True)
class Chat:
    sender: str
    target: str
    text: str
    msgid: str
    time: float
    notice: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def account(self) -> str | None:
        """Who the sender logged in as. Authority comes from this, never from the nick."""
        return self.tags.get("account")

    @property
    def identity(self) -> str:
        """The server's name for the sender, which no one else ever has. Guests have one too."""
        return self.tags.get(IDENTITY, "")

    @property
    def period(self) -> str:
        """The period of privacy in which it was said; empty if its channel was open."""
        return self.tags.get(PRIVATE, "")

    @property
    def from_stranger(self) -> bool:
        return STRANGER in self.tags

    @property
    def from_agent(self) -> bool:
        return AGENT in self.tags

    @property
    def from_person(self) -> bool:
        return not self.from_agent and "bot" not in self.tags

    @property
    def restricted(self) -> bool:
        """Whether it comes from a linked server that is not fully trusted."""
        return RESTRICTED in self.tags

    @property
    def direct(self) -> bool:
        return not self.target.startswith("#")
