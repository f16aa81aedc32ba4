"""The text of a ``!task``, from a client that sends a paste one line at a time."""

from collections.abc import Callable
from dataclasses import dataclass

from twisted.internet.interfaces import IDelayedCall, IReactorTime

from culture.harness.events import ConnectionChanged, Events
from culture.harness.store.unadded_tasks import UnaddedTaskTable
from culture.protocol.addressing import PASTE_GAP_SECONDS, Command
from culture.protocol.chat import Chat
from culture.protocol.names import fold
from culture.protocol.tasks import MAX_TEXT_CHARACTERS


@dataclass
class _Paste:
    first: Chat
    text: str
    until: float  # By the server's stamps, since lines that were missed come all at once.
    call: IDelayedCall


class TaskPastes:
    """Holds a ``!task`` back until its lines stop, so that none becomes a request of its own."""

    def __init__(
        self,
        clock: IReactorTime,
        unadded: UnaddedTaskTable,
        events: Events,
        obey: Callable[[Command, Chat], None],
    ) -> None:
        self._clock = clock
        self._unadded = unadded
        self._left_over = unadded.all()  # From a daemon that was killed.
        events.subscribe(ConnectionChanged, self._obey_left_over)
        self._obey = obey
        self._open: dict[str, _Paste] = {}  # By the sender's identity.
        self._is_closed = False

    def obey(self, command: Command, chat: Chat, *, by_owner: bool, is_whole: bool) -> None:
        """Pass on any command, in the order in which its sender gave them."""
        self._end(chat.identity)
        adds_a_task = by_owner and command.word == "task"
        if adds_a_task:
            self._unadded.put(chat, command.argument)
        if not adds_a_task or is_whole or self._is_closed:
            self._obey(command, chat)
            return
        call = self._clock.callLater(PASTE_GAP_SECONDS, self._end, chat.identity)
        until = chat.time + PASTE_GAP_SECONDS
        self._open[chat.identity] = _Paste(chat, command.argument, until, call)

    def takes(self, chat: Chat, is_addressed: bool) -> bool:
        """Add a line to the paste that it belongs to, if there is one."""
        paste = self._open.get(chat.identity)
        if paste is None or fold(paste.first.target) != fold(chat.target):
            return False
        if chat.time > paste.until or (is_addressed and paste.text.count("```") % 2 == 0):
            self._end(chat.identity)
            return False
        # A text that is past the limit is refused, so the rest need not be kept.
        if len(paste.text) <= MAX_TEXT_CHARACTERS:
            paste.text += f"\n{chat.text}"
            self._unadded.put(paste.first, paste.text)
        paste.until = chat.time + PASTE_GAP_SECONDS
        paste.call.reset(PASTE_GAP_SECONDS)
        return True

    def close(self) -> None:
        """Pass on what is held back, and hold back no more."""
        self._is_closed = True
        for identity in list(self._open):
            self._end(identity)

    def _obey_left_over(self, event: ConnectionChanged) -> None:
        """The server adds a task once for each message, however often it is asked."""
        while event.online and self._left_over:
            chat, text = self._left_over.pop(0)
            self._obey(Command("task", text), chat)

    def _end(self, identity: str) -> None:
        if paste := self._open.pop(identity, None):
            if paste.call.active():
                paste.call.cancel()
            self._obey(Command("task", paste.text), paste.first)
