"""The kinds of event that cross a link, and all that each may hold."""

from dataclasses import dataclass
from typing import Any

from culture.protocol.message import is_word
from culture.protocol.names import MAX_CHANNEL_BYTES, MAX_NICK_LENGTH, is_channel, is_nick
from culture.protocol.rooms import MAX_ICON_BYTES, MAX_TAGS_BYTES, MAX_VALUE_BYTES
from culture.protocol.splitting import cut
from culture.server.core.channels import FLAG_MODES, LIST_MODES, PREFIXES
from culture.server.core.events import Chat, Joined, MessageRedacted, Parted, SeatChanged
from culture.server.core.features import whole_number
from culture.server.core.members import MAX_TEXT_BYTES
from culture.server.core.rooms import DEFAULTS, State, checked
from culture.server.federation.wire import checks as c
from culture.server.federation.wire.checks import Check
from culture.server.store.codec import KINDS

MAX_MESSAGE_BYTES = 2**24
# All that crosses in a tasks channel. Each server keeps its own copy, and seats its own members.
IN_TASKS_CHANNEL = (Chat, MessageRedacted, Joined, Parted, SeatChanged)

server = c.matching(r"[A-Za-z][A-Za-z0-9_-]{0,23}", "a server's name")
identity = c.matching(r"[!-?A-~]{1,100}@[a-z][a-z0-9_-]{0,23}", "an identity")
nick = c.line(MAX_NICK_LENGTH, is_nick, "a nick")
source = c.matching(r"[!-9;-?A-~]{1,63}(![!-?A-~]{1,16}@[!-?A-~]{1,63})?", "nick!user@host")
msgid = c.matching(r"[A-Za-z0-9_.-]{1,64}", "a msgid")
milliseconds = c.whole(2**43)
seconds = c.satisfying(lambda value: type(value) in (int, float) and 0 <= value < 2**43, "a time")

_channel = c.line(MAX_CHANNEL_BYTES, is_channel, "a channel")
_place = c.line(MAX_CHANNEL_BYTES, lambda name: is_channel(name) or is_nick(name), "a target")
_anywhere = c.line(MAX_CHANNEL_BYTES, lambda name: not name or is_channel(name), "a channel")
# An account that is offline may be known only by its identity.
_leaver = c.line(MAX_NICK_LENGTH, lambda name: name == "*" or is_nick(name), "a nick")
_word = c.line(100, is_word, "a word")
_short = c.line(MAX_TEXT_BYTES)
_reason = c.optional(lambda value: cut(c.line(4096)(value), MAX_TEXT_BYTES))
_status = c.matching("o?v?", "a status")
_hops = c.whole(1000)
_tags = c.listed(c.line(MAX_TAGS_BYTES, is_word, "a tag"), MAX_TAGS_BYTES)
_login = {"account": nick, "agent": c.flag}


def _mode_change(value: Any) -> list[Any]:
    adding, mode, argument, who = change = c.row(c.flag, _word, _short, _short)(value)
    c.require(mode in (*LIST_MODES, *FLAG_MODES, *PREFIXES, *"kl"), "expected a channel mode")
    if mode in (*LIST_MODES, *PREFIXES, "k") or (mode == "l" and adding):
        _word(argument)
    else:
        c.nothing(argument)
    c.require(mode != "l" or not adding or whole_number(argument), "expected a limit")
    (identity if mode in PREFIXES else c.nothing)(who)
    return list(change)


def _mode_changes(value: Any) -> list[Any]:
    changes: list[Any] = c.listed(_mode_change, 20)(value)
    c.require(sum(bool(change[2]) for change in changes) <= 3, "more than fit in a line")
    return changes


def _room_setting(key: str) -> Check:
    def is_kept_so(value: Any) -> bool:
        try:
            return c.is_text(value, 2**16) and checked(key, value) == value
        except ValueError:
            return False

    if key == "instructions":
        return c.satisfying(is_kept_so, "instructions")
    return c.line(max(MAX_VALUE_BYTES, MAX_TAGS_BYTES), is_kept_so, f"a room's {key}")


