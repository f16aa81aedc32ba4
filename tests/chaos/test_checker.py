from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.message import Message
from tests.chaos.checker import Asked, check

ASKED = Asked("job-1", "q", "spark-ori", "spark-a", "#general")


def ending(msgid="r", target="#general", text="echo: do job-1", state="done"):
    tags = {"msgid": msgid, "+reply": "q", "+culture.dev/state": state}
    return Message("PRIVMSG", (target, text), tags, "spark-a!a@host")


class CheckerTests(SynchronousTestCase):
    def faults(self, stored, prompts=("do job-1",), live=()):
        return list(check([ASKED], stored, live, prompts).faults)

    def test_passes_one_answer_that_two_people_read(self):
        self.assertEqual(self.faults([ending(), ending()], live=["r"]), [])

    def test_a_notice_of_delay_is_no_outcome(self):
        self.assertEqual(self.faults([ending(state="queued")]), ["without an outcome"])

    def test_finds_a_second_run(self):
        self.assertEqual(self.faults([ending()], ["do job-1", "do job-1"]), ["run twice"])

    def test_finds_a_doubled_reply(self):
        self.assertEqual(self.faults([ending(), ending("s")]), ["with a doubled reply"])

    def test_finds_a_reply_in_the_wrong_place(self):
        self.assertEqual(self.faults([ending(target="#ops")]), ["answered in the wrong place"])

    def test_finds_the_answer_to_another_request(self):
        self.assertEqual(self.faults([ending(text="echo: job-10")]), ["given another's answer"])

    def test_finds_a_message_that_was_delivered_and_then_lost(self):
        self.assertEqual(self.faults([ending()], live=["lost"]), ["seen but not stored"])
