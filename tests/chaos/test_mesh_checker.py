from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.message import Message
from tests.chaos.mesh_checker import compare


def line(number, time="t"):
    return Message("PRIVMSG", ("#c", "x"), {"msgid": f"{number}.spark", "time": time}, "spark-a")


SAID = [line(1), line(2)]


class MeshCheckerTests(SynchronousTestCase):
    def faults(self, copy, heard=()):
        histories = {"spark": SAID, "thor": copy}
        return list(compare({"spark": SAID}, histories, {"spark": {}, "thor": dict(heard)}))

    def test_passes_a_true_copy(self):
        self.assertEqual(self.faults(SAID, {"1.spark": 1}), [])

    def test_finds_each_kind_of_fault(self):
        self.assertEqual(self.faults(SAID[:1]), ["lost"])
        self.assertEqual(self.faults([*SAID, line(2)]), ["doubled"])
        self.assertEqual(self.faults(SAID, {"1.spark": 2}), ["doubled"])
        self.assertEqual(self.faults(SAID[::-1]), ["out of order"])
        self.assertEqual(self.faults([line(1), line(2, "later")]), ["with another time"])