_ROOM_CHANGES = {key: _room_setting(key) for key in DEFAULTS} | {
    "owner": nick,
    "owner_identity": identity,
    "owner_is_agent": _short,
}
_ROOM = _ROOM_CHANGES | {
    "name": _channel,
    "state": c.satisfying(lambda value: value in list(State), "a room's state"),
    "room_id": _word,
    "creator": nick,
}
_ROOM_EVENT = {"version": c.whole(), "previous_tags": c.line(MAX_TAGS_BYTES)}
# Who wrote a value, then its version, time, origin and sequence.
_ROOM_STAMP = c.row(c.line(1024), c.whole(), milliseconds, server, c.whole())


@dataclass(frozen=True)
class Shape:
    target: Check
    text: Check
    data: Check
    # It says who is here now, so it is of no use in a backlog.
    fleeting: bool = False
    # It is neither sent to a restricted server nor taken from one.
    full_trust: bool = False


def _speech(text: Check) -> Shape:
    return Shape(_place, text, c.fields(joins=c.listed(c.whole(), 2**20), hops=_hops))


def _of_member(
    data: Check, target: Check = c.nothing, text: Check = c.nothing, full_trust: bool = False
) -> Shape:
    return Shape(target, text, data, fleeting=True, full_trust=full_trust)


def _of_room(needed: dict[str, Check], **allowed: Check) -> Shape:
    return Shape(_channel, c.nothing, c.fields(needed, **allowed), full_trust=True)


SHAPES = {
    "PRIVMSG": _speech(c.text(MAX_MESSAGE_BYTES)),
    "NOTICE": _speech(c.text(MAX_MESSAGE_BYTES)),
    "TAGMSG": _speech(c.nothing),
    "REDACT": Shape(_place, _reason, c.fields({"args": c.row(msgid)})),
    "EVENT": Shape(
        _anywhere,
        c.nothing,
        c.fields({"type": _word, "data": c.any_object(2**16)}, hops=_hops),
        full_trust=True,
    ),
    "CONNECT": _of_member(c.fields(**_login), text=_short),
    "QUIT": _of_member(c.fields(), text=_reason),
    "NICK": _of_member(c.fields(), target=nick),
    "ACCOUNT": _of_member(c.fields({"identity": identity, **_login}), target=nick),
    "AWAY": _of_member(c.fields(), text=_reason),
    "SETNAME": _of_member(c.fields(), text=_short),
    "UMODE": _of_member(c.fields({"modes": c.matching("[A-Za-z]{0,16}", "modes")}), target=nick),
    "PRESENCE": _of_member(c.fields({"report": c.any_object(2**17)}), full_trust=True),
    "TAGS": _of_member(c.fields({"tags": _tags, "previous": _tags}), full_trust=True),
    "ICON": _of_member(c.fields({"icon": c.line(MAX_ICON_BYTES)})),
    "JOIN": Shape(
        _channel, c.nothing, c.fields({"status": _status}, takeover=c.flag), fleeting=True
    ),
    "PART": Shape(_channel, _reason, c.fields(), fleeting=True),
    "SEAT": Shape(_channel, c.nothing, c.fields({"status": _status}), fleeting=True),
    "KICK": Shape(
        _channel, _reason, c.fields({"args": c.row(_leaver), "identity": identity}, as_part=source)
    ),
    "INVITE": Shape(
        nick,
        c.nothing,
        c.fields({"args": c.row(_channel), "identity": identity}, room=c.flag),
        full_trust=True,
    ),
    "TOPIC": Shape(_channel, _short, c.fields()),
    "MODE": Shape(_channel, c.nothing, c.fields({"changes": _mode_changes})),
    "METADATA": Shape(
        _place,
        c.nothing,
        c.fields(
            {"values": c.mapped(c.matching("[a-z0-9_./-]{1,64}", "a key"), c.optional(_short), 100)}
        ),
        full_trust=True,
    ),
    "ROOMCREATE": _of_room(_ROOM_EVENT | {"values": c.fields(_ROOM)}),
    "ROOMMETA": _of_room(_ROOM_EVENT | {"values": c.fields(**_ROOM_CHANGES)}),
    "ROOMARCHIVE": _of_room(
        _ROOM_EVENT | {"values": c.fields(_ROOM, private=_short), "archive": _channel}
    ),
    "ROOMSTATE": _of_room(
        {"values": c.fields(_ROOM), "stamps": c.fields(dict.fromkeys(_ROOM, _ROOM_STAMP))},
        tags_strangers=c.flag,
    ),
}
SHAPE_OF = {event_class: SHAPES[kind] for event_class, kind in KINDS.items() if kind in SHAPES}
