"""An event as it crosses a link."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from culture.protocol.extensions import FILES, JOB, RESTRICTED
from culture.protocol.files import MAX_PER_MESSAGE, FileInfo, files_in
from culture.protocol.names import fold
from culture.protocol.tags import format_tags, parse_tags
from culture.protocol.tasks import tasks_channel
from culture.server.core.events import (
    Chat,
    Connected,
    Event,
    Invited,
    LoggedIn,
    Login,
    MessageRedacted,
    NickChanged,
    TextMessage,
)
from culture.server.federation.wire import checks as c
from culture.server.federation.wire import shapes
from culture.server.federation.wire.names import (
    home_of,
    localised,
    qualified,
    speaks_for,
    translated,
)
from culture.server.federation.wire.shapes import SHAPES
from culture.server.store import codec
from culture.server.store.rows import milliseconds

MAX_KIN = 16
# What IRCv3 allows, less room for the tags that are added as it is sent to a client.
_MAX_TAG_BYTES = 7680
_ADDED_HERE = ("batch", "label", "msgid", "time", RESTRICTED, JOB, FILES)
# Files have a field of their own, so that a peer which cannot fetch them ignores them.
_NOT_SENT = (JOB, FILES)
_CHAT = codec.kinds_of(Chat)
_AS_BEFORE = "inside_as_before"
_INSIDE = c.listed(shapes.identity, 2**20)


def _file(value: Any) -> FileInfo:
    if (info := FileInfo.from_json(value)) is None:
        raise c.Malformed("expected a file")
    return info


_ENVELOPE = c.fields(
    {
        "kind": c.line(16, SHAPES.__contains__, "a kind of event that crosses links"),
        "source": shapes.source,
        "author": shapes.identity,
    },
    recipient=shapes.identity,
    msgid=shapes.msgid,
    time=shapes.milliseconds,
    sequence=c.whole(),
    position=c.whole(),
    tags=c.mapped(c.line(_MAX_TAG_BYTES), lambda value: value, _MAX_TAG_BYTES),
    files=c.listed(_file, MAX_PER_MESSAGE),
    terms=c.fields(
        kin=c.listed(c.matching("[0-9a-f]{1,32}", "an id"), MAX_KIN),
        guarded=c.flag,
        stamp=c.row(c.whole(), shapes.server),
        inside=_INSIDE,
    ),
)


@dataclass(frozen=True)
class Terms:
    """How things stood in an event's channel, as its origin saw them."""

    kin: list[str] = field(default_factory=list)
    guarded: bool = False  # It is private, and not to be merged with another of its name.
    stamp: list[Any] | None = None  # The version and origin of a change to its settings.
    # Who was in it, at a change that keeps people out. For a private message, who was in it from
    # other servers.
    inside: list[str] | None = None


@dataclass(frozen=True)
class Parcel:
    """A peer's event, checked and decoded, with what came beside it."""

    event: Event
    terms: Terms
    position: int  # In its origin's log.
    files: list[FileInfo] = field(default_factory=list)  # As the sender says.


def channel_of(event: Event) -> str | None:
    if isinstance(event, Invited):
        return event.channel
    return event.target if event.in_channel else None


def pack(event: Event, terms: Terms, server: str) -> dict[str, Any]:
    """``server`` is the one that sends it. What is empty is left out."""
    event = translated(event, partial(qualified, server=server))
    if terms.inside is not None and not isinstance(event, Chat):  # Chat lists none of our own.
        terms = replace(terms, inside=[qualified(each, server) for each in terms.inside])
    kind, text, data = codec.encode(event)
    packed = {
        "kind": kind,
        "source": event.source,
        "author": event.author,
        "target": event.target or None,
        "recipient": event.recipient,
        "text": text,
        "tags": {name: value for name, value in event.tags.items() if name not in _NOT_SENT}
        or None,
        "files": [asdict(each) for each in files_in(event.tags)] or None,
        "data": data or None,
        "msgid": event.msgid or None,
        "time": milliseconds(event.time) or None,
        "sequence": event.sequence or None,
        "position": event.position or None,
        "terms": _present(vars(terms)) if terms.kin else None,
    }
    return _present(packed)


