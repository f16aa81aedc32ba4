"""Who a nick means, whether or not they are online."""

from typing import NamedTuple

from culture.protocol import numerics as n
from culture.protocol.names import fold
from culture.server.core.members import Channel, Member
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.core.replies import Refusal
from culture.server.store.accounts import Accounts
from culture.server.store.remote_accounts import RemoteAccounts


class Party(NamedTuple):
    nick: str
    identity: str
    member: Member | None


class Directory:
    """It finds the one member or account that a command names."""

    def __init__(
        self, network: Network, accounts: Accounts, remote: RemoteAccounts, naming: Naming
    ) -> None:
        self._network = network
        self._accounts = accounts
        self._remote = remote
        self._naming = naming

    def find(self, nick: str) -> Party | None:
        """The server's prefix may be left out."""
        member = self._network.member_named(nick)
        if member is not None and member.server != self._naming.server:
            return Party(member.nick, member.identity, member)
        if member is None and (remote := self._remote.find(nick)):
            member = self._network.members.get(remote[1])
            return Party(member.nick if member else remote[0], remote[1], member)
        if self._network.has_a_peers_prefix(nick):  # It is never short for one of ours.
            return None
        member = member or self._network.member_named(self._naming.full(nick))
        # Whoever had the nick first does not get the messages of an account made since.
        unclaimed = member is None or member.account != member.nick
        if unclaimed and (account := self._accounts.find(member.nick if member else nick)):
            member = self._network.members.get(account.identity)
            return Party(member.nick if member else account.name, account.identity, member)
        return Party(member.nick, member.identity, member) if member else None

    def full_name(self, name: str) -> str:
        """With this server's prefix, unless it is known as it is."""
        if self._network.has_a_peers_prefix(name):
            return name
        known = self.find(name)
        return name if known and fold(known.nick) == fold(name) else self._naming.full(name)

    def party(self, nick: str) -> Party:
        party = self.find(nick)
        if party is None:
            raise Refusal(n.ERR_NOSUCHNICK, nick)
        return party

    def by_identity(self, identity: str) -> Party:
        """The nick is ``*`` if the identity is neither online nor an account, here or on a peer."""
        if member := self._network.members.get(identity):
            return Party(member.nick, identity, member)
        account = self._accounts.with_identity(identity)
        name = account.name if account else self._remote.name_of(identity)
        return Party(name or "*", identity, None)

    def seated(self, nick: str, channel: Channel) -> Party:
        """Someone who is in ``channel``, or has a seat there while offline."""
        member = self._network.member_named(nick)
        party = Party(member.nick, member.identity, member) if member else self.party(nick)
        if party.member not in channel.members and party.identity not in channel.settings.regulars:
            raise Refusal(n.ERR_USERNOTINCHANNEL, party.nick, channel.name)
        return party

    def online(self, nick: str) -> Member | None:
        party = self.find(nick)
        return self._network.member_named(nick) or (party.member if party else None)

    def member(self, nick: str) -> Member:
        member = self.online(nick)
        if member is None:
            raise Refusal(n.ERR_NOSUCHNICK, nick)
        return member
