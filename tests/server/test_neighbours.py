"""Searches and seats, where other people have much more of the same."""

import random

from culture.server.store.channels import StoredChannels
from culture.server.store.history import END
from culture.server.store.scopes import IN_PLACE, Scope
from culture.server.store.search import matches
from culture.sqlite import snapshot
from tests.server.case import ServerCase
from tests.server.test_history import HistoryCase


class SearchTests(HistoryCase):
    def search(self, channel, text, after=0):
        """The texts that are found, and about how many instructions SQLite ran."""
        steps = []
        with snapshot(self.network.server.database.path) as connection:
            connection.set_progress_handler(lambda: steps.append(None), 10)
            events = list(matches(connection, Scope(IN_PLACE, (channel,), after), [text], END))
        return [event.text for event in events], 10 * len(steps)

    def test_it_finds_what_a_scan_would(self):
        chance = random.Random(1)
        channels, words = ("#general", "#mid", "#rare"), ("alpha", "beta", "gamma", "delta")
        self.ori.send("JOIN #mid,#rare")
        said = []
        for number in range(1500):
            [channel] = chance.choices(channels, (10, 3, 0.4))
            text = f"{chance.choices(words, (20, 6, 1, 0.1))[0]} {number}"
            self.say(text, target=channel)
            said.append((self.network.server.log.position, channel, text))
            if number == 1400:
                self.network.advance(120)  # The rest is not in the index.
        for channel in channels:
            for word in (*words, "a 1", "ta", "absent"):
                after = chance.choice((0, chance.randrange(1500)))
                expected = [t for at, c, t in said if c == channel and word in t and at > after]
                self.assertEqual(self.search(channel, word, after)[0], expected[::-1])

    def test_more_matches_in_a_big_channel_add_no_work_to_a_small_one_or_an_absent_phrase(self):
        self.ori.send("JOIN #small")
        self.say("the first deploy", *["quiet"] * 120, target="#small")
        work = []
        for count in (300, 2700):
            self.say(*["deploy"] * count)
            self.network.advance(120)
            found, small = self.search("#small", "deploy")
            self.assertEqual(found, ["the first deploy"])
            work.append((small, self.search("#general", "absent")[1]))
        for before, after in zip(*work, strict=True):
            self.assertLess(after, before * 1.5)


class SeatTests(ServerCase):
    def test_the_stored_seats_are_those_in_memory_after_any_changes(self):
        chance = random.Random(1)
        clients = {
            name: self.client(name, account=name != "eve") for name in ("a", "b", "c", "eve")
        }
        server = self.network.server
        for _ in range(400):
            other = f"spark-{chance.choice(list(clients))}"
            modes = [f"MODE #c {change} {other}" for change in ("+o", "-o", "+v", "-v")]
            lines = ["JOIN #c", "JOIN #c", "PART #c", f"KICK #c {other}", chance.choice(modes)]
            chance.choice(list(clients.values())).send(chance.choice(lines))
            live = [each.settings for each in server.network.channels.values()]
            self.assertEqual(
                [each.regulars for each in StoredChannels(server.database).load()],
                [each.regulars for each in live if not each.blank],
            )
