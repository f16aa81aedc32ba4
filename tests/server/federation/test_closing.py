"""Closing a channel that peers have already, to people or to the peers themselves."""

from tests.server.case import texts
from tests.server.federation.memory import MemoryCase


class ClosingTests(MemoryCase):
    def rooms(self, client):
        client.take()
        return [line.params[0] for line in client.ask("ROOMS") if line.command == "ROOMS"]

    def test_one_who_slips_into_a_secret_channel_as_its_door_is_shut_is_put_out(self):
        self.pair()
        self.alice.send("MODE #ops +s")
        self.wire.stalled = True
        self.alice.send("MODE #ops +i", "PRIVMSG #ops :hush")
        carol = self.person(self.thor, "carol")
        self.wire.stalled = False
        self.spark.pump()
        self.assertEqual([line.command for line in carol.take()], ["MODE", "KICK"])
        self.assertEqual(texts(self.bob.take()), ["hush"])

    def test_archiving_a_room_puts_out_a_peers_account_that_is_offline(self):
        self.pair()
        self.alice.send("ROOMCREATE #ops", "MODE #ops +i")
        self.bob.send("QUIT")
        self.alice.send("ROOMARCHIVE #ops")
        self.assertEqual(self.thor.server.network.channel_named("#ops").settings.regulars, {})

    def test_a_room_that_its_owners_server_keeps_to_itself_is_listed_only_there(self):
        self.pair()
        self.alice.send("ROOMCREATE #ops :purpose=plans", "ROOMCREATE #other")
        self.assertEqual(self.rooms(self.bob), ["#ops", "#other"])
        self.alice.send("MODE #ops +R")
        self.assertEqual(self.rooms(self.bob), ["#other"])
        self.alice.send("MODE #ops -R")
        self.assertEqual(self.rooms(self.bob), ["#ops", "#other"])

    def test_another_server_that_stops_sharing_a_room_does_not_end_it(self):
        self.pair()
        self.alice.send("ROOMCREATE #ops", "MODE #ops +o thor-bob")
        self.bob.send("MODE #ops +R")
        self.assertEqual(self.rooms(self.alice), ["#ops"])
