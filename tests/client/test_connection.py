from itertools import pairwise

from twisted.internet.error import ConnectionRefusedError

from culture.client.connection import RETRY_POLICY, Connection
from culture.client.registration import Login
from tests.client.wire import WireCase


class ConnectionTests(WireCase):
    def setUp(self):
        super().setUp()
        self.connection = Connection(
            self.clock, self.endpoint, Login("a"), self.observer, lambda failures: failures
        )

    def gaps_when(self, treat):
        """The waits between five attempts, each of which ``treat`` ends."""
        self.connection.startService()
        for attempts in range(1, 5):
            treat()
            self.assertIsNone(self.connection.client)
            for _ in range(10):
                if len(self.endpoint.attempts) == attempts:
                    self.clock.advance(1)
        return [later - earlier for earlier, later in pairwise(self.endpoint.attempts)]

    def test_refused_attempts_back_off_and_each_is_reported(self):
        self.endpoint.error = ConnectionRefusedError()
        self.assertEqual(self.gaps_when(lambda: None), [1, 2, 3, 4])
        self.assertEqual(
            self.observer.reasons, ["the connection was refused: is the server running?"] * 5
        )

    def test_a_server_that_accepts_and_drops_is_backed_off_from(self):
        self.assertEqual(self.gaps_when(lambda: self.endpoint.wires[-1].hang_up()), [1, 2, 3, 4])
        self.assertEqual((self.observer.clients, len(self.observer.reasons)), ([], 4))

    def test_a_server_that_welcomes_and_drops_is_backed_off_from(self):
        def treat():
            self.endpoint.wires[-1].welcome()
            self.endpoint.wires[-1].hang_up()

        self.assertEqual(self.gaps_when(treat), [1, 2, 3, 4])

    def test_a_connection_that_lasted_is_retried_soon(self):
        def treat():
            self.endpoint.wires[-1].welcome()
            self.assertIs(self.connection.client, self.observer.clients[-1])
            self.clock.advance(10)
            self.endpoint.wires[-1].hang_up()

        self.assertEqual(self.gaps_when(treat), [11] * 4)

    def test_the_default_wait_is_capped(self):
        self.assertTrue(10 <= RETRY_POLICY(10_000) < 11)

    def test_stopping_quits_and_leaves_nothing_running(self):
        self.connection.startService()
        [wire] = self.endpoint.wires
        wire.welcome()
        stopping = self.connection.stopService()
        self.assertNoResult(stopping)
        self.clock.advance(0)
        self.successResultOf(stopping)
        self.assertEqual((wire.taken(), self.clock.getDelayedCalls()), (["QUIT"], []))

    def test_stopping_while_signing_on_closes_the_socket(self):
        self.connection.startService()
        stopping = self.connection.stopService()
        self.clock.advance(0)
        self.successResultOf(stopping)
        self.assertTrue(self.endpoint.wires[0].disconnecting)
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_an_observer_that_fails_on_connecting_gets_another_chance(self):
        self.observer.connected = lambda client: 1 / 0
        self.connection.startService()
        self.endpoint.wires[0].welcome()
        self.clock.pump([0, 1])
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 1)
        self.assertEqual(len(self.endpoint.wires), 2)
