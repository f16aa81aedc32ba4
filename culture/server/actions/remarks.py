"""The server's remark on a message, for its author alone."""

from dataclasses import replace

from culture.protocol.extensions import REPLY
from culture.server.core.events import Event
from culture.server.core.members import Member
from culture.server.core.replies import Reply


def remark(source: str, author: Member, message: Event, text: str) -> None:
    """
    Send a NOTICE that is not stored.

    One about a channel's message names the channel, so that a client shows it there.
    """
    for session in author.sessions:
        reply = Reply(source, session)
        target = message.target if message.in_channel else session.nick
        notice = reply.timed(reply.compose("NOTICE", target, text=text), message.time)
        if "message-tags" in session.caps:
            notice = replace(notice, tags={**notice.tags, REPLY: message.msgid})
        reply.send([notice])
