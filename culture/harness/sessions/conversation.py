"""What a session keeps between the runs of its program."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from twisted.logger import Logger

from culture.contracts.events import SessionStarted
from culture.contracts.settings import RunnerSettings
from culture.harness.store.sessions import SessionTable
from culture.harness.store.write_queue import WriteQueue


class Conversation:
    """The id under which one program resumes one session, and the model that it runs on."""

    _log = Logger()

    def __init__(
        self,
        stored: SessionTable,
        writes: WriteQueue,
        folder: str,
        backend: str,
        settings: RunnerSettings,
    ) -> None:
        self.started = SessionStarted("")  # What the program last said of itself.
        self._stored = stored
        self._writes = writes
        self._folder = folder
        self._key = folder, f"{backend} in {settings.directory}"
        self._settings = settings

    @property
    def model(self) -> str | None:
        return self.started.model or self._stored.model(*self._key) or self._settings.model

    @property
    def has_had_a_turn(self) -> bool:
        return self._stored.has_had_a_turn(*self._key)

    @property
    def notes_given(self) -> int:
        """How many of its task's notes it has had. A new conversation has had none."""
        return self._stored.notes_given(*self._key)

    def set_notes_given(self, count: int) -> None:
        self._writes.add(partial(self._stored.set_notes_given, *self._key, count))

    def runner_settings(self) -> RunnerSettings:
        settings = replace(self._settings, resume=self._stored.conversation(*self._key))
        if model := self._stored.model(*self._key):
            return replace(settings, model=model, model_is_default=False)
        return settings

    def note_use(self) -> None:
        self._writes.add(partial(self._stored.note_use, self._folder))

    def note_id(self, event: SessionStarted, *, at_start: bool, in_turn: bool) -> None:
        """A new id at the start means that the old conversation is gone; later, a clearing."""
        self._log.info("Session {id}, resumed: {was}", id=event.session_id, was=event.resumed)
        self.started = event
        is_new = not event.resumed and event.session_id != self._stored.conversation(*self._key)
        if at_start and is_new:
            self._writes.add(partial(self._stored.note_loss, *self._key))
        note = partial(self._stored.note_conversation, *self._key)
        self._writes.add(partial(note, event.session_id, event.resumed or in_turn))

    def take_loss(self) -> bool:
        """Whether it was lost, and the place has not been told."""
        return self._stored.take_loss(self._folder)

    def forget(self) -> None:
        self._stored.forget_conversations(self._folder)

    async def change_model(
        self, model: str | None, try_out: Callable[[], Awaitable[str | None]]
    ) -> str | None:
        """Only the program knows what it offers, so it is started. Returns why that failed."""
        earlier, started = self._stored.model(*self._key), self.started
        self._stored.choose_model(*self._key, model)
        if error := await try_out():
            self._stored.choose_model(*self._key, earlier)
            self.started = started
        return error
