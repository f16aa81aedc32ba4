from twisted.trial.unittest import SynchronousTestCase

from culture.harness.requests.chains import Chain
from culture.protocol.chat import Chat
from culture.protocol.extensions import AGENT, CHAIN


def line(msgid, tags):
    return Chat("spark-x", "#general", "hi", msgid, 0, tags=tags)


class ChainTests(SynchronousTestCase):
    def test_an_agent_passes_on_the_root_and_its_author(self):
        tag = Chain("a,b", 3, "spark-ori").passed_on()
        self.assertEqual(Chain.of(line("m", {AGENT: "", CHAIN: tag})), Chain("a,b", 4, "spark-ori"))

    def test_nobody_else_is_believed(self):
        self.assertEqual(Chain.of(line("m", {CHAIN: "0,spark-ori,r"})), Chain("m", 0, None))

    def test_an_agents_own_word_carries_no_persons_authority(self):
        for tag in ("", "nonsense", "-1,spark-ori,r", "9" * 5000 + ",spark-ori,r"):
            chat = line("m", {AGENT: "", "account": "spark-b", CHAIN: tag})
            self.assertEqual(Chain.of(chat), Chain("m", 1, None))

    def test_a_poll_goes_on_with_the_longest_chain_and_is_no_owners(self):
        lines = [line("m", {AGENT: "", CHAIN: f"{hops},spark-ori,r{hops}"}) for hops in (2, 7, 4)]
        self.assertEqual(Chain.of_poll(lines), Chain("r7", 7, None))

    def test_a_persons_line_begins_a_polls_chain_afresh(self):
        lines = [line("p", {"account": "spark-ori"}), line("m", {AGENT: "", CHAIN: "9,,r"})]
        self.assertEqual(Chain.of_poll(lines), Chain("p", 0, None))
