"""What a linked server sends."""

import contextlib
import json

from culture.server.federation.wire.checks import Malformed
from culture.server.federation.wire.frames import Batch, Cursor, decode, encode
from tests.fuzz.irc import SCRIPTS, assert_sendable, last_msgid
from tests.fuzz.mutations import change_json
from tests.fuzz.target import Target, text_of
from tests.server.federation.memory import MemoryCase
from tests.server.files.case import link, upload

_READING = (
    *("CHATHISTORY LATEST #ops * 3", "WHOIS thor-bob", "WHO *", "NAMES #ops", "MODE #ops b"),
    *("TOPIC #ops", "PRESENCE LIST", "ROOMS", "ROOMMETA #r", "THREADS #ops", "TAGS thor-bob"),
    *("METADATA thor-bob LIST", "LIST", "MESH"),
)


class _Linked(Target, MemoryCase):
    """Spark gets the input, as if from thor. Names that differ in each run are written $name."""

    mutate = staticmethod(change_json)
    lifetime = 100

    def setUp(self):
        super().setUp()
        self.spark, self.thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        self.wire = self.dial(self.thor, self.spark)
        self.bob = self.person(self.thor, "bob")
        self.alice = self.person(self.spark, "alice")
        self.thors = self.peer(self.spark, "thor")
        member = self.spark.server.network.member_named
        self.names = {
            "$alice": member("spark-alice").identity,
            "$bob": member("thor-bob").identity,
            "$kin": self.spark.server.mesh.replica.lineage.kin("#ops")[0],
            "$run": self.thors.intake.have.run,
            "$ticket": self.thors.intake.ticket,
        }

    def real_frames(self):
        """What thor sends while Bob does everything."""
        frames, received = [], self.thors.received
        self.thors.received = lambda frame: (frames.append(frame.decode()), received(frame))
        for script in SCRIPTS:
            if "QUIT" in script:
                self.exchange_files()
                self.peer(self.thor, "spark").resynchronise()
                self.thor.pump()
            script = script.replace("spark-alice", "thor-bob").replace("spark-bob", "spark-alice")
            self.bob.write(script.encode().replace(b"$id", last_msgid(self.bob, b"none")) + b"\n")
        del self.thors.received
        for name, value in self.names.items():
            frames = [frame.replace(value, name) for frame in frames]
        return frames

    def exchange_files(self):
        self.alice.send("JOIN #files")
        self.bob.send("JOIN #files", f"PRIVMSG #files :{link(upload(self.thor, login='bob'))}")
        self.alice.send(f"PRIVMSG #files :{link(upload(self.spark, login='alice'))}")

    def lines(self, data):
        self.wire.stalled = True  # The real thor would put things right.
        text = text_of(data)
        for name, value in self.names.items():
            text = text.replace(name, value)
        return text.split("\n")


class Frames(_Linked):
    """A frame is refused or survives a round trip, and taking it logs no fault."""

    def seeds(self):
        frames = [json.loads(frame) for frame in self.real_frames()]
        return [json.dumps(frame | {"after": ["$run", 0]}) for frame in frames]

    def feed(self, data):
        for line in self.lines(data):
            with contextlib.suppress(Malformed):
                written = encode(decode(line.encode()))
                self.assertEqual(encode(decode(written)), written)
            self.thors.received(line.encode())
        self.spark.pump()
        assert_sendable(self, self.alice)


class Parcels(_Linked):
    """Events in a sound batch log no fault, then or when read back, and reach clients whole."""

    def seeds(self):
        frames = [json.loads(frame) for frame in self.real_frames()]
        batches = [frame["state"] + frame["events"] for frame in frames if "events" in frame]
        return [json.dumps(parcel) for parcels in batches for parcel in parcels]

    def feed(self, data):
        intake = self.thors.intake
        have, events, state = intake.have, [], []
        for position, line in enumerate(self.lines(data), have.position + 1):
            with contextlib.suppress(ValueError, RecursionError):
                parcel = json.loads(line)
                if isinstance(parcel, dict) and "msgid" in parcel:
                    events.append(parcel | {"position": position, "msgid": f"{position}.thor"})
                else:
                    state.append(parcel)
        refused = intake.refused
        upto = Cursor(have.run, position)
        self.thors.received(encode(Batch(have, upto, intake.ticket, events, state=state)))
        self.spark.pump()
        if intake.refused - refused < len(events + state):
            self.alice.send(*_READING)
        assert_sendable(self, self.alice)
