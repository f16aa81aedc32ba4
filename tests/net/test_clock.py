"""The monotonic reactor, and the wall time that can be trusted."""

import random
import time

from twisted.internet.selectreactor import SelectReactor
from twisted.trial.unittest import SynchronousTestCase

from culture.net.clock import SettledTime, use_monotonic_time, wall_time

HOUR, DAY = 3600, 86400


class ReactorTests(SynchronousTestCase):
    def test_setting_the_wall_clock_moves_no_timer(self):
        wall = [time.time()]
        self.patch(time, "time", lambda: wall[0])
        reactor = SelectReactor()
        self.addCleanup(reactor.waker.connectionLost, None)
        use_monotonic_time(reactor)
        reactor.callLater(100, self.fail)
        for step in (HOUR, -2 * HOUR):
            wall[0] += step
            reactor.runUntilCurrent()
            self.assertEqual((round(reactor.timeout(), -2), wall_time(reactor)), (100, wall[0]))


class SettledTimeTests(SynchronousTestCase):
    def test_a_jump_is_believed_after_a_day_of_running(self):
        settled, wall = SettledTime(0).after(0, 40 * DAY), 40 * DAY
        for hour in range(1, 25):
            self.assertEqual(settled.now, (hour - 1) * HOUR)
            settled = settled.after(HOUR, wall + hour * HOUR)
        self.assertEqual(settled, SettledTime(41 * DAY))

    def test_a_machine_that_sleeps_every_night_still_catches_up(self):
        settled, wall = SettledTime(0), 0
        for hour in range(8 * 100):
            wall += HOUR if hour % 8 else 17 * HOUR
            settled = settled.after(HOUR, wall)
            self.assertLess(wall - settled.now, 5 * DAY)

    def test_it_is_never_ahead_of_the_truth_if_each_jump_is_mended_within_a_day(self):
        chance, settled, truth = random.Random(1), SettledTime(0), 0
        for _ in range(200):
            for error in [chance.uniform(-9, 40) * DAY] * chance.randrange(23) + [0] * 25:
                truth += HOUR
                settled = settled.after(HOUR, truth + error)
                self.assertLessEqual(settled.now, truth + 1)
