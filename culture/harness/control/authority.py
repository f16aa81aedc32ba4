"""Who may ask, who may command, and what needs an owner's approval."""

from dataclasses import dataclass, field

from culture.config.agent import AgentConfig
from culture.config.server import ServerConfig
from culture.harness.places import OPEN, Place, PlaceKind
from culture.harness.requests.chains import Chain
from culture.harness.requests.request import Request
from culture.protocol.chat import Chat
from culture.protocol.names import fold, spellings


@dataclass(frozen=True)
class Authority:
    """The rules of ``allow_from``, ``owners`` and ``permissions``."""

    server: ServerConfig
    agent: AgentConfig
    # The folded accounts that the server calls owners. The inbox keeps this up to date.
    server_owners: set[str] = field(default_factory=set)

    def may_ask(self, chat: Chat) -> bool:
        allowed = self.agent.allow_from
        if chat.restricted:
            return self._names(allowed or (), chat.account)
        if allowed is None:
            return not chat.from_stranger
        return "*" in allowed or self._names(allowed, chat.account) or self.is_owner(chat)

    def is_owner(self, chat: Chat) -> bool:
        heard = not chat.restricted or self.may_ask(chat)
        return chat.from_person and heard and self.owns(chat.account)

    def is_on_own_server(self, chat: Chat) -> bool:
        """Only a linked server's identities name it, and only an ``own`` link brings owners."""
        return "@" not in chat.identity or fold(chat.account or "") in self.server_owners

    def owns(self, account: str | None) -> bool:
        if self.agent.owners is not None:
            return self._names(self.agent.owners, account)
        return account is not None and fold(account) in self.server_owners

    @property
    def owners(self) -> tuple[str, ...]:
        """Every folded account that `owns` is true of."""
        if self.agent.owners is None:
            return tuple(sorted(self.server_owners))
        names = (spellings(self.server.name, name) for name in self.agent.owners)
        return tuple(sorted(set().union(*names)))

    def ruling(self, chain: Chain | None) -> bool | None:
        """Whether an action in this chain is allowed; None when an owner must be asked."""
        if self.agent.permissions in ("allow", "deny"):
            return self.agent.permissions == "allow"
        if self.agent.permissions == "auto" and chain and self.owns(chain.account):
            return True
        return None

    @property
    def warning(self) -> str | None:
        """Why approvals may find nobody to give them."""
        if self.agent.owners is None:
            if not self.server_owners:
                return "it has no owner; `culture user add --owner NAME` makes one"
        elif self.server_owners and not any(map(self.owns, self.server_owners)):
            return "its `owners` leaves out every owner of the server"
        return None

    def _names(self, names: tuple[str, ...], account: str | None) -> bool:
        return account is not None and any(
            fold(account) in spellings(self.server.name, name) for name in names
        )


@dataclass(frozen=True)
class Caller:
    """Who gives the daemon a command, and where the reply will be read."""

    name: str
    owner: bool
    identity: str = ""
    place: Place | None = None  # None for the machine's own terminal.
    target: str = ""  # The channel, if it is one.
    is_guest: bool = False
    is_model: bool = False  # The command comes from a session's shell, on the asker's behalf.
    is_on_own_server: bool = True  # On this server, or an owner by a link with `own` trust.

    @property
    def is_in_private(self) -> bool:
        return (self.place is None or self.place.kind is PlaceKind.DM) and not self.is_model

    @property
    def oversees(self) -> bool:
        """Whether the reply is for an owner's eyes alone."""
        return self.owner and self.is_in_private

    def may_read(self, place: Place) -> bool:
        """Whether all who will read the reply may read what was said in ``place``."""
        if self.place is None:
            return place.kind is not PlaceKind.DM
        return self.place.may_hear(place)

    def is_at(self, request: Request) -> bool:
        """Whether the notices about ``request`` appear where the caller is."""
        if self.place is None or self.place.kind is PlaceKind.DM:
            return self.place == request.place
        return request.is_in(self.target) and self.may_read(request.place)


TERMINAL = Caller("the command line", owner=True)
# Anyone at all, such as a program that names a session which this agent does not have.
OUTSIDER = Caller("another session", owner=False, place=OPEN, is_model=True)
