"""
An event as a kind, a text and a JSON object, and back.

The events table and the link format both hold events in this form, so no name here may change.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, asdict, fields
from functools import partial
from typing import Any, NamedTuple

from culture.protocol.work import (
    ApprovalReport,
    RequestReport,
    SpendingReport,
    StatusReport,
    read,
)
from culture.server.core import events as e
from culture.server.core.events import Event

_REPORT = "REPORT"


# The kind, the text and the JSON object.
Encoded = tuple[str, str | None, dict[str, Any]]


def _same(value: Any) -> Any:
    return value


class _Key(NamedTuple):
    """A key of the JSON object, and the event's field that it holds."""

    name: str
    field: str
    read: Callable[[Any], Any] | None = _same  # With None, the key is only written.
    write: Callable[[Any], Any] = _same


class _Form:
    """How one class is written. A field that has its default value is left out."""

    def __init__(
        self,
        kind: str,
        event_class: type[Event],
        *keys: str | _Key,
        text: str | None = None,
        report_type: str | None = None,
    ) -> None:
        """``text`` is the field that is written as the text."""
        self.kind, self.event_class, self.report_type = kind, event_class, report_type
        self._text = text
        self._keys = [_Key(key, key) if isinstance(key, str) else key for key in keys]
        defaults = {field.name: field.default for field in fields(event_class)}
        self._written = [(key, defaults.get(key.field, MISSING)) for key in self._keys]

    def encode(self, event: Event) -> Encoded:
        data: dict[str, Any] = {"type": self.report_type} if self.report_type else {}
        for key, default in self._written:
            if (value := getattr(event, key.field)) != default:
                data[key.name] = key.write(value)
        return self.kind, getattr(event, self._text) if self._text else None, data

    def decode(self, text: str | None, data: Mapping[str, Any], common: dict[str, Any]) -> Event:
        own: dict[str, Any] = {self._text: text} if self._text else {}
        for key in self._keys:
            if key.read is not None and key.name in data:
                value = data[key.name]
                own[key.field] = None if value is None else key.read(value)
        return self.event_class(**common, **own)


def _list(name: str, field: str = "") -> _Key:
    return _Key(name, field or name, tuple, list)


def _argument(field: str) -> _Key:
    """The one parameter that stands between the target and the text in the IRC line."""
    return _Key("args", field, lambda arguments: arguments[0], lambda value: [value])


def _report(report_class: type) -> _Key:
    return _Key("report", "report", partial(read, report_class), asdict)


_STAMP = _Key("stamp", "stamp", e.SettingStamp._make, list)
_CHANGES = _Key("changes", "changes", lambda rows: tuple(map(e.ModeChange._make, rows)), list)
_WORDS = _Key("args", "words", read=None)
_ROOM_STAMPS = _Key(
    "stamps", "stamps", lambda rows: {key: e.RoomStamp._make(row) for key, row in rows.items()}
)
_REQUEST_ID = _Key("report", "request", lambda held: held["request"], lambda id: {"request": id})
_ROOM = ("version", "values", "previous_tags")

_FORMS = (
    _Form("PRIVMSG", e.Privmsg, "hops", _list("joins"), text="text"),
    _Form("NOTICE", e.Notice, "hops", _list("joins"), text="text"),
    _Form("TAGMSG", e.Tagmsg, "hops"),
    _Form("REDACT", e.MessageRedacted, _argument("message"), text="reason"),
    _Form("REDACTED", e.ErasedMessage),
    _Form("WALLOPS", e.Wallops, text="text"),
    _Form("EVENT", e.CustomEvent, "type", "data", "hops"),
    _Form("CONNECT", e.Connected, "account", "agent", text="real_name"),
    _Form("ACCOUNT", e.LoggedIn, "identity", "account", "agent"),
    _Form("QUIT", e.Quit, text="reason"),
    _Form("NICK", e.NickChanged),
    _Form("AWAY", e.AwayChanged, text="reason"),
    _Form("SETNAME", e.RealNameChanged, text="real_name"),
    _Form("UMODE", e.UserModesChanged, _argument("change"), "modes"),
    _Form("PRESENCE", e.PresenceReported, "report"),
    _Form("TAGS", e.TagsChanged, _list("tags", "current"), _list("previous")),
    _Form("ICON", e.IconChanged, "icon"),
    _Form("JOIN", e.Joined, "real_name", "status", "takeover"),
    _Form("PART", e.Parted, text="reason"),
    _Form("KICK", e.Kicked, _argument("kicked_nick"), "identity", "as_part", text="reason"),
    _Form("SEAT", e.SeatChanged, "status", text="reason"),
    _Form("MODE", e.ModesChanged, _WORDS, _CHANGES, "takeover", "kept", _STAMP, _list("inside")),
    _Form("TOPIC", e.TopicChanged, _STAMP, text="topic"),
    _Form("METADATA", e.MetadataChanged, "values", _STAMP),
    _Form("INVITE", e.Invited, _argument("channel"), "identity", "room"),
    _Form("ROOMCREATE", e.RoomCreated, *_ROOM),
    _Form("ROOMMETA", e.RoomChanged, *_ROOM),
    _Form("ROOMARCHIVE", e.RoomArchived, *_ROOM, "archive"),
    _Form("ROOMSTATE", e.RoomRestated, "values", _ROOM_STAMPS, "tags_strangers"),
    _Form(_REPORT, e.RequestReported, _report(RequestReport), report_type="REQUEST"),
    _Form(_REPORT, e.ApprovalReported, _report(ApprovalReport), report_type="APPROVAL"),
    _Form(_REPORT, e.StatusReported, _report(StatusReport), report_type="STATUS"),
    _Form(_REPORT, e.SpendingReported, _report(SpendingReport), report_type="SPENDING"),
    _Form(_REPORT, e.RecordChanged, _REQUEST_ID, report_type="RECORD"),
    _Form(_REPORT, e.RequestCopied, _report(RequestReport), "answer", report_type="REQUEST_COPY"),
    _Form(_REPORT, e.ApprovalCopied, _report(ApprovalReport), report_type="APPROVAL_COPY"),
    _Form(_REPORT, e.TasksChanged, _list("numbers"), report_type="TASKS_CHANGED"),
)
_BY_CLASS = {form.event_class: form for form in _FORMS}
_BY_KIND = {(form.kind, form.report_type): form for form in _FORMS}
KINDS = {form.event_class: form.kind for form in _FORMS}


def kinds_of(*classes: type[Event]) -> tuple[str, ...]:
    """The kinds under which those classes, and their subclasses, are stored."""
    return tuple({form.kind: None for form in _FORMS if issubclass(form.event_class, classes)})


def encode(event: Event) -> Encoded:
    return _BY_CLASS[type(event)].encode(event)


def decode(kind: str, text: str | None, data: Mapping[str, Any], **common: Any) -> Event:
    """``data`` is stored, or has been checked. ``common`` are the fields that it does not hold."""
    form = _BY_KIND.get((kind, data.get("type") if kind == _REPORT else None))
    return form.decode(text, data, common) if form else e.UnknownEvent(**common)
