from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.message import Message
from tests.chaos.checker import Asked, check, check_table

ASKED = Asked("job-1", "q", "spark-ori", "spark-a", "#general")


def ending(msgid="r", target="#general", text="echo: do job-1", state="done", command="PRIVMSG"):
    tags = {"msgid": msgid, "+reply": "q", "+culture.dev/state": state}
    return Message(command, (target, text), tags, "spark-a!a@host")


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


def row(**changes):
    return {"agent": "spark-a", "msgid": "q", "state": "done", "answer": "r"} | changes


class TableCheckerTests(SynchronousTestCase):
    def faults(self, *rows, line=None):
        return list(check_table([ASKED], [line or ending()], rows))

    def test_passes_a_row_that_two_people_read_and_a_third_may_not(self):
        self.assertEqual(self.faults(row(), row(), row(msgid=None, answer=None)), [])

    def test_finds_a_missing_row(self):
        self.assertEqual(self.faults(), ["without a row"])

    def test_finds_a_row_left_open(self):
        self.assertEqual(self.faults(row(state="working")), ["left open in the table"])

    def test_finds_another_ending(self):
        self.assertEqual(self.faults(row(state="failed")), ["with another ending in the table"])

    def test_finds_a_wrong_or_missing_answer(self):
        for answer in ("s", None):
            self.assertEqual(self.faults(row(answer=answer)), ["with another answer in the table"])

    def test_a_notice_is_no_answer(self):
        line = ending(state="interrupted", command="NOTICE")
        self.assertEqual(self.faults(row(state="interrupted", answer=None), line=line), [])
        self.assertEqual(
            self.faults(row(state="interrupted"), line=line), ["with another answer in the table"]
        )

    def test_finds_a_row_of_an_agent_that_was_not_asked(self):
        self.assertEqual(self.faults(row(), row(agent="spark-b")), ["in the table but never asked"])
