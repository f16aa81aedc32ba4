"""All the sessions of an agent, and how many of them keep a program running."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from twisted.application.service import Service
from twisted.internet.defer import Deferred, gatherResults

from culture.harness.control.authority import Authority, Caller
from culture.harness.places import OPEN, SHARED, Place, PlaceKind
from culture.harness.requests.request import Request
from culture.harness.sessions.session import Session, SessionParts
from culture.harness.sessions.settings import TaskSetting
from culture.harness.sessions.turn import Turn
from culture.net.alerts import RaiseAlert
from culture.protocol.times import format_time

MAX_SESSIONS = 1000
# Past this many, a resting session is kept on disk only. It loses just its supervisor's window.
MAX_LOADED = 20


class SessionPool(Service):
    """Finds the session for a place, and rests or forgets those that are not used."""

    def __init__(
        self,
        parts: SessionParts,
        authority: Authority,
        state_directory: Path,
        raise_alert: RaiseAlert,
    ) -> None:
        self.received = parts.files.received
        self._parts = parts
        self._stored = parts.store.sessions
        self._authority = authority
        self._state_directory = state_directory
        self._raise_alert = raise_alert
        self._loaded: dict[Place, Session] = {}  # The one unused for longest comes first.

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._loaded.values()))

    def startService(self) -> None:
        super().startService()
        # Started unasked, so that a backend that cannot run is reported before anyone needs it.
        self.open(OPEN).program.start()

    def stopService(self) -> Deferred[list[None]]:
        super().stopService()
        return gatherResults([Deferred.fromCoroutine(session.stop()) for session in self])

    @property
    def turns(self) -> list[Turn]:
        return [session.turn for session in self if session.turn]

    @property
    def chat_turns(self) -> list[Turn]:
        """Those that are no job's. There is at most one."""
        return [turn for turn in self.turns if not turn.request.job]

    def turn_for(self, request: Request) -> Turn | None:
        return next((turn for turn in self.turns if turn.request.number == request.number), None)

    def serving(self, place: Place) -> Place:
        """The place whose session serves ``place``."""
        return SHARED if self._parts.config.sessions == "shared" else place

    def loaded(self, place: Place) -> Session | None:
        return self._loaded.get(self.serving(place))

    def with_token(self, token: object) -> Session | None:
        return next((session for session in self if session.token == token), None)

    def for_request(self, request: Request) -> Session:
        # The session from before there were places has heard everyone, so only an owner gets it.
        by_owner = request.from_person and self._authority.owns(request.account)
        session = self.open(request.place, by_owner and request.place.kind is PlaceKind.DM)
        if session.folder or by_owner or session.place == SHARED:
            return session
        # Its heir is an owner no longer, so it waits for the next.
        session.program.stop()
        del self._loaded[session.place]
        self._stored.disown(session.folder)
        return self.open(request.place)

    def open(self, place: Place, may_inherit: bool = False) -> Session:
        """The session for ``place``, which now counts as the most lately used."""
        place = self.serving(place)
        session = self._loaded.pop(place, None)
        if session is None:
            folder = self._stored.open(place, may_inherit or place == SHARED)
            path = self._state_directory / "sessions" / folder if folder else self._state_directory
            session = Session(self._parts, place, folder, path, self._keeps_failing)
        self._loaded[place] = session
        return session

    def open_for_task(self, place: Place, setting: TaskSetting) -> Session:
        """A session of its own, whatever ``sessions`` says. It is to be given to `unload`."""
        folder = self._stored.open(place, may_inherit=False)
        path = self._state_directory / "sessions" / folder
        session = Session(self._parts, place, folder, path, self._keeps_failing, setting)
        self._loaded[place] = session
        return session

    async def unload(self, session: Session, forget: bool) -> None:
        """End the program of a task's session, and the commands that it has left running."""
        await session.stop()
        del self._loaded[session.place]
        if forget:
            self._parts.writes.add(partial(self._forget, session.folder))

    def listing(self, caller: Caller) -> dict[str, object]:
        """The sessions that ``caller`` may know of and, for an owner, how many others there are."""
        stored = [each for each in self._stored.all() if self.serving(each.place) == each.place]
        known = [
            each
            for each in stored
            if caller.place is None or each.place == SHARED or caller.may_read(each.place)
        ]
        return {
            "sessions": [
                {
                    "place": str(each.place),
                    "kind": each.place.kind,
                    "state": self._state_of(each.place),
                    "used_at": format_time(each.used_at),
                }
                for each in known
            ],
            "other_sessions": len(stored) - len(known) if caller.oversees else 0,
        }

    def trim(self) -> None:
        """Rest the programs, and unload the sessions, that are past their limits."""
        idle = [session for session in self if session.program.runner and not session.is_busy]
        for session in idle[: -self._parts.config.max_programs]:
            session.program.rest()
        for session in list(self)[:-MAX_LOADED]:
            if session.is_at_rest and not session.program.fault:
                del self._loaded[session.place]

    def forget_unused(self, cutoff: float) -> None:
        loaded = {session.folder: session for session in self}
        for folder in self._stored.expired(cutoff, MAX_SESSIONS):
            if session := loaded.get(folder):
                if not session.is_at_rest:
                    continue
                del self._loaded[session.place]
            self._forget(folder)
        self.received.prune(cutoff)

    def _forget(self, folder: str) -> None:
        inherited = self._parts.settings.runner.state_directory
        path = self._state_directory / "sessions" / folder if folder else inherited
        shutil.rmtree(path, ignore_errors=True)
        self.received.forget(folder)
        self._stored.remove(folder)

    def _keeps_failing(self, failing: Session) -> None:
        # One cause, such as a lost login, trips the breaker of each session in turn.
        others = (each.program for each in self if each is not failing)
        known = any(program.breaker.tripped and program.is_starting for program in others)
        if not known and (fault := failing.program.fault):
            problem = fault.describe(readable=fault.place.is_open)
            self._raise_alert("agent_error", f"The backend keeps failing. {problem}.")

    def _state_of(self, place: Place) -> str:
        session = self._loaded.get(place)
        if session and session.attachment.is_active:
            return "attached"
        if session and session.is_busy:
            return "working"
        if session and (session.program.fault or session.turn_fault):
            return "broken"
        return "idle" if session and session.program.runner else "resting"
