"""A channel, as the numerics that describe it."""

from culture.protocol import numerics as n
from culture.server.core.members import Channel
from culture.server.core.replies import Reply


def show_topic(reply: Reply, channel: Channel) -> None:
    settings = channel.settings
    reply.numeric(n.RPL_TOPIC, channel.name, text=settings.topic)
    reply.numeric(n.RPL_TOPICWHOTIME, channel.name, settings.topic_by, str(int(settings.topic_at)))


def show_names(reply: Reply, channel: Channel) -> None:
    caps = reply.session.caps
    inside = reply.member in channel.members
    names = (
        seat.prefixes("multi-prefix" in caps)
        + (member.source if "userhost-in-names" in caps else member.nick)
        for member, seat in channel.members.items()
        if inside or "i" not in member.modes
    )
    symbol = "@" if "s" in channel.settings.modes else "="
    reply.listing(n.RPL_NAMREPLY, symbol, channel.name, items=names)
    reply.numeric(n.RPL_ENDOFNAMES, channel.name)
