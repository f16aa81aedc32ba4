"""Text that a program sends after it has ended its turn, which ACP forbids but programs do."""

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime

from culture.backends.acp.transcript import Transcript
from culture.backends.common.jsonrpc import Json
from culture.backends.common.milestone import Milestone

QUIET_SECONDS = 0.7


class LateTextCollector:
    """
    Adds the text that follows a prompt's end to a transcript, and tells when it has stopped.

    A chunk does not say which prompt it answers. Only a pause tells the end of one answer from the
    start of the next. Text before the first prompt, such as a loaded session's replay, is dropped.
    """

    def __init__(self, clock: IReactorTime) -> None:
        self._clock = clock
        self._transcript: Transcript | None = None
        self._timer: IDelayedCall | None = None
        self._quiet = Milestone(clock)
        self._quiet.reach()
        self._is_closed = False

    def collect(self, transcript: Transcript) -> None:
        """A prompt has just ended."""
        self.redirect(transcript)
        self._restart_timer()

    def redirect(self, transcript: Transcript) -> None:
        """Add any more text to another transcript."""
        self._transcript = transcript

    def update(self, update: Json) -> None:
        if self._transcript is not None and update.get("sessionUpdate") == "agent_message_chunk":
            self._transcript.update(update)
            self._restart_timer()

    def quiet(self, timeout: float | None = None) -> Deferred[bool]:
        """Fires once no text has come for `QUIET_SECONDS`, and all that came is reported."""
        return self._quiet.wait(timeout)

    def close(self) -> None:
        """Report what has come, and wait for no more."""
        self._is_closed = True
        if self._timer is not None:
            self._timer.cancel()
            self._finish()

    def _restart_timer(self) -> None:
        if self._timer is not None:
            self._timer.reset(QUIET_SECONDS)
        elif not self._is_closed:
            self._quiet = Milestone(self._clock)
            self._timer = self._clock.callLater(QUIET_SECONDS, self._finish)

    def _finish(self) -> None:
        self._timer = None
        try:
            if self._transcript is not None:
                self._transcript.end_message()
        finally:
            self._quiet.reach()
