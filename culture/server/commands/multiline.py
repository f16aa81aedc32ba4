"""draft/multiline: one message, in a batch of lines."""

from dataclasses import dataclass, field

from twisted.internet.interfaces import IDelayedCall, IReactorTime

from culture.config.server import Limits
from culture.protocol import numerics as n
from culture.protocol.extensions import CONCAT, MULTILINE, ONLY_TO
from culture.protocol.message import Message
from culture.protocol.names import fold
from culture.protocol.splitting import Piece, join_pieces
from culture.server.actions.speaking import Speech, fitted_to_lines
from culture.server.core.events import TEXT_MESSAGES
from culture.server.core.features import IN_BATCH, Feature, param, verb
from culture.server.core.members import Session
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store.log import EventLog, unavailable
from culture.sqlite import StorageFault


@dataclass
class _Draft:
    target: str
    tags: dict[str, str]
    reply: Reply
    deadline: IDelayedCall
    command: str = ""
    pieces: list[Piece] = field(default_factory=list)
    size: int = 0


def _invalid(why: str) -> Fail:
    return Fail("BATCH", "MULTILINE_INVALID", text=why)


class Multiline(Feature):
    """A batch that is refused stays open with no draft, so that its other lines cost no reply."""

    def __init__(self, clock: IReactorTime, speech: Speech, log: EventLog, limits: Limits) -> None:
        self._clock = clock
        self._speech = speech
        self._log = log
        self._limits = limits
        self._drafts: dict[Session, _Draft] = {}
        self.capabilities = {
            "batch": "",
            "labeled-response": "",
            MULTILINE: f"max-bytes={limits.message_bytes},max-lines={limits.message_lines}",
        }

    @verb("BATCH +<id> draft/multiline <target>", "Start or end a message of many lines.", needs=1)
    def batch(self, message: Message, reply: Reply) -> None:
        session = reply.session
        sign, reference = message.params[0][:1], message.params[0][1:]
        if sign == "-" and reference == session.open_batch:
            session.open_batch = None
            self._close(session)
            return
        self._refuse(session, _invalid("The batch was not closed"))
        if sign != "+" or not reference:
            raise _invalid("There is no such batch")
        session.open_batch = reference
        if param(message, 1) != MULTILINE or not param(message, 2):
            raise _invalid(f"The only batch that a client may send is {MULTILINE} <target>")
        late = Fail("BATCH", "TIMEOUT", reference, text="The batch was not closed in time")
        deadline = self._clock.callLater(self._limits.batch_seconds, self._refuse, session, late)
        tags = self._speech.passed_on(message.tags)
        self._drafts[session] = _Draft(message.params[2], tags, reply.postpone(), deadline)

    @verb(IN_BATCH, "", pipelined=True)
    def add(self, message: Message, reply: Reply) -> None:
        session = reply.session
        if message.tags["batch"] != session.open_batch:
            raise _invalid("There is no such batch")
        session.batched_lines += 1
        if draft := self._drafts.get(session):
            try:
                self._extend(draft, message)
            except Refusal as refusal:
                self._refuse(session, refusal)

    def garbled(self, session: Session) -> None:
        self._refuse(session, _invalid("A line was refused, so none of the message is sent"))

    def ended(self, session: Session, reason: str) -> None:
        self._take(session)

    def _extend(self, draft: _Draft, message: Message) -> None:
        if message.command not in TEXT_MESSAGES or draft.command not in ("", message.command):
            raise _invalid("The lines must be all PRIVMSG or all NOTICE")
        if fold(target := param(message, 0)) != fold(draft.target):
            text = "The line's target is not the batch's"
            raise Fail("BATCH", "MULTILINE_INVALID_TARGET", draft.target, target, text=text)
        if ONLY_TO in message.tags:
            raise _invalid(f"{ONLY_TO} belongs on the line that opens the batch")
        piece = Piece(param(message, 1), CONCAT in message.tags)
        if piece.continues and not piece.text:
            raise _invalid("A blank line cannot continue another")
        draft.command = message.command
        draft.size += len(piece.text.encode()) + bool(draft.pieces and not piece.continues)
        draft.pieces.append(piece)
        for code, used, limit in (
            ("MULTILINE_MAX_BYTES", draft.size, self._limits.message_bytes),
            ("MULTILINE_MAX_LINES", len(draft.pieces), self._limits.message_lines),
        ):
            if used > limit:
                raise Fail("BATCH", code, str(limit), text="The message is too long")

    def _close(self, session: Session) -> None:
        if (draft := self._take(session)) is None:
            return
        try:
            with draft.reply.refusals():
                self._send(draft)
        except StorageFault as fault:
            unavailable("BATCH", fault).send(draft.reply)
        self._log.flush()
        draft.reply.finish()

    def _send(self, draft: _Draft) -> None:
        if not draft.pieces:
            raise _invalid("The batch is empty")
        if not any(piece.text for piece in draft.pieces):
            raise Refusal(n.ERR_NOTEXTTOSEND)
        text = join_pieces(draft.pieces)
        event = self._speech.compose(
            draft.reply.member, TEXT_MESSAGES[draft.command], draft.target, text, draft.tags
        )
        event = fitted_to_lines(event, self._limits.line_bytes, draft.pieces)
        self._speech.send(event, draft.reply)

    def _refuse(self, session: Session, refusal: Refusal) -> None:
        if draft := self._take(session):
            refusal.send(draft.reply)
            draft.reply.finish()

    def _take(self, session: Session) -> _Draft | None:
        draft = self._drafts.pop(session, None)
        if draft is not None and draft.deadline.active():
            draft.deadline.cancel()
        return draft
