"""Who gives the daemon a command, and so what they may do and see."""

from dataclasses import dataclass

from culture.harness.core.requests import Kind, Request
from culture.protocol.names import fold


@dataclass(frozen=True)
class Caller:
    name: str
    account: str | None
    owner: bool
    place: str | None  # Where the reply will be read; None for the machine's own terminal.

    def wrote(self, request: Request) -> bool:
        return request.is_by(self.name, self.account)

    def is_at(self, request: Request) -> bool:
        """Whether all who will read the reply could read the request where it was made."""
        if self.place is None:
            return request.kind is not Kind.DM
        if request.kind is Kind.DM:
            return self.in_private and self.wrote(request)
        return fold(self.place) == fold(request.target)

    @property
    def in_private(self) -> bool:
        return self.place is None or not self.place.startswith("#")


TERMINAL = Caller("the command line", None, owner=True, place=None)
