"""What a member has not read in a conversation, and in each of its threads."""

from collections.abc import Iterable
from typing import NamedTuple

from culture.protocol.addressing import may_name_someone, names_in, spoken
from culture.protocol.extensions import ASIDE, KEY, REPLY
from culture.protocol.names import fold
from culture.protocol.threads import THREAD, unmarked
from culture.server.core.events import Notice, TextMessage
from culture.server.store.history import Reader
from culture.server.store.rows import milliseconds
from culture.server.store.scopes import Scope

MAX_COUNTED = 1000


class Person(NamedTuple):
    identity: str
    names: frozenset[str]
    """Folded: the nick, and the nick without the server's name."""

    def is_named_in(self, event: TextMessage) -> bool:
        text = unmarked(event.text)
        return may_name_someone(text) and any(
            fold(name.text) in self.names for name in names_in(text)
        )


def after_mark(
    reader: Reader, scopes: Iterable[Scope], person: Person, mark: float
) -> list[TextMessage]:
    """
    What others said after ``mark``, which is the time of the last message that was read.

    What follows that message is new, whatever time it has: a clock may have been set back.
    """
    newer: list[TextMessage] = []
    for event in reader.newest(scopes, MAX_COUNTED):
        if milliseconds(event.time) == milliseconds(mark):
            break
        if _shows_reading(event, person):
            if event.time < mark:
                newer = [each for each in newer if each.time > mark]
            break
        newer.append(event)
    else:
        newer = [event for event in newer if event.time > mark]
    asides = {each.msgid for each in newer if ASIDE in each.tags and each.author == person.identity}
    return [
        event
        for event in newer
        if event.author != person.identity
        and (event.in_channel or not _is_hidden_in_private(event, asides))
    ]


def outside_threads(events: Iterable[TextMessage]) -> list[TextMessage]:
    return [event for event in events if not (event.in_channel and THREAD in event.tags)]


def _shows_reading(event: TextMessage, person: Person) -> bool:
    """Few IRC clients set a mark, but one who spoke from such a client had read that far."""
    return event.author == person.identity and event.tags.keys().isdisjoint((KEY, ASIDE))


def _is_hidden_in_private(event: TextMessage, asides: set[str]) -> bool:
    answers_aside = isinstance(event, Notice) and event.tags.get(REPLY) in asides
    return answers_aside or spoken(event.text) is None
