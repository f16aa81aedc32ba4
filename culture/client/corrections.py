"""Twisted's `IRCClient`, with the methods replaced that would damage text or act unasked."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import MappingProxyType

from twisted.logger import Logger
from twisted.words.protocols import irc

from culture.client.outgoing import checked_target
from culture.protocol.message import MalformedLine, Message, UnsendableMessage, nick_in
from culture.protocol.names import fold
from culture.protocol.splitting import as_text

NO_TAGS: Mapping[str, str] = MappingProxyType({})
MAX_MOTD_LINES = 1000
_CTCP = "\x01"
# The `irc_*` methods take this many parameters for granted, and raise an error if one is missing.
_FEWEST_PARAMS = {
    **dict.fromkeys(("JOIN", "PART", "NICK", "RPL_MOTDSTART", "RPL_MOTD"), 1),
    **dict.fromkeys(("PRIVMSG", "NOTICE", "MODE", "KICK", "TOPIC", "RPL_NOTOPIC"), 2),
    **dict.fromkeys(("RPL_YOURHOST", "RPL_CREATED", "RPL_BOUNCE"), 2),
    **dict.fromkeys(("RPL_LUSERCLIENT", "RPL_LUSEROP", "RPL_LUSERCHANNELS", "RPL_LUSERME"), 2),
    "RPL_TOPIC": 3,
    "RPL_MYINFO": 5,
}
_log = Logger()


class CorrectedClient(irc.IRCClient):
    """
    The base of `CultureClient`, which supplies the parser and `send`.

    Each method says what is wrong with the one that it replaces. All others are Twisted's own.
    """

    # The tags of the message that is being handled. At any other time there are none.
    tags = NO_TAGS

    def send(self, message: Message) -> None:
        """Send a line and expect nothing. Raises `UnsendableMessage`."""
        raise NotImplementedError

    def handle_message(self, message: Message) -> None:
        """Call the ``irc_*`` method for ``message``. An exception from it is logged."""
        command = irc.numeric_to_symbolic.get(message.command, message.command)
        if len(message.params) < _FEWEST_PARAMS.get(command, 0):
            _log.warn("The server sent {command} with too few parameters", command=command)
            return
        self.tags = message.tags
        self.handleCommand(command, message.source, list(message.params))
        self.tags = NO_TAGS

    # Sending

    def sendLine(self, line: str) -> None:
        # Twisted quotes a line break and byte 0x10 in a way that few other clients undo.
        try:
            message = Message.parse(line)
        except MalformedLine as error:
            raise UnsendableMessage(str(error)) from None
        self.send(message)

    def ctcpMakeQuery(self, user: str, messages: Iterable[tuple[str, object]]) -> None:
        self._send_ctcp("PRIVMSG", user, messages)

    def ctcpMakeReply(self, user: str, messages: Iterable[tuple[str, object]]) -> None:
        self._send_ctcp("NOTICE", user, messages)

    def _send_ctcp(self, command: str, target: str, messages: Iterable[tuple[str, object]]) -> None:
        # Twisted doubles each backslash, and then sends through `msg`, which is for text alone.
        for verb, data in messages:
            words = map(str, data) if isinstance(data, list | tuple) else [str(data)]
            text = as_text(" ".join([verb, *words]) if data else verb)
            self.send(Message(command, (checked_target(target), f"{_CTCP}{text}{_CTCP}")))

    # Receiving

    def irc_PRIVMSG(self, prefix: str, params: list[str]) -> None:
        # Twisted drops the backslashes of an action, so that C:\new becomes C:new.
        if params[-1].startswith(_CTCP):
            self.ctcpQuery(prefix, params[0], [_read_ctcp(params[-1])])
        else:
            super().irc_PRIVMSG(prefix, params)

    def irc_NOTICE(self, prefix: str, params: list[str]) -> None:
        # Twisted also raises for an empty notice, and for an answer to a ping that it did not send.
        if params[-1].startswith(_CTCP):
            with suppress(irc.IRCBadMessage):
                self.ctcpReply(prefix, params[0], [_read_ctcp(params[-1])])
        elif params[-1]:
            super().irc_NOTICE(prefix, params)

    def irc_PING(self, prefix: str, params: list[str]) -> None:
        # Twisted leaves out the colon, and so cuts a token that holds a space.
        self.send(Message("PONG", tuple(params)))

    def irc_QUIT(self, prefix: str, params: list[str]) -> None:
        # Twisted raises if there is no reason.
        super().irc_QUIT(prefix, params or [""])

    def irc_NICK(self, prefix: str, params: list[str]) -> None:
        # Twisted compares by case, and loses its nick if a subclass replaces `nickChanged`.
        if fold(nick_in(prefix)) == fold(self.nickname):
            self.nickname = params[0]
            self.nickChanged(params[0])
        else:
            super().irc_NICK(prefix, params)

    def irc_RPL_WELCOME(self, prefix: str, params: list[str]) -> None:
        # Twisted ignores the nick that the server gives, and starts a heartbeat that never gives
        # up. It also calls `signedOn` now, before the server has said what it supports.
        self.hostname = prefix

    def irc_RPL_MYINFO(self, prefix: str, params: list[str]) -> None:
        # Twisted looks for all four values in the first.
        self.myInfo(*params[1:5])

    def irc_RPL_MOTD(self, prefix: str, params: list[str]) -> None:
        # Twisted collects these lines without limit.
        if len(self.motd or ()) < MAX_MOTD_LINES:
            super().irc_RPL_MOTD(prefix, params)

    def _ignore(self, *arguments: object) -> None:
        """Do nothing. A subclass may define any of the methods below again."""

    # Twisted tries other nicks without end, and raises for a wrong password. For us, each of these
    # ends the signing on with its reason, or refuses one request.
    irc_ERR_NICKNAMEINUSE = irc_ERR_ERRONEUSNICKNAME = irc_ERR_PASSWDMISMATCH = _ignore

    # Twisted answers these unasked, so anyone could make an agent speak, or learn its local time.
    # It answers VERSION, USERINFO and FINGER only if a subclass has set the answer.
    ctcpQuery_PING = ctcpQuery_TIME = ctcpQuery_SOURCE = _ignore
    ctcpQuery_CLIENTINFO = ctcpQuery_ERRMSG = ctcpQuery_DCC = _ignore
    # Twisted logs these, so anyone could write in an agent's log.
    ctcpUnknownQuery = ctcpUnknownReply = quirkyMessage = _ignore

    def ctcpQuery_ACTION(self, user: str, channel: str, data: str | None) -> None:
        # Twisted passes None for an action with no text.
        self.action(user, channel, data or "")


def _read_ctcp(text: str) -> tuple[str, str | None]:
    """The verb, and what follows it."""
    verb, space, data = text.strip(_CTCP).partition(" ")
    return verb, data if space else None
