"""A peer that knows the secret, and sends what it should not."""

import copy
import json
import random
from types import SimpleNamespace

from twisted.internet.defer import succeed

from culture.protocol.extensions import KEY
from culture.server.federation.wire.frames import Batch, Cursor, decode, encode
from culture.server.federation.wire.shapes import SHAPES
from tests.server.case import batch, texts
from tests.server.federation.memory import MemoryCase

ODD = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    " ",
    ":",
    "#",
    "x" * 9000,
    "a\r\nQUIT",
    "\0",
    "\ud800",
    "a\nb",
]
ODD += [[], {}, [[]], {"a": 1}, ["a b"], [0, 10**6], "#ops", "spark-alice", "thor-x", "#system"]


class BadFrameTests(MemoryCase):
    def setUp(self):
        super().setUp()
        self.pair()
        self.thors = self.peer(self.spark, "thor")
        self.serial = 0

    def event(self, **changes):
        self.serial += 1
        member = self.spark.server.network.member_named("thor-bob")
        return {
            "kind": "PRIVMSG",
            "source": "thor-bob!bob@127.0.0.1",
            "author": member.identity if member else "gone@thor",
            "target": "#ops",
            "text": "hello",
            "terms": {"kin": self.spark.server.mesh.replica.lineage.kin("#ops")},
            "msgid": f"{self.serial}.thor",
        } | changes

    def deliver(self, *events):
        """As the next batch."""
        have = self.thors.intake.have
        events = [{**each, "position": have.position + 1 + n} for n, each in enumerate(events)]
        upto = Cursor(have.run, have.position + len(events))
        self.thors.received(encode(Batch(have, upto, self.thors.intake.ticket, events)))
        self.spark.pump()

    def test_it_speaks_only_for_its_own_nicks_members_and_origin(self):
        alice = f"{self.spark.server.network.member_named('spark-alice').identity}@spark"
        forgeries = [
            {"source": "spark-alice!a@h"},
            {"source": "odin-eve!a@h"},
            {"source": "thorn-eve!a@h"},
            {"source": "system-spark-welcome!a@h"},
            {"author": alice},
            {"author": alice.removesuffix("@spark")},
            {"tags": {"account": "spark-alice"}},
            {"msgid": "1.spark"},
            {"msgid": "1.odin"},
            {"target": "odin-eve", "recipient": "eve@odin"},
            {"target": "spark-alice"},
            {"kind": "NICK", "target": "spark-ann", "text": None},
            {"kind": "CONNECT", "target": "", "data": {"account": "spark-alice"}},
            {"kind": "ACCOUNT", "target": "thor-b", "text": None, "data": {"identity": alice}},
            {"kind": "QUIT", "target": "", "author": alice},
            {"kind": "WALLOPS", "target": ""},
        ]
        self.deliver(*(self.event(**each) for each in forgeries), self.event(text="honest"))
        self.assertEqual([line.params[-1] for line in self.alice.take()], ["honest"])
        self.assertEqual(self.thors.status()["refused"], len(forgeries))

    def test_the_server_that_a_notice_names_is_the_one_that_sent_it(self):
        self.deliver(self.event(kind="NOTICE", source="spark", tags={"msgid": "x", "batch": "y"}))
        [notice] = self.alice.take()
        self.assertEqual((notice.source, set(notice.tags)), ("thor", {"time", "msgid"}))
        self.assertEqual(notice.tags["msgid"], "1.thor")

    def test_it_cannot_write_in_the_system_channel_or_set_a_local_mode(self):
        self.alice.ask("JOIN #system")
        terms = {**self.event()["terms"], "stamp": [2**50, "thor"]}
        changes = [[True, "R", "", ""], [True, "S", "odin", ""]]
        mode = self.event(kind="MODE", text=None, data={"changes": changes}, terms=terms)
        self.deliver(self.event(target="#system"), mode)
        self.assertEqual(self.alice.take(), [])

    def test_a_repeated_msgid_or_key_is_stored_once(self):
        first, tags = self.event(), {"account": "thor-bob", KEY: "k"}
        keyed = [self.event(text="keyed", tags=tags) for _ in range(3)]
        self.deliver(first, first, *keyed[:2])
        self.deliver(first, keyed[2], self.event(text="last"))
        self.assertEqual(texts(self.alice.take()), ["hello", "keyed", "last"])

    def test_frames_that_are_not_frames_are_passed_over(self):
        junk = [b"\xff", b"[" * 100_000, b"7", b'{"type":[]}', b'{"type":"pulse"}', b"NaN"]
        for frame in junk:
            self.thors.received(frame)
        self.assertEqual(self.thors.status()["refused"], len(junk))
        self.bob.send("PRIVMSG #ops :still here")
        self.assertEqual(texts(self.alice.take()), ["still here"])

    def real_events(self):
        """One of every kind, as thor sends them."""
        self.alice.send("MODE #ops +o thor-bob")
        self.person(self.spark, "ann")
        self.person(self.thor, "gone").send("QUIT")
        self.wire.stalled, sent = True, []
        self.peer(self.thor, "spark").feed.attach(
            SimpleNamespace(send=lambda frame: succeed(sent.append(frame)))
        )
        self.thor.add_account("late")
        guest = self.thor.client("guest", caps=["sasl"], join="#ops")
        guest.send("AUTHENTICATE PLAIN", "AUTHENTICATE AGxhdGUAY29ycmVjdCBob3JzZQ==", "PART #ops")
        [echo] = self.bob.ask("PRIVMSG spark-alice :hi")
        self.bob.send(
            *batch("#ops", ["a", "+b", "c"]),
            *(
                "NOTICE #ops :n",
                "@+react=x TAGMSG #ops",
                f"REDACT spark-alice {echo.tags['msgid']}",
            ),
            *("AWAY :x", "SETNAME :y", "MODE thor-bob +i", 'PRESENCE :{"state":"idle"}', "ICON x"),
            *(
                "TAGS bob go",
                "TOPIC #ops :t",
                "MODE #ops +lbv 9 x spark-ann",
                "KICK #ops spark-ann",
            ),
            *("INVITE spark-ann #ops", "METADATA #ops SET a b", "METADATA * SET a b"),
            *(
                "ROOMCREATE #r :tags=go",
                "ROOMMETA #r purpose :p",
                "ROOMCREATE #s",
                "ROOMARCHIVE #s",
            ),
            "THREAD CREATE #ops t :x",
        )
        guest.send("NICK other", "QUIT")
        events = [event for frame in sent for event in decode(frame).events]
        events += json.loads(json.dumps(self.thor.server.mesh.replica.state.whole("spark", "full")))
        return [*events, self.event(kind="EVENT", text=None, data={"type": "a.b", "data": {}})]

    def test_no_damage_to_an_event_breaks_anything(self):
        events, chance = self.real_events(), random.Random(8)
        self.assertEqual({event["kind"] for event in events}, set(SHAPES))
        self.alice.send("JOIN #system", "MONITOR + thor-bob", "METADATA * SUB a", "TAGS alice go")
        network = self.spark.server.network
        for _ in range(3000):
            event = copy.deepcopy(chance.choice(events)) | {"msgid": self.event()["msgid"]}
            if chance.random() < 0.8:
                _damage(event, chance, chance.choice(events))
            self.deliver(event)
        self.assertEqual(self.flushLoggedErrors(), [])
        self.assertGreater(self.thors.status()["refused"], 1000)
        for member in network.members.values():
            self.assertIs(network.member_named(member.nick), member)
            self.assertTrue(member.nick.lower().startswith((member.server, "system-")))
        questions = ("LIST", "ROOMS", "WHO *", "THREADS #ops", "HISTORY RECENT #ops 1000", "MESH")
        self.alice.ask("JOIN #ops", "PRESENCE LIST", "WHOIS thor-bob", "ROOMMETA #r", *questions)
        self.assertEqual(self.flushLoggedErrors(), [])


def _damage(event, chance, donor):
    """Remove some value in it, or replace one with something odd or with another event's."""
    holder = event
    while True:
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and chance.random() < 0.8):
            break
        holder = holder[key]
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = donor[key] if key in donor and chance.random() < 0.5 else chance.choice(ODD)
