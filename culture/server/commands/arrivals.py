"""A session's place on the network: an account's several clients are one member."""

from types import MappingProxyType

from culture.server.actions.joining import Admission
from culture.server.core.events import Connected, LoggedIn, Quit, SeatChanged
from culture.server.core.features import CommandTable, Feature
from culture.server.core.identities import GUEST, OWN_GUEST, Account, new_identity
from culture.server.core.members import Member, Session
from culture.server.core.network import Network
from culture.server.core.replies import Reply
from culture.server.store.log import EventLog


class Arrivals(Feature):
    capabilities = MappingProxyType({"account-notify": ""})

    def __init__(
        self, network: Network, log: EventLog, table: CommandTable, admission: Admission
    ) -> None:
        self._network = network
        self._log = log
        self._table = table
        self._admission = admission

    async def admit(self, reply: Reply, nick: str, user: str, real_name: str) -> None:
        session, account = reply.session, reply.session.account
        member = self._returning(account) if account else None
        if member is None:
            self._evict(nick)
            guest = OWN_GUEST if session.own_user else GUEST
            identity = account.identity if account else new_identity(guest)
            source = f"{nick}!{user}@{session.host}"
            name, agent = (account.name, account.agent) if account else (None, False)
            self._log.announce(
                Connected(source, identity, {}, real_name=real_name, account=name, agent=agent)
            )
            member = self._network.members[identity]
        member.sessions.append(session)
        session.member = member
        for feature in self._table:
            feature.welcomed(reply)
        for channel in member.channels.values():
            self._admission.show(reply, channel)
        if account is not None:
            self._rejoin(reply, member)
        for feature in self._table:
            if not session.closed:
                await feature.catch_up(reply)

    def can_become(self, account: Account) -> bool:
        """A guest who is already on the network cannot be merged with another member."""
        return account.identity not in self._network.members

    def log_in(self, reply: Reply, account: Account) -> None:
        session, member = reply.session, reply.session.member
        if member is not None:
            event = LoggedIn(
                member.source,
                member.identity,
                {},
                account.name,
                identity=account.identity,
                account=account.name,
                agent=account.agent,
            )
            self._log.commit(event, reply)
        session.account = account
        if member is not None:
            self._keep_seats(member)
            self._rejoin(reply, member)

    def ended(self, session: Session, reason: str) -> None:
        if (member := session.member) is None:
            return
        self._log.flush()
        member.sessions.remove(session)
        if not member.sessions:
            self._log.announce(member.event(Quit, reason=reason))

    def _returning(self, account: Account) -> Member | None:
        """The account's member, if it is online and is to stay so."""
        if member := self._network.members.get(account.identity):
            for other in list(member.sessions):
                if account.agent:  # Two daemons would both answer every request.
                    other.link.close("Replaced by a new login")
                else:
                    other.link.probe()
        return self._network.members.get(account.identity)

    def _evict(self, nick: str) -> None:
        """Free an account's nick of one who had it before the account was made."""
        holder = self._network.member_named(nick)
        for session in list(holder.sessions) if holder else ():
            session.link.close("This nick now belongs to an account")

    def _keep_seats(self, member: Member) -> None:
        """What a guest joined becomes the account's."""
        for channel in list(member.channels.values()):
            status = channel.members[member].status
            if member.identity not in channel.settings.regulars:
                self._log.announce(member.event(SeatChanged, channel.name, status=status))

    def _rejoin(self, reply: Reply, member: Member) -> None:
        for channel in list(self._network.channels.values()):
            if member.identity in channel.settings.regulars:
                with reply.refusals():
                    self._admission.join(member, channel.name, cause=reply)
