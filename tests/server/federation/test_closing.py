"""Closing a channel that peers have already, to people or to the peers themselves."""

from tests.server.case import commands, texts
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

    def assertPutsOutWhoSlipsIn(self):
        with self.split():
            eve = self.thor.client("eve", join="#ops")
            self.alice.send("MODE #ops +i", "PRIVMSG #ops :hush")
        lines = eve.take()
        self.assertEqual((texts(lines), commands(lines)[-1]), ([], "KICK"))
        self.assertEqual(texts(self.bob.take()), ["hush"])

    def test_one_who_slips_into_a_marked_channel_is_put_out(self):
        self.pair()
        self.alice.send("MODE #ops +S thor")
        self.assertPutsOutWhoSlipsIn()

    def test_one_who_slips_in_is_put_out_between_servers_that_restrict_each_other(self):
        self.pair("restricted", "restricted")
        self.alice.send("MODE #ops +S thor")
        self.bob.send("MODE #ops +S spark", "MODE #ops -o thor-bob")
        self.assertPutsOutWhoSlipsIn()

    def test_a_restricted_server_puts_out_no_operator_by_closing(self):
        self.pair(thor_gives="restricted")
        self.bob.send("MODE #ops +S spark")
        with self.split():
            eve = self.thor.client("eve", join="#ops")
            self.bob.send("MODE #ops +o thor-eve")
            self.alice.send("MODE #ops +i")
        self.assertIn(("#ops", "+i"), [line.params for line in eve.take()])
        self.assertEqual(commands(eve.ask("PART #ops")), ["PART"])

    def test_marking_a_closed_channel_lets_in_those_on_the_server_that_it_names(self):
        self.pair("restricted")
        self.alice.send("MODE #ops +i", "MODE #ops +S thor")
        self.alice.send("PRIVMSG #ops :welcome")
        self.assertEqual(texts(self.bob.take()), ["welcome"])

    def test_a_channel_made_and_closed_in_a_split_leaves_its_public_namesake_alone(self):
        self.pair()
        with self.split():
            self.bob.send("JOIN #new")
            self.alice.send("JOIN #new", "PRIVMSG #new :open", "MODE #new +i", "PRIVMSG #new :hush")
        self.assertEqual(texts(self.bob.take()), ["open"])
        self.assertEqual(self.bob.ask("MODE #new")[0].params[1:], ("#new", "+n"))
        self.assertIn("#new is another channel on spark", str(self.bob.ask("MESH")))

    def test_a_thread_that_is_promoted_in_a_local_channel_keeps_its_name_at_home(self):
        self.pair()
        self.alice.send("MODE #ops +R", "THREAD CREATE #ops layoffs :who goes?")
        head = self.spark.server.mesh.replica.outgoing.head()
        self.alice.send("THREADCLOSE PROMOTE #ops layoffs")
        self.assertIn("@spark-alice", str(self.alice.ask("NAMES #ops-layoffs")))
        self.assertEqual(self.spark.server.mesh.replica.outgoing.head(), head)

    def test_a_moderated_channel_holds_against_a_restricted_server(self):
        self.pair("restricted", "restricted")
        self.alice.send("MODE #ops +Sm thor")
        self.bob.send("MODE #ops +S spark")
        self.thor.client("eve", join="#ops").send("PRIVMSG #ops :unvoiced")
        self.bob.send("PRIVMSG #ops :an operator")
        self.assertEqual(texts(self.alice.take()), ["an operator"])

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
