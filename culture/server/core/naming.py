"""Which nicks this server gives out."""

from dataclasses import dataclass

from culture.protocol import numerics as n
from culture.protocol.names import fold, full_nick, is_nick
from culture.server.core.replies import Refusal


@dataclass(frozen=True)
class Naming:
    server: str
    policy: str

    @property
    def prefixed(self) -> bool:
        return self.policy != "open"

    def full(self, name: str) -> str:
        return full_nick(self.server, name) if self.prefixed else name

    def short(self, name: str) -> str:
        """Without the prefix, unless that would leave someone else's name."""
        if not self.prefixed:
            return name
        rest = self.full(name)[len(self.server) + 1 :]
        return name if self.full(rest) == rest else rest

    def allows(self, name: str) -> bool:
        nick = self.full(name)
        reserved = f"{fold(nick)}-".startswith(fold(f"system-{self.server}-"))
        return is_nick(nick) and bool(self.short(name)) and not reserved

    def nick_for(self, wanted: str) -> str:
        """The nick of a client that asks for ``wanted``."""
        if not wanted:
            raise Refusal(n.ERR_NONICKNAMEGIVEN)
        if not self.allows(wanted):
            raise Refusal(n.ERR_ERRONEUSNICKNAME, wanted)
        if self.policy == "strict" and self.full(wanted) != wanted:
            raise Refusal(
                n.ERR_ERRONEUSNICKNAME, wanted, text=f"Nicks here start with {self.server}-"
            )
        return self.full(wanted)
