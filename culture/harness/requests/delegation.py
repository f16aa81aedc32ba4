"""Work that the model hands to another agent with ``@name``, and the answer that comes back."""

from hashlib import sha256

from culture.harness.requests.chains import Chain
from culture.harness.requests.request import Request
from culture.harness.sessions.prompts import delegate_answer
from culture.protocol.addressing import names_in
from culture.protocol.chat import Chat
from culture.protocol.extensions import ATTEMPT, REPLY
from culture.protocol.names import fold


def hands_over(request: Request, text: str) -> bool:
    """Whether ``text`` names someone besides the asker, to whom it is only an answer."""
    asker = fold(request.author)
    names = {fold(name.text) for name in names_in(text)}
    return bool(names - {asker, asker.partition("-")[2]})


def concluded_message(chat: Chat) -> str | None:
    """The msgid of the request that ``chat`` ends, with an answer or with its daemon's notice."""
    return chat.tags.get(REPLY) if chat.from_agent and ATTEMPT in chat.tags else None


def follow_up(original: Request, chat: Chat) -> Request:
    """The request that brings ``chat`` to the session, and the place, of ``original``."""
    # One for each agent and attempt, however many parts its answer has. It names no message,
    # since those who may read the answer may have no right to the place that it goes back to.
    identity = f"{chat.identity} {chat.tags[REPLY]} {chat.tags[ATTEMPT]}"
    chain = original.chain
    hops = max(chain.hops + 2, Chain.of(chat).hops)
    return Request(
        f"answer-{sha256(identity.encode()).hexdigest()[:24]}",
        original.kind,
        original.place,
        original.target,
        delegate_answer(chat),
        Chain(chain.root, hops, chain.account),
        author=original.author,
        account=original.account,
        identity=original.identity,
        from_person=original.from_person,
        thread=original.thread,
        trace=original.trace,
        continues=original.continues or original.msgid,
    )
