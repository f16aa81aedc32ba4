"""docs/federation.md"""

from culture.server.federation.wire.frames import Batch, Cursor, encode
from tests.fuzz.limits.trying import MIB, limit
from tests.server.federation.memory import MemoryCase

_PACKET = 65536


class Links(MemoryCase):
    def setUp(self):
        super().setUp()
        self.pair()
        self.wire.stalled = True
        self.thors = self.peer(self.spark, "thor")
        self.pipe = self.thors._pipe

    def deliver(self, **contents):
        intake = self.thors.intake
        upto = Cursor(intake.have.run, intake.have.position + 1)
        self.thors.received(encode(Batch(intake.have, upto, intake.ticket, **contents)))
        self.spark.pump()
        return "refused" if intake.refused else None

    @limit(64 * MIB, "too large a frame", far=4)
    def frame(self, size):
        self.pipe.dataReceived(b'{"type": "passing", "event": {"text": "')
        for _ in range(size // _PACKET - 1):
            self.pipe.dataReceived(b"x" * _PACKET)
        self.pipe.dataReceived(b'"}}\n')
        self.spark.pump()
        return None if self.thors.up else self.thors.reason

    @limit(2**19, "refused", far=30)
    def message(self, size):
        bob = self.spark.server.network.member_named("thor-bob")
        event = {"kind": "PRIVMSG", "source": bob.source, "author": bob.identity, "target": "#ops"}
        event["terms"] = {"kin": self.spark.server.mesh.replica.lineage.kin("#ops")}
        event |= {"text": "x" * size, "msgid": "1.thor", "position": 2**40}
        return self.deliver(events=[event]) or (None if self.alice.take() else "not shown")

    @limit(2**17, "refused")
    def presence_report(self, size):
        bob = self.spark.server.network.member_named("thor-bob")
        report = {"state": "idle"} | {f"{n:05}": 1 for n in range(size // 12 - 2)}
        event = {"kind": "PRESENCE", "source": bob.source, "author": bob.identity}
        refusal = self.deliver(state=[event | {"data": {"report": report}}])
        return refusal or (None if self.alice.ask("PRESENCE LIST")[1:] else "not listed")

    @limit(50_000, "refused", far=2)
    def members(self, size):
        state = [
            {"kind": "CONNECT", "source": f"thor-m{n}!m@h", "author": f"m{n}@thor", "text": ""}
            for n in range(size)
        ]
        return self.deliver(state=state, whole=True)

    @limit(100_000, "refused", far=5)
    def accounts(self, size):
        return self.deliver(whole=True, accounts={f"thor-a{n}": f"{n}@thor" for n in range(size)})
