from twisted.trial.unittest import SynchronousTestCase

from culture.harness.sessions.breaker import Breaker


class BreakerTests(SynchronousTestCase):
    def test_three_crashes_in_five_minutes_trip_it_and_pauses_grow_to_an_hour(self):
        breaker = Breaker()
        waits = [breaker.crashed(now) for now in (0, 100, 299, 1000, 9000, 20000, 30000, 40000)]
        self.assertEqual(waits, [1, 2, 300, 600, 1200, 2400, 3600, 3600])

    def test_rare_crashes_never_trip_it(self):
        breaker = Breaker()
        for now in range(0, 10_000, 200):
            breaker.crashed(now)
        self.assertFalse(breaker.tripped)
