"""Questions that the model has asked, and which later line answers each."""

import re
from dataclasses import dataclass, field

from twisted.internet.defer import Deferred

from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY
from culture.protocol.names import fold


@dataclass(eq=False)
class Question:
    target: str
    text: str
    asker: str | None  # Whose request the model is working on.
    msgid: str | None = None  # Known once it is stored; nothing said earlier can answer it.
    answer: Deferred[Chat] = field(default_factory=Deferred)

    def answered_by(self, chat: Chat, place: str, addressed: bool) -> bool:
        if self.msgid is None or fold(place) != fold(self.target):
            return False
        if self.msgid in (chat.tags.get(REPLY), chat.tags.get("+draft/reply")):
            return True
        if chat.from_agent:
            return False
        named = [fold(name) for name in re.findall(r"@([\w-]+)", self.text)]
        sender = fold(chat.sender)
        if named:
            return sender in named or sender.partition("-")[2] in named or chat.direct
        return addressed or sender == fold(self.asker or "")


class Questions:
    def __init__(self) -> None:
        self.open: list[Question] = []

    def offer(self, chat: Chat, place: str, addressed: bool) -> bool:
        """Whether ``chat`` was taken as an answer."""
        for question in self.open:
            if question.answered_by(chat, place, addressed):
                question.answer.callback(chat)
                return True
        return False
