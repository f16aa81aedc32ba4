"""Delivering events to the sessions that should see them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from culture.server.core.events import (
    AwayChanged,
    Chat,
    Event,
    LoggedIn,
    ModesChanged,
    Quit,
    TextMessage,
)
from culture.server.core.members import Member, Session
from culture.server.core.rendering import encoded, takes_multiline
from culture.server.core.replies import Reply

# Gives a message as a client without multiline is to see it.
Shortening = Callable[[TextMessage], TextMessage]


def unshortened(event: TextMessage) -> TextMessage:
    return event


# An event, with the reply to the command that caused it.
Post = tuple[Event, Reply | None]


def runs(posts: Iterable[Post]) -> Iterator[list[Post]]:
    """
    Neighbouring posts that have one audience, and can be written together.

    Only neighbours are joined, so that every client sees events in the order of the log, and one
    msgid tells it where to resume.
    """
    for _, run in groupby(posts, _audience_key):
        yield list(run)


def _audience_key(post: Post) -> object:
    event, _ = post
    if isinstance(event, Chat) and event.recipient is None:
        return event.target, event.readers
    return object()


def deliver(run: Sequence[Post], audience: Iterable[Member], shortened: Shortening) -> None:
    """Encode ``run`` once for each set of capabilities, and write to each session once."""
    caused: dict[Session, list[int]] = {}
    for index, (_, cause) in enumerate(run):
        if cause is not None:
            caused.setdefault(cause.session, []).append(index)
    encodings = _Encodings(run, shortened)
    for member in audience:
        for session in member.sessions:
            if session in caused:
                _deliver_to_sender(session, run, encodings[session.caps][0], caused.pop(session))
            elif data := encodings[session.caps][1]:
                session.link.write(data)
    # Someone who acts on a channel from outside it sees their own part only.
    for session, indexes in caused.items():
        if isinstance(run[0][0], Chat | ModesChanged):
            lines = encodings[session.caps][0]
            own = [line if index in indexes else b"" for index, line in enumerate(lines)]
            _deliver_to_sender(session, run, own, indexes)


def show_to(event: Event, members: Iterable[Member], needing: str | None = None) -> None:
    """For those beyond an event's usual audience, if they have the capability ``needing``."""
    encodings = _Encodings([(event, None)], unshortened)
    for member in members:
        for session in member.sessions:
            if (needing is None or needing in session.caps) and encodings[session.caps][1]:
                session.link.write(encodings[session.caps][1])


class _Encodings(dict[frozenset[str], tuple[list[bytes], bytes]]):
    def __init__(self, run: Sequence[Post], shortened: Shortening) -> None:
        self._run = run
        self._shortened = shortened

    def __missing__(self, caps: frozenset[str]) -> tuple[list[bytes], bytes]:
        events = [event for event, _ in self._run]
        if not takes_multiline(caps):
            events = [self._shortened(e) if isinstance(e, TextMessage) else e for e in events]
        lines = [encoded(event, caps) for event in events]
        self[caps] = encoding = lines, b"".join(lines)
        return encoding


def _deliver_to_sender(
    session: Session, run: Sequence[Post], lines: list[bytes], own: list[int]
) -> None:
    lines = lines.copy()
    for index in own:
        event, cause = run[index]
        to_self = event.recipient == event.author and isinstance(event, Chat)
        received = lines[index] if to_self else b""
        if not _is_echoed(event, session):
            lines[index] = received
        elif cause is not None and cause.collecting:
            cause.show(event)
            lines[index] = received
        else:
            lines[index] += received
    if data := b"".join(lines):
        session.link.write(data)


def _is_echoed(event: Event, session: Session) -> bool:
    if isinstance(event, Chat):
        return "echo-message" in session.caps
    return not isinstance(event, LoggedIn | AwayChanged | Quit)  # These have replies of their own.
