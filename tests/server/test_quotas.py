"""Nobody can use up the channels or the rooms."""

from culture.config.server import Limits
from culture.server.actions import rooms
from tests.server.case import ServerCase, commands


class ShareCase(ServerCase):
    settings = {"limits": Limits(channels=40), "guests": "loopback"}

    def flood(self, client, prefix, count=50):
        """Make channels that outlast their maker. Returns how many were made."""
        return sum(self.make(client, f"#{prefix}{number}") for number in range(count))

    def make(self, client, name):
        return "405" not in commands(
            client.ask(f"JOIN {name}", f"TOPIC {name} :mine", f"PART {name}")
        )

    def account(self, name, **kind):
        self.network.add_account(name, **kind)
        return self.client(name, account=True)


class SharedTests:
    def test_one_guest_leaves_room_for_everyone_else(self):
        self.assertEqual(self.flood(self.client("eve"), "e"), 4)
        self.assertTrue(self.make(self.client("kim"), "#kim"))
        self.assertTrue(self.make(self.account("bob"), "#bob"))

    def test_a_stranger_who_keeps_reconnecting_leaves_room_for_accounts_and_own_guests(self):
        guests = (self.client(f"eve{number}", stranger=True) for number in range(20))
        self.assertEqual(sum(self.flood(each, f"e{at}-", 3) for at, each in enumerate(guests)), 10)
        self.assertTrue(self.make(self.client("kim"), "#kim"))
        self.assertTrue(self.make(self.account("bob"), "#bob"))

    def test_a_share_outlives_a_restart(self):
        self.assertEqual(self.flood(self.account("bob"), "b"), 4)
        self.restart()
        self.assertFalse(self.make(self.client("bob", account=True), "#more"))

    def test_owners_and_agents_have_room_when_many_accounts_have_filled_the_server(self):
        made = [self.flood(self.account(f"u{number}"), f"u{number}-", 4) for number in range(11)]
        self.assertEqual(made, [4] * 10 + [0])
        self.assertEqual(self.flood(self.account("ori", owner=True), "o"), 50)
        self.assertEqual(self.flood(self.account("a", agent=True), "a"), 4)


class ChannelTests(ShareCase, SharedTests):
    def test_an_agent_that_has_used_its_share_can_make_the_alerts_channel(self):
        agent = self.account("a", agent=True)
        self.flood(agent, "a")
        self.assertIn("JOIN", commands(agent.ask("JOIN #alerts")))

    def test_a_channel_that_is_gone_counts_no_more(self):
        bob = self.account("bob")
        self.flood(bob, "b")
        bob.send("JOIN #b0", "TOPIC #b0 :", "PART #b0")
        self.assertEqual(self.flood(bob, "new"), 1)


class RoomTests(ShareCase, SharedTests):
    settings = {"guests": "loopback"}

    def setUp(self):
        self.patch(rooms, "MAX_ROOMS", 40)
        super().setUp()

    def make(self, client, name):
        return "ROOMCREATED" in commands(client.ask(f"ROOMCREATE {name}", f"PART {name}"))

    def test_each_archive_of_one_name_gets_the_next_number(self):
        bob = self.account("bob")
        names = [bob.ask("ROOMCREATE #r", "ROOMARCHIVE #r")[-1].params[1] for _ in range(20)]
        self.assertEqual(names, ["#r-archived", *(f"#r-archived-{at}" for at in range(2, 21))])

    def test_an_archived_room_counts_no_more(self):
        bob = self.account("bob")
        self.flood(bob, "b")
        bob.send("ROOMARCHIVE #b0")
        self.assertEqual(self.flood(bob, "new"), 1)
