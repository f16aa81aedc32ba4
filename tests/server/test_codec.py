"""Events as they are stored and sent. The forms are those that earlier versions read and wrote."""

import json
import sqlite3
from contextlib import closing
from dataclasses import FrozenInstanceError, asdict, fields, replace
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.protocol import work
from culture.server.core import events as e
from culture.server.store import codec, rows

RELEASED = Path(__file__).parents[1] / "upgrade" / "released" / "culture.sql"
WHO = {"source": "spark-a!a@h", "author": "account-1", "tags": {}, "target": "#ops"}
REQUEST = work.RequestReport("m1", 4, work.Kind.MENTION, "#ops", work.State.WORKING)
APPROVAL = work.ApprovalReport("a1", "m1", work.Verdict.OPEN, "ls", 2)
STATUS = work.StatusReport(work.Activity.IDLE, "Idle", owners=("spark-a",))
SPENDING = work.SpendingReport(3600, "2027-01-15", work.Spending(turns=1))
STAMP = e.SettingStamp(3, "thor")
ROOM = {"values": {"purpose": "p"}, "version": 2, "previous_tags": "py"}


def report(type, record, **more):
    return "REPORT", None, {"type": type, "report": asdict(record), **more}


FORMS = [
    (
        e.Privmsg,
        {"text": "ab", "joins": (1,), "hops": 2},
        ("PRIVMSG", "ab", {"hops": 2, "joins": [1]}),
    ),
    (e.Notice, {"text": "ab"}, ("NOTICE", "ab", {})),
    (e.Tagmsg, {}, ("TAGMSG", None, {})),
    (e.MessageRedacted, {"message": "m1", "reason": "r"}, ("REDACT", "r", {"args": ["m1"]})),
    (e.ErasedMessage, {}, ("REDACTED", None, {})),
    (e.Wallops, {"text": "t"}, ("WALLOPS", "t", {})),
    (e.CustomEvent, {"type": "a.b", "data": {}}, ("EVENT", None, {"type": "a.b", "data": {}})),
    (e.Connected, {"real_name": "A"}, ("CONNECT", "A", {})),
    (
        e.LoggedIn,
        {"identity": "i", "account": "a", "agent": True},
        ("ACCOUNT", None, {"identity": "i", "account": "a", "agent": True}),
    ),
    (e.Quit, {"reason": "r"}, ("QUIT", "r", {})),
    (e.NickChanged, {}, ("NICK", None, {})),
    (e.AwayChanged, {}, ("AWAY", None, {})),
    (e.RealNameChanged, {"real_name": "A"}, ("SETNAME", "A", {})),
    (
        e.UserModesChanged,
        {"modes": "", "change": "-B"},
        ("UMODE", None, {"args": ["-B"], "modes": ""}),
    ),
    (
        e.PresenceReported,
        {"report": {"state": "idle"}},
        ("PRESENCE", None, {"report": {"state": "idle"}}),
    ),
    (
        e.TagsChanged,
        {"current": ("py",), "previous": ()},
        ("TAGS", None, {"tags": ["py"], "previous": []}),
    ),
    (e.IconChanged, {"icon": ""}, ("ICON", None, {"icon": ""})),
    (
        e.Joined,
        {"status": "", "real_name": "A", "takeover": True},
        ("JOIN", None, {"real_name": "A", "status": "", "takeover": True}),
    ),
    (e.Parted, {}, ("PART", None, {})),
    (
        e.Kicked,
        {"identity": "i", "kicked_nick": "b", "reason": "r", "as_part": "b!b@h"},
        ("KICK", "r", {"args": ["b"], "identity": "i", "as_part": "b!b@h"}),
    ),
    (e.SeatChanged, {"status": ""}, ("SEAT", None, {"status": ""})),
    (e.SeatChanged, {}, ("SEAT", None, {})),
    (
        e.ModesChanged,
        {"changes": (e.ModeChange(True, "k", "x"),), "stamp": STAMP, "inside": ()},
        (
            "MODE",
            None,
            {
                "args": ["+k", "x"],
                "changes": [[True, "k", "x", ""]],
                "stamp": [3, "thor"],
                "inside": [],
            },
        ),
    ),
    (e.TopicChanged, {"topic": ""}, ("TOPIC", "", {})),
    (e.MetadataChanged, {"values": {"k": None}}, ("METADATA", None, {"values": {"k": None}})),
    (
        e.Invited,
        {"identity": "i", "channel": "#c", "room": True},
        ("INVITE", None, {"args": ["#c"], "identity": "i", "room": True}),
    ),
    (e.RoomCreated, ROOM, ("ROOMCREATE", None, ROOM)),
    (e.RoomChanged, ROOM, ("ROOMMETA", None, ROOM)),
    (e.RoomArchived, {**ROOM, "archive": "#a"}, ("ROOMARCHIVE", None, {**ROOM, "archive": "#a"})),
    (
        e.RoomRestated,
        {"values": {}, "stamps": {"k": e.RoomStamp("a", 1, 2, "thor", 3)}},
        ("ROOMSTATE", None, {"values": {}, "stamps": {"k": ["a", 1, 2, "thor", 3]}}),
    ),
    (e.RequestReported, {"report": REQUEST}, report("REQUEST", REQUEST)),
    (e.ApprovalReported, {"report": APPROVAL}, report("APPROVAL", APPROVAL)),
    (e.StatusReported, {"report": STATUS}, report("STATUS", STATUS)),
    (e.SpendingReported, {"report": SPENDING}, report("SPENDING", SPENDING)),
    (
        e.RecordChanged,
        {"request": "m1"},
        ("REPORT", None, {"type": "RECORD", "report": {"request": "m1"}}),
    ),
    (
        e.RequestCopied,
        {"report": REQUEST, "answer": None},
        report("REQUEST_COPY", REQUEST, answer=None),
    ),
    (e.ApprovalCopied, {"report": APPROVAL}, report("APPROVAL_COPY", APPROVAL)),
    (
        e.TasksChanged,
        {"numbers": (1, 2)},
        ("REPORT", None, {"type": "TASKS_CHANGED", "numbers": [1, 2]}),
    ),
]


