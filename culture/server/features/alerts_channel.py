"""Who may come to run the channel of alerts."""

from dataclasses import replace

from culture.config.machine import MachineConfig
from culture.protocol.names import fold
from culture.server.core.events import Joined
from culture.server.core.features import Feature
from culture.server.core.members import Member
from culture.server.core.network import Network


class AlertsChannel(Feature):
    """
    Only an owner becomes its operator by joining.

    It mostly holds agents alone, and its operator could silence them and shut the owners out.
    """

    def __init__(self, machine: MachineConfig, network: Network) -> None:
        self._network = network
        self.reconfigure(machine)

    def reconfigure(self, machine: MachineConfig) -> None:
        self._network.alerts_channel = fold(machine.webhooks.irc_channel)

    def vet_join(self, member: Member, join: Joined) -> Joined:
        if fold(join.target) != self._network.alerts_channel:
            return join
        channel = self._network.channel_named(join.target)
        if channel is not None and member.identity in channel.settings.regulars:
            return join
        is_vacant = channel is None or not channel.has_operator
        return replace(join, status="o" if is_vacant and member.is_owner else "")
