import math
from datetime import datetime, time
from zoneinfo import ZoneInfo

from twisted.trial.unittest import SynchronousTestCase

from culture.harness.oversight.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")
NIGHT = Schedule(time(23), time(8), BERLIN)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


class ScheduleTests(SynchronousTestCase):
    def test_sleep_runs_across_midnight(self):
        self.assertEqual(NIGHT.phase(at("2026-06-01 22:59")), (False, at("2026-06-01 23:00")))
        self.assertEqual(NIGHT.phase(at("2026-06-01 23:00")), (True, at("2026-06-02 08:00")))
        self.assertEqual(NIGHT.phase(at("2026-06-02 07:59")), (True, at("2026-06-02 08:00")))
        self.assertEqual(NIGHT.phase(at("2026-06-02 08:00")), (False, at("2026-06-02 23:00")))

    def test_sleep_within_a_day(self):
        siesta = Schedule(time(13), time(14), BERLIN)
        self.assertEqual(siesta.phase(at("2026-06-01 13:30")), (True, at("2026-06-01 14:00")))
        self.assertEqual(siesta.phase(at("2026-06-01 23:30")), (False, at("2026-06-02 13:00")))

    def test_it_wakes_at_eight_on_the_nights_that_clocks_change(self):
        for evening, hours in (("2026-03-28 23:00", 8), ("2026-10-24 23:00", 10)):
            self.assertEqual(NIGHT.phase(at(evening)).until - at(evening), hours * 3600)

    def test_a_sleep_that_the_clock_skips_does_not_last_all_day(self):
        nap = Schedule(time(2, 30), time(3), BERLIN)
        self.assertEqual(nap.phase(at("2026-03-29 01:00")), (False, at("2026-03-30 02:30")))

    def test_no_start_or_no_length_means_no_sleep(self):
        for schedule in (Schedule(None, time(8)), Schedule(time(8), time(8))):
            self.assertEqual(schedule.phase(at("2026-06-01 03:00")), (False, math.inf))
