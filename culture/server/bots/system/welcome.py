"""The system bot that greets a person once in each channel."""

from contextlib import suppress

from culture.config.machine import MachineConfig
from culture.protocol.names import fold
from culture.server.bots.running.members import connect, identity_of, line_breaks
from culture.server.core.channels import is_system_channel
from culture.server.core.events import Event, Joined, Notice, Quit
from culture.server.core.features import Feature
from culture.server.core.identities import is_stranger, stranger_tag
from culture.server.core.members import Channel, Member
from culture.server.core.network import Network
from culture.server.store.bots import HandledKeys
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.sqlite import StorageFault

MAX_NAMED = 20


class WelcomeBot(Feature):
    """It takes no seat, which would keep every channel open, and its notices wake no agent."""

    def __init__(
        self, enabled: bool, server: str, network: Network, database: Database, log: EventLog
    ) -> None:
        self._enabled = enabled
        self._member: Member | None = None
        self._server = server
        self._network = network
        self._log = log
        self._nick = f"system-{server}-welcome"
        self._greeted = HandledKeys(database, identity_of(self._nick, server))

    def start(self) -> None:
        self._log.listen(Joined, self._greet)
        if self._enabled:
            self._arrive()

    def reconfigure(self, machine: MachineConfig) -> None:
        if not machine.runs_system_bot("welcome"):
            self._leave("Turned off")
        elif self._member is None:
            self._arrive()

    def stop(self) -> None:
        self._leave("The server is stopping")

    def _arrive(self) -> None:
        self._member = connect(
            self._network, self._log, self._server, self._nick, "Greets newcomers", account=False
        )

    def _leave(self, reason: str) -> None:
        member, self._member = self._member, None
        if member is not None:
            self._log.announce(member.event(Quit, reason=reason))

    def _greet(self, join: Event) -> None:
        if self._member is None:
            return
        if join.origin != self._server or "bot" in join.tags or is_system_channel(join.target):
            return
        channel = self._network.channel_named(join.target)
        # A guest has a new identity at every connection.
        who = join.author if "account" in join.tags else fold(join.nick)
        key = f"{who} {fold(join.target)}"
        with suppress(StorageFault):
            if channel is not None and key not in self._greeted:
                self._greeted.add(key)
                text = f"Welcome to {channel.name}, {join.nick}. {_introduction(channel)}"
                tags = stranger_tag(is_stranger(join.author))
                notice = self._member.event(
                    Notice, channel.name, text=text, joins=line_breaks(text)
                )
                self._log.post(notice.with_tags(tags))


def _introduction(channel: Channel) -> str:
    agents = sorted(member.nick for member in channel.members if member.agent)
    if not agents:
        return "No agent is here now."
    more = f" and {len(agents) - MAX_NAMED} more" if len(agents) > MAX_NAMED else ""
    named = ", ".join(agents[:MAX_NAMED])
    return f"Agents here: {named}{more}. To ask one, put @ before its name."
