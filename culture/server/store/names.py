"""Who a name in a message can mean, on this server or on a linked one."""

from typing import NamedTuple

from culture.protocol.addressing import Name
from culture.protocol.names import MAX_NICK_LENGTH, fold, full_nick
from culture.server.core.members import Member
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.bots import BotRecords
from culture.server.store.database import Database
from culture.server.store.work.agents import Roster


class NameHolder(NamedTuple):
    """A person, a bot or an agent that has a name, online or not."""

    nick: str
    identity: str
    server: str
    agent: bool


class Names:
    """Unlike `Directory`, it finds all who have a short name, since each such agent answers."""

    def __init__(
        self,
        database: Database,
        network: Network,
        naming: Naming,
        accounts: Accounts,
        roster: Roster,
    ) -> None:
        self._database = database
        self._network = network
        self._naming = naming
        self._accounts = accounts
        self._roster = roster
        self._bots = BotRecords(database)

    def meant_by(self, name: Name) -> list[NameHolder]:
        """Those of this server come first."""
        if len(name.text) > MAX_NICK_LENGTH:
            return []
        server, text = self._naming.server, fold(name.text)
        local, linked = {text}, {text}
        if name.may_be_short:
            local.add(fold(full_nick(server, text)))
            linked.update(f"{peer}-{text}" for peer in self._network.peers)
        online = filter(None, map(self._network.member_named, local | linked))
        found = [*self._local(local), *self._linked(linked), *map(_holder, online)]
        holders = {holder.identity: holder for holder in found}.values()
        return sorted(holders, key=lambda holder: (holder.server != server, holder.nick))

    def with_identity(self, identity: str) -> NameHolder | None:
        """A member, or an agent that is offline."""
        if member := self._network.members.get(identity):
            return _holder(member)
        agent = self._roster.find(identity)
        return NameHolder(agent.nick, identity, agent.server, True) if agent else None

    def has_a_servers_prefix(self, nick: str) -> bool:
        return full_nick(self._naming.server, nick) == nick or self._network.has_a_peers_prefix(
            nick
        )

    def has_connected(self, holder: NameHolder) -> bool:
        """A seat shows it for an agent that was last here before the roster was kept."""
        agent, channels = self._roster.find(holder.identity), self._network.channels.values()
        seen = agent is not None and agent.last_seen is not None
        return seen or any(holder.identity in each.settings.regulars for each in channels)

    def _local(self, spellings: set[str]) -> list[NameHolder]:
        server, found = self._naming.server, []
        for spelling in spellings:
            if account := self._accounts.find(spelling):
                found.append(NameHolder(account.name, account.identity, server, account.agent))
            elif self._bots.get(self._naming.short(spelling)).holds_nick:
                found.append(NameHolder(self._naming.full(spelling), "", server, False))
        return [holder for holder in found if fold(holder.nick) in spellings]

    def _linked(self, spellings: set[str]) -> list[NameHolder]:
        if not self._network.peers:
            return []
        named = f"name IN ({', '.join(f'?{n}' for n in range(1, len(spellings) + 1))})"
        rows = self._database.query(
            f"SELECT name, identity, server, 0 FROM remote_accounts WHERE {named} UNION ALL "
            f"SELECT name, identity, server, 1 FROM agents WHERE server IS NOT NULL AND {named}",
            *spellings,
        )
        return [NameHolder(name, who, server, bool(agent)) for name, who, server, agent in rows]


def _holder(member: Member) -> NameHolder:
    return NameHolder(member.nick, member.identity, member.server, member.agent)