def unpack(packed: Any, sender: str, server: str, is_partner: bool = False) -> Parcel:
    """
    Raises `Malformed` unless it is well formed, and speaks for ``sender`` alone.

    In its own tasks channel, a partner also speaks as itself, and says any owner's answer.
    """
    envelope = _ENVELOPE(packed)
    body = SHAPES[envelope["kind"]]
    event = codec.decode(
        envelope["kind"],
        body.text(packed.get("text")),
        body.data(packed.get("data", {})),
        source=envelope["source"] if "!" in envelope["source"] else sender,
        author=envelope["author"],
        tags=_tags(envelope.get("tags", {})),
        target=body.target(packed.get("target", "")) or "",
        recipient=envelope.get("recipient"),
        origin=sender,
        sequence=envelope.get("sequence", 0),
        time=envelope.get("time", 0) / 1000,
        msgid=envelope.get("msgid", ""),
    )
    in_own_tasks = isinstance(event, TextMessage) and fold(event.target) == tasks_channel(sender)
    if not (is_partner and in_own_tasks):
        _check_speaker(event, sender)
    own_msgid = not event.msgid or event.msgid.endswith(f".{fold(sender)}")
    c.require(own_msgid, f"{event.msgid} is another origin's msgid")
    _check_addressee(event, server)
    terms = Terms(**envelope.get("terms", {}))
    if terms.inside is not None:
        terms = replace(terms, inside=[localised(each, server) for each in terms.inside])
    event = translated(event, partial(localised, server=server))
    return Parcel(event, terms, envelope.get("position", 0), envelope.get("files", []))


def abridged(parcels: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The packed events of one batch. A message leaves out a list that it would repeat."""
    last = None
    for packed in parcels:
        terms = packed.get("terms", {})
        if packed["kind"] in _CHAT and "inside" in terms:
            if terms["inside"] == last:
                del terms["inside"]
                packed[_AS_BEFORE] = True
            else:
                last = terms["inside"]
        yield packed


class Unpacker:
    """Unpacks the events of one batch in order, and puts back what `abridged` left out."""

    def __init__(self, sender: str, server: str, is_partner: bool = False) -> None:
        self._names = sender, server
        self._is_partner = is_partner
        self._last: list[str] = []

    def unpack(self, packed: Any) -> Parcel:
        """Raises `Malformed`."""
        last, terms = self._last, packed.get("terms") if isinstance(packed, dict) else None
        if isinstance(terms, dict) and "inside" in terms and packed.get("kind") in _CHAT:
            self._last = []  # Or a malformed list would leave the one before it in force.
            self._last = [localised(each, self._names[1]) for each in _INSIDE(terms["inside"])]
        parcel = unpack(packed, *self._names, self._is_partner)
        if packed.get(_AS_BEFORE):
            return replace(parcel, terms=replace(parcel.terms, inside=last))
        return parcel


def are_sendable(tags: Mapping[str, str]) -> bool:
    block = format_tags(tags)
    return c.is_text(block, _MAX_TAG_BYTES) and parse_tags(block) == tags


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _tags(tags: dict[str, Any]) -> dict[str, str]:
    c.require(all(isinstance(value, str) for value in tags.values()), "a tag is not text")
    c.require(are_sendable(tags), "the tags are malformed, or too long")
    return {name: value for name, value in tags.items() if name not in _ADDED_HERE}


def _check_speaker(event: Event, sender: str) -> None:
    nicks = [event.tags.get("account"), event.account if isinstance(event, Login) else None]
    identities = [event.author]
    if event.source != sender:
        nicks.append(event.nick)
    if isinstance(event, NickChanged | LoggedIn):
        nicks.append(event.target)
    if isinstance(event, LoggedIn):
        identities.append(event.identity)
    for nick in (each for each in nicks if each is not None):
        c.require(speaks_for(sender, shapes.nick(nick)), f"{nick} is not its nick")
    for identity in identities:
        c.require(home_of(identity) == fold(sender), f"{identity} is not its member")
    c.require(not isinstance(event, Connected) or event.source != sender, "a member needs a nick")


def _check_addressee(event: Event, server: str) -> None:
    direct = isinstance(event, Chat | MessageRedacted) and not event.in_channel
    c.require(direct == (event.recipient is not None), "only a direct message has a recipient")
    if event.recipient is not None:
        ours = home_of(event.recipient) == fold(server) and speaks_for(server, event.target)
        c.require(ours, "a direct message is for another server")
