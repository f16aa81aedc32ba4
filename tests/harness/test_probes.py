from twisted.internet.defer import Deferred, TimeoutError

from culture.client.connection import connect
from culture.client.probe import Prober
from culture.client.registration import Login
from culture.testing.lines import PASSWORD
from tests.harness.case import AgentCase


class ProbeTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent()
        self.prober = Prober(self.clock)
        login = Login("spark-ori", PASSWORD)
        self.client = self.result(connect(self.clock, self.network.endpoint(), login, self.prober))

    def test_a_probe_is_answered_and_leaves_nothing_to_read(self):
        self.result(self.prober.ping(self.client, "spark-a", 15))
        self.assertEqual(self.result(self.client.history("LATEST", "spark-a", "*", "9")), [])
        self.assertEqual([chat for chat in self.ori.chats if chat.direct], [])
        self.assertEqual(self.agent.prompts, [])

    def test_the_servers_echo_is_no_answer(self):
        pinging = Deferred.fromCoroutine(self.prober.ping(self.client, "spark-eve", 15))
        self.advance(15)
        self.failureResultOf(pinging, TimeoutError)
