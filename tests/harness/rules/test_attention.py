import math

from twisted.trial.unittest import SynchronousTestCase

from culture.config import daemon
from culture.config.daemon import Attention, Bands
from culture.harness.chat.attention import Band, Cadence, ChannelAttention


def intervals(base=None, own=None, poll_interval=None):
    """From hot to idle."""
    cadence = Cadence.configured(base, own, poll_interval)
    return [cadence.intervals[band] for band in reversed(Band)]


class CadenceTests(SynchronousTestCase):
    def test_the_defaults(self):
        self.assertEqual(intervals(), [30, 120, 300, 600])

    def test_poll_interval_is_the_idle_interval_and_caps_the_others(self):
        self.assertEqual(intervals(poll_interval=60), [30, 60, 60, 60])
        self.assertEqual(intervals(poll_interval=900), [30, 120, 300, 900])

    def test_an_attention_block_takes_over_from_poll_interval(self):
        self.assertEqual(intervals(Attention(), poll_interval=60), [30, 120, 300, 600])

    def test_without_attention_the_interval_is_fixed_or_there_is_none(self):
        off = Attention(enabled=False)
        self.assertEqual(intervals(off, poll_interval=45), [45] * 4)
        self.assertEqual(intervals(off), [math.inf] * 4)
        self.assertEqual(intervals(Attention(enabled=True), off), [math.inf] * 4)

    def test_zero_means_mentions_only(self):
        self.assertEqual(intervals(Attention(enabled=True), poll_interval=0), [math.inf] * 4)

    def test_an_agents_band_replaces_the_same_band_of_the_daemons(self):
        base = Attention(bands=Bands(hot=daemon.Band(5, 50), warm=daemon.Band(70)))
        own = Attention(bands=Bands(hot=daemon.Band(10)))
        self.assertEqual(intervals(base, own), [10, 70, 300, 600])
        self.assertEqual(Cadence.configured(base, own, None).holds[Band.HOT], 120)


class AttentionTests(SynchronousTestCase):
    def setUp(self):
        self.attention = ChannelAttention(Cadence.configured(None, None, None))

    def test_a_mention_makes_it_hot_and_it_cools_band_by_band(self):
        self.attention.mentioned(1000)
        self.assertEqual(
            [self.attention.band(1000 + later).name for later in (119, 120, 419, 420, 1019, 1020)],
            ["HOT", "WARM", "WARM", "COOL", "COOL", "IDLE"],
        )

    def test_nothing_is_due_without_news(self):
        self.attention.mentioned(1000)
        self.assertEqual(self.attention.due, math.inf)

    def test_talk_warms_a_channel_where_it_took_part_up_to_warm(self):
        self.attention.spoke(1000)
        bands = []
        for now in (1001, 1002, 1003):
            self.attention.heard_news(now)
            bands.append(self.attention.band(now))
        self.assertEqual(bands, [Band.COOL, Band.WARM, Band.WARM])
        self.assertEqual(self.attention.due, 1002 + 120)

    def test_talk_after_the_thread_window_leaves_it_idle(self):
        self.attention.spoke(1000)
        self.attention.heard_news(2801)
        self.assertEqual(self.attention.due, 2801 + 600)

    def test_a_mention_brings_waiting_news_forward(self):
        self.attention.heard_news(1000)
        self.attention.mentioned(1010)
        self.assertEqual(self.attention.due, 1040)
