"""Saying the server's own alerts in a channel."""

from culture.server.bots.running.members import identity_of, line_breaks
from culture.server.core.events import Notice
from culture.server.core.identities import SYSTEM
from culture.server.core.members import Member
from culture.server.core.network import Network
from culture.server.store.log import EventLog


class AlertVoice:
    """It takes no seat, and its notices wake no agent."""

    def __init__(self, server: str, network: Network, log: EventLog) -> None:
        self._server = server
        self._network = network
        self._log = log
        self.nick = f"system-{server}-alerts"

    def announce(self, name: str, text: str) -> None:
        server, channel = self._server, self._network.channel_named(name)
        # A bot's words cross links, and the server's do not. A channel that nobody has made yet
        # is shared with no peer, and its history keeps the alert for whoever comes.
        identity = identity_of(self.nick, server) if channel else SYSTEM
        voice = Member(identity, self.nick, "bot", server, "", server, modes="B")
        target = channel.name if channel else name
        self._log.announce(voice.event(Notice, target, text=text, joins=line_breaks(text)))
