"""TOPIC, NAMES and LIST."""

from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.message import Message
from culture.protocol.splitting import cut
from culture.server.core.channel_replies import show_names, show_topic
from culture.server.core.events import TopicChanged
from culture.server.core.features import Feature, param, verb, whole_number
from culture.server.core.masks import matches
from culture.server.core.members import MAX_TEXT_BYTES, Channel
from culture.server.core.network import Network
from culture.server.core.replies import Refusal, Reply, require_operator
from culture.server.store.log import EventLog

_MAX_FILTERS = 20


class Channels(Feature):
    capabilities = MappingProxyType({"multi-prefix": "", "userhost-in-names": ""})
    isupport = MappingProxyType({"ELIST": "MNU"})

    def __init__(self, network: Network, log: EventLog) -> None:
        self._network = network
        self._log = log

    @verb("TOPIC <channel> [:<topic>]", "Show or set a channel's topic.", needs=1)
    def topic(self, message: Message, reply: Reply) -> None:
        member = reply.member
        channel = self._network.channel_seen_by(member, message.params[0])
        setting = len(message.params) > 1
        if member not in channel.members and (setting or channel.settings.private):
            raise Refusal(n.ERR_NOTONCHANNEL, channel.name)
        if setting:
            if "t" in channel.settings.modes or not channel.lets_speak(member):
                require_operator(channel, member)
            topic = cut(message.params[1], MAX_TEXT_BYTES)
            self._log.commit(member.event(TopicChanged, channel.name, topic=topic), reply)
        elif channel.settings.topic:
            show_topic(reply, channel)
        else:
            reply.numeric(n.RPL_NOTOPIC, channel.name)

    @verb("NAMES <channel>", "List who is in a channel.")
    def names(self, message: Message, reply: Reply) -> None:
        name = param(message, 0, "*").partition(",")[0]
        channel = self._network.channel_named(name)
        if channel is not None and channel.is_visible_to(reply.member):
            show_names(reply, channel)
        else:
            reply.numeric(n.RPL_ENDOFNAMES, name)

    @verb("LIST [<mask>|!<mask>|>n|<n][,...]", "List the channels.")
    def list_channels(self, message: Message, reply: Reply) -> None:
        filters = [each for each in param(message, 0).split(",") if each][:_MAX_FILTERS]
        for channel in self._network.channels.values():
            if channel.is_visible_to(reply.member) and _passes(channel, filters):
                hidden = channel.settings.private and reply.member not in channel.members
                topic = "" if hidden else channel.settings.topic
                reply.numeric(n.RPL_LIST, channel.name, str(len(channel.members)), text=topic)
        reply.numeric(n.RPL_LISTEND)


def _passes(channel: Channel, filters: list[str]) -> bool:
    """Any one of the masks, and all of the conditions."""
    masks = [each for each in filters if each[0] not in "!<>"]
    if masks and not any(matches(mask, channel.name) for mask in masks):
        return False
    return all(_meets(channel, each[0], each[1:]) for each in filters if each[0] in "!<>")


def _meets(channel: Channel, operator: str, operand: str) -> bool:
    if operator == "!":
        return not matches(operand, channel.name)
    number = whole_number(operand) or 0
    return len(channel.members) < number if operator == "<" else len(channel.members) > number
