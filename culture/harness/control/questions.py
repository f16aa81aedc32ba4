"""Questions that the model has asked, and which later line answers each."""

from dataclasses import dataclass, field

from twisted.internet.defer import Deferred

from culture.harness.control.choices import is_only_numbers
from culture.harness.requests.request import Request
from culture.protocol.chat import Chat
from culture.protocol.extensions import QUESTION, REPLY, STATE
from culture.protocol.names import fold
from culture.protocol.work import OPEN_STATES


@dataclass(eq=False)
class Question:
    """One call of ``irc_ask`` that waits."""

    targets: set[str]  # Where it was asked, in each folded spelling.
    token: str  # The period of privacy, or the identity, from which the answer may come.
    named: set[str]  # The folded nicks that it mentions.
    request: Request | None  # What the model is working on; None in a poll, too.
    msgid: str | None = None  # Known once it is stored; nothing said earlier can answer it.
    answer: Deferred[Chat] = field(default_factory=Deferred)

    def answered_by(self, chat: Chat, addressed: bool, owner: bool, to_another: bool) -> bool:
        # An agent's question in return is a request: its asker waits, and has answered nothing.
        if self.msgid is None or not self._is_in_its_place(chat) or QUESTION in chat.tags:
            return False
        replies = self.msgid in (chat.tags.get(REPLY), chat.tags.get("+draft/reply"))
        if chat.notice:
            # An agent's daemon, saying that the request has ended with no answer.
            return replies and chat.tags.get(STATE) not in (None, *OPEN_STATES)
        if not chat.from_person:
            return replies
        if chat.direct:
            return True
        if to_another and not (addressed or replies):
            return False
        if self.named:
            return fold(chat.sender) in self.named or (replies and owner)
        if self.request and self.request.is_by(chat.identity):
            return True
        # The model may act on the answer with the rights of the request's author.
        return (replies or addressed) and (owner or self.request is None)

    @property
    def asked_of(self) -> str:
        """Whose answer it waits for."""
        return ", ".join(sorted(self.named)) or (self.request.author if self.request else "others")

    def seems_answered_by(self, chat: Chat) -> bool:
        """Whether ``chat`` picks a choice, whoever said it."""
        is_heard = self.msgid is not None and self._is_in_its_place(chat)
        return is_heard and chat.from_person and is_only_numbers(chat.text)

    def _is_in_its_place(self, chat: Chat) -> bool:
        if not chat.direct:
            return fold(chat.target) in self.targets and chat.period in ("", self.token)
        if self.token:
            return chat.identity == self.token
        return not self.targets.isdisjoint(map(fold, (chat.sender, chat.account or "")))


class Questions:
    """The questions that wait for an answer."""

    def __init__(self) -> None:
        self.open: list[Question] = []

    def offer(self, chat: Chat, addressed: bool, owner: bool, to_another: bool) -> bool:
        """Whether ``chat`` was taken as an answer."""
        for question in self.open:
            if question.answered_by(chat, addressed, owner, to_another):
                question.answer.callback(chat)
                return True
        return False

    def meant_by(self, chat: Chat) -> Question | None:
        """The question that ``chat`` tries to answer, though it was not taken as an answer."""
        return next((each for each in self.open if each.seems_answered_by(chat)), None)
