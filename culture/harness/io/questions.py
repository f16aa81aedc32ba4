"""Questions that the model has asked, and which later line answers each."""

from dataclasses import dataclass, field

from twisted.internet.defer import Deferred

from culture.harness.core.requests import OPEN, Request
from culture.protocol.chat import Chat
from culture.protocol.extensions import REPLY, STATE
from culture.protocol.names import fold


@dataclass(eq=False)
class Question:
    places: set[str]  # Where it was asked, in each folded spelling.
    named: set[str]  # The folded nicks that it mentions.
    request: Request | None  # What the model is working on; None in a poll, too.
    msgid: str | None = None  # Known once it is stored; nothing said earlier can answer it.
    answer: Deferred[Chat] = field(default_factory=Deferred)

    def answered_by(self, chat: Chat, addressed: bool, owner: bool) -> bool:
        here = (chat.sender, chat.account or "") if chat.direct else (chat.target,)
        if self.msgid is None or self.places.isdisjoint(map(fold, here)):
            return False
        replies = self.msgid in (chat.tags.get(REPLY), chat.tags.get("+draft/reply"))
        if chat.notice:
            # An agent's daemon, saying that the request has ended with no answer.
            return replies and chat.tags.get(STATE) not in (None, *OPEN)
        if not chat.from_person:
            return replies
        if chat.direct:
            return True
        if self.named:
            return fold(chat.sender) in self.named or (replies and owner)
        if self.request and self.request.is_by(chat.sender, chat.account):
            return True
        # The model may act on the answer with the rights of the request's author.
        return (replies or addressed) and (owner or self.request is None)


class Questions:
    def __init__(self) -> None:
        self.open: list[Question] = []

    def offer(self, chat: Chat, addressed: bool, owner: bool) -> bool:
        """Whether ``chat`` was taken as an answer."""
        for question in self.open:
            if question.answered_by(chat, addressed, owner):
                question.answer.callback(chat)
                return True
        return False
