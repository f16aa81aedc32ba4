"""Questions that the model has asked, and which later line answers each."""

from dataclasses import dataclass, field

from twisted.internet.defer import Deferred

from culture.harness.core.requests import OPEN
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.names import fold


@dataclass(eq=False)
class Question:
    target: str
    named: set[str]  # The folded nicks that it mentions.
    asker: str | None  # Whose request the model is working on.
    msgid: str | None = None  # Known once it is stored; nothing said earlier can answer it.
    answer: Deferred[Chat] = field(default_factory=Deferred)

    def answered_by(self, chat: Chat, place: str, addressed: bool) -> bool:
        if self.msgid is None or fold(place) != fold(self.target):
            return False
        replies = self.msgid in (chat.tags.get(REPLY), chat.tags.get("+draft/reply"))
        if chat.notice:
            # An agent's daemon, saying that the request has ended with no answer.
            return replies and chat.tags.get(STATE) not in (None, *OPEN)
        if replies or not chat.from_person:
            return replies
        sender = fold(chat.sender)
        if self.named:
            return sender in self.named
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
