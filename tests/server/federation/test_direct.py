"""Making and keeping a direct link."""

from types import SimpleNamespace

from twisted.internet.defer import succeed
from twisted.internet.protocol import Protocol
from twisted.logger import capturedLogs, formatEvent

from culture.config.mesh import Link
from culture.server.listeners.irc import AgentIRC
from culture.testing.wires import Wire
from tests.server.case import texts
from tests.server.federation.case import SECRET
from tests.server.federation.memory import MemoryCase


class HangsUp(Protocol):
    def connectionMade(self):
        self.transport.loseConnection()


class Impostor(Protocol):
    heard = b""

    def dataReceived(self, data):
        self.heard += data
        answer = b"SERVER WELCOME 00" if b"PROOF" in data else b"SERVER CHALLENGE 00 00"
        self.transport.write(answer + b"\r\n")


class DirectLinkTests(MemoryCase):
    def endpoint(self, make_far_end, address="127.0.0.1"):
        def connect(factory):
            near = factory.buildProtocol(None)
            self.wires.append(Wire(near, make_far_end(), address))
            return succeed(near)

        return SimpleNamespace(connect=connect)

    def test_a_peer_that_is_linked_again_goes_on_and_is_not_said_to_be_restored(self):
        self.pair()
        self.alice.send("PRIVMSG #ops :once")
        with capturedLogs() as logged, self.split():
            self.spark.stop()
            self.spark.start()
            self.spark.server.mesh.replica.progress.remove("thor")
            self.spark.stop()
            self.spark.start()
        self.assertEqual(texts(self.bob.take()), ["once"])
        self.assertNotIn("restored", "".join(map(formatEvent, logged)))

    def test_a_dead_link_is_noticed_within_a_minute_and_a_sender_is_told(self):
        self.pair()
        self.wire.stalled = True
        self.spark.running = False  # It takes no new connection.
        self.alice.send("PRIVMSG thor-bob :are you there?")
        self.spark.advance(29)
        self.assertTrue(self.peer(self.spark, "thor").up)
        self.alice.take()
        self.spark.advance(12)
        split, notice = self.alice.take()
        self.assertEqual((split.command, split.params), ("QUIT", ("spark thor",)))
        self.assertIn("is kept", notice.params[-1])
        self.spark.running = True
        self.spark.advance(10)
        self.assertEqual(texts(self.bob.take()), ["are you there?"])

    def test_a_quiet_link_stays_up(self):
        self.pair()
        self.spark.advance(600)
        self.assertEqual((self.alice.take(), self.wire.closed), ([], False))

    def test_a_tunnel_that_accepts_and_hangs_up_is_tried_less_and_less_often(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        attempts, working = [], []

        def far_end():
            attempts.append(self.clock.seconds())
            return AgentIRC(spark.server.reception) if working else HangsUp()

        self.dial(thor, spark, self.endpoint(far_end))
        thor.advance(100)
        self.assertIn(len(attempts), range(10, 27))
        self.assertIn("hung up", self.peer(thor, "spark").reason)
        working.append(True)
        thor.advance(10)
        self.assertEqual((len(self.wires), self.peer(spark, "thor").up), (1, True))

    def test_when_both_dial_at_once_one_link_remains(self):
        for order in (1, -1):
            self.wires = []
            spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
            for caller, callee in ((spark, thor), (thor, spark))[::order]:
                [line] = caller.server.links.lines.values()
                line.keep_dialling(callee.endpoint())
            spark.advance(1)
            [wire] = self.wires
            spark.advance(120)
            self.assertEqual(self.wires, [wire])
            self.assertTrue(self.peer(spark, "thor").up and self.peer(thor, "spark").up)

    def test_a_wrong_secret_is_refused_and_both_sides_say_so(self):
        spark = self.serve("spark", "thor")
        thor = self.serve("thor", "spark", link=Link(secret="another long secret"))
        self.dial(thor, spark)
        self.assertIn("with that secret", self.peer(thor, "spark").reason)
        self.assertIn("wrong secret", self.peer(spark, "thor").reason)

    def test_guessing_is_slowed(self):
        spark = self.serve("spark", "thor")
        guess = ("SERVER HELLO 1 thor spark 00 00", "SERVER PROOF 00")
        answers = [spark.connection().ask(*guess)[-1].params[0] for _ in range(30)]
        self.assertIn("Too many", answers[-1])

    def test_a_listener_that_lacks_the_secret_gets_neither_it_nor_any_event(self):
        spark, thor, impostor = self.serve("spark", "thor"), self.serve("thor", "spark"), Impostor()
        self.dial(thor, spark, self.endpoint(lambda: impostor))
        self.assertEqual(self.peer(thor, "spark").reason, "it does not know the secret")
        self.assertEqual(len(impostor.heard.splitlines()), 2)
        self.assertNotIn(SECRET.encode(), impostor.heard)

    def test_a_proof_cannot_be_used_again(self):
        spark, thor, impostor = self.serve("spark", "thor"), self.serve("thor", "spark"), Impostor()
        self.dial(thor, spark, self.endpoint(lambda: impostor))
        answer = spark.connection().ask(*impostor.heard.decode().splitlines())
        self.assertEqual([line.command for line in answer], ["SERVER", "ERROR"])

    def test_beyond_loopback_it_needs_tls_unless_that_is_waived(self):
        for waived in (False, True):
            spark = self.serve("spark", "thor", link=Link(secret=SECRET, allow_plaintext=waived))
            thor = self.serve("thor", "spark")
            far = self.endpoint(lambda s=spark: AgentIRC(s.server.reception), "192.0.2.1")
            self.dial(thor, spark, far)
            self.assertEqual(self.peer(spark, "thor").up, waived)
            self.assertEqual("needs TLS" in self.peer(thor, "spark").reason, not waived)

    def test_a_second_server_of_the_same_name_is_refused(self):
        self.pair()
        twin = self.serve("thor", "spark")
        self.dial(twin, self.spark)
        self.spark.advance(60)
        self.assertIn("thor is linked already", self.peer(twin, "spark").reason)
        self.assertFalse(self.wire.closed)

    def test_a_server_of_another_name_says_who_it_is(self):
        spark, thor = self.serve("spark", "thor"), self.serve("thor", "spark")
        self.dial(thor, spark, self.serve("odin", "thor").endpoint())
        self.assertIn("named odin", self.peer(thor, "spark").reason)

    def test_a_peer_that_does_not_read_is_sent_only_what_its_socket_holds(self):
        self.pair()
        self.wire.stalled = True
        self.alice.send(*[f"PRIVMSG #ops :{'x' * 400}"] * 2000)
        unsent = sum(len(end.value()) for end in self.wire._ends)
        self.assertLess(unsent, 200_000)
        self.wire.stalled = False
        self.spark.pump()
        self.assertEqual(len(texts(self.bob.take())), 2000)
