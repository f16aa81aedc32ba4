"""PRIVMSG, NOTICE and TAGMSG."""

from types import MappingProxyType

from culture.protocol import numerics as n
from culture.protocol.extensions import KEY, ONLY_TO
from culture.protocol.message import Message
from culture.server.actions.speaking import Speech, text_room
from culture.server.core.events import TEXT_MESSAGES
from culture.server.core.features import Feature, param, verb
from culture.server.core.replies import Refusal, Reply
from culture.server.store.log import EventLog

MAX_TARGETS = 4


class Messages(Feature):
    capabilities = MappingProxyType(
        dict.fromkeys(("account-tag", "echo-message", "message-tags", "server-time"), "")
    )

    def __init__(self, speech: Speech, log: EventLog, line_bytes: int) -> None:
        self._speech = speech
        self._log = log
        self._line_bytes = line_bytes

    @verb("NOTICE <target> :<text>", "Send a message that wakes no agent.", pipelined=True)
    @verb("PRIVMSG <target> :<text>", "Send a message to a channel or a nick.", pipelined=True)
    @verb("TAGMSG <target>", "Send tags with no text, such as a reaction.", pipelined=True)
    def say(self, message: Message, reply: Reply) -> None:
        if not param(message, 0):
            raise Refusal(n.ERR_NORECIPIENT)
        text = None if message.command == "TAGMSG" else param(message, 1)
        if text == "":
            raise Refusal(n.ERR_NOTEXTTOSEND)
        tags = self._speech.passed_on(message.tags)
        targets = message.params[0].split(",")
        if len(targets) > (1 if KEY in tags or ONLY_TO in tags else MAX_TARGETS):
            raise Refusal(n.ERR_TOOMANYTARGETS, message.params[0])
        for target in targets:
            try:
                self._send(message.command, target, text, tags, reply)
            except Refusal as refusal:
                # A notice gets no answer unless it has a label, or would be lost for its length.
                too_long = refusal.numeric is n.ERR_INPUTTOOLONG
                if message.command != "NOTICE" or reply.collecting or too_long:
                    self._log.flush()
                    refusal.send(reply)

    def _send(
        self, command: str, target: str, text: str | None, tags: dict[str, str], reply: Reply
    ) -> None:
        if text is None:
            self._speech.send(self._speech.compose_tagmsg(reply.member, target, tags), reply)
            return
        message = self._speech.compose(reply.member, TEXT_MESSAGES[command], target, text, tags)
        if len(text.encode()) > text_room(message, self._line_bytes):
            raise Refusal(n.ERR_INPUTTOOLONG)
        self._speech.send(message, reply)
