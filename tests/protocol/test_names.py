from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.names import fold, full_nick, is_channel, is_nick


class NameTests(SynchronousTestCase):
    def test_only_ascii_letters_fold(self):
        self.assertEqual(fold("Spark-É[A]"), "spark-É[a]")

    def test_nicks(self):
        good, bad = ["a", "spark-a2", "[x]"], ["", "2a", "a b", "a,b", "a\n", "#a", "a" * 49]
        self.assertEqual(list(filter(is_nick, good + bad)), good)

    def test_channels(self):
        good, bad = (
            ["#a", "##", "#漢"],
            ["#", "a", "#a b", "#a,#b", "#a\n", "#\x07", "#" + "漢" * 22],
        )
        self.assertEqual(list(filter(is_channel, good + bad)), good)

    def test_the_prefix_is_added_once(self):
        names = ["a", "Spark-a", "sparkle"]
        self.assertEqual(
            [full_nick("spark", name) for name in names], ["spark-a", "Spark-a", "spark-sparkle"]
        )
