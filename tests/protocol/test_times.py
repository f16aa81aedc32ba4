from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.times import format_time, parse_time
from tests.protocol.samples import randoms


class TimeTests(SynchronousTestCase):
    def test_the_form_is_fixed(self):
        self.assertEqual(format_time(86400), "1970-01-02T00:00:00.000Z")

    def test_every_millisecond_survives(self):
        for random in randoms(2000):
            seconds = random.randrange(4_000_000_000_000) / 1000
            self.assertEqual(parse_time(format_time(seconds)), seconds)

    def test_a_time_without_a_zone_is_refused(self):
        for text in ["2026-01-01T00:00:00", "yesterday", ""]:
            self.assertRaises(ValueError, parse_time, text)