def as_json(value):
    return json.loads(json.dumps(value))


class CodecTests(SynchronousTestCase):
    def test_each_class_has_the_form_that_other_versions_know(self):
        self.assertEqual({each[0] for each in FORMS}, set(codec.KINDS))
        for event_class, own, form in FORMS:
            event = event_class(**WHO, **own)
            self.assertEqual(as_json(codec.encode(event)), as_json(form))
            self.assertEqual(codec.decode(*as_json(form), **WHO), event)

    def test_no_event_can_be_changed(self):
        for event_class, own, _ in FORMS:
            event = event_class(**WHO, **own)
            self.assertFalse(hasattr(event, "__dict__"))
            for field in fields(event):
                self.assertRaises(FrozenInstanceError, setattr, event, field.name, None)

    def test_a_stamp_leaves_the_rest_of_a_message_as_it_was(self):
        message = e.Privmsg(**WHO, text="")
        message = replace(message, **{field.name: object() for field in fields(message)})
        stamp = {"origin": "thor", "sequence": 1, "time": 2.0, "msgid": "m", "position": 3}
        self.assertEqual(message.stamped(**stamp), replace(message, **stamp))

    def test_a_kind_or_a_report_of_another_version_is_read_as_unknown(self):
        for form in ("NEWER", "text", {"a": 1}), ("REPORT", None, {"type": "NEWER"}):
            self.assertEqual(codec.decode(*form, **WHO), e.UnknownEvent(**WHO))

    def test_every_row_of_the_released_version_is_read_whole(self):
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(RELEASED.read_text())
            stored = database.execute(rows.SELECT).fetchall()
        self.assertGreater(len(stored), 10)
        for row in stored:
            kind, text, data = codec.encode(event := rows.from_row(row))
            held = json.loads(row[-2] or "{}")
            self.assertEqual(held.pop("period", None), getattr(event, "period", None))
            if held.get("agent") is False:  # A default is left out.
                del held["agent"]
            self.assertEqual((kind, text, as_json(data)), (row[5], row[-1], held))
