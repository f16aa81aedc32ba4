"""Owners and strangers across links."""

import json
from dataclasses import replace

from culture.config.machine import MachineConfig
from culture.config.mesh import Link, Mesh, Nats
from culture.config.problems import ConfigError
from culture.protocol.extensions import STRANGER
from culture.server.commands import arrivals
from culture.server.core import identities, members
from culture.server.federation import peer
from culture.server.federation.owners import OwnerList
from culture.server.federation.sending import feed
from culture.server.federation.settings import read_plan
from culture.server.federation.wire import frames
from culture.server.federation.wire.frames import Heartbeat
from tests.server.federation.case import SECRET
from tests.server.federation.memory import MemoryCase
from tests.server.test_owners import lines
from tests.server.test_strangers import tagged


class OwnersCase(MemoryCase):
    def owners(self, network):
        client = network.client("asker", account=True)
        listed = [line.params[1] for line in client.ask("OWNERS") if line.command == "OWNER"]
        client.send("QUIT")
        return listed

    def set_owner(self, network, name, owner=True):
        accounts = network.server.accounts
        accounts.set_owner(accounts.find(name), owner)

    def owned_pair(self, *trusts, **settings):
        self.pair(*trusts, **settings)
        self.set_owner(self.spark, "alice")
        self.set_owner(self.thor, "bob")
        self.spark.advance(2)

    def restart_spark(self, **links):
        """With thor out of reach."""
        self.thor.stop()
        self.spark.stop()
        links = {name: Link(trust=trust, secret=SECRET) for name, trust in links.items()}
        self.spark.machine = replace(self.spark.machine, links=links)
        self.spark.start()


class OwnLinkTests(OwnersCase):
    def test_only_the_side_that_says_own_takes_the_others_owners(self):
        self.owned_pair("own", "full")
        self.assertEqual(self.owners(self.spark), ["spark-alice", "thor-bob"])
        self.assertEqual(self.owners(self.thor), ["thor-bob"])
        self.assertEqual(self.peer(self.spark, "thor").status()["trust"], "own")

    def test_own_shares_what_full_shares(self):
        self.pair("own", "own")
        self.bob.send("ROOMCREATE #r :purpose=Tests", "ROOMINVITE #r spark-alice")
        self.assertEqual(len(self.alice.take("ROOMINVITE")), 1)

    def test_a_restricted_peer_is_told_of_no_owner(self):
        self.owned_pair("own", "restricted")
        self.assertEqual(self.owners(self.spark), ["spark-alice"])

    def test_a_change_crosses_within_two_seconds(self):
        self.owned_pair("own", "own")
        self.alice.ask("OWNERS")
        self.set_owner(self.thor, "bob", False)
        self.spark.advance(2)
        self.assertEqual(lines(self.alice.take()), ["OWNER - thor-bob"])

    def test_a_change_comes_before_a_later_message_even_if_no_pulse_does(self):
        self.owned_pair("own", "own")
        self.alice.ask("OWNERS")
        self.patch(self.peer(self.thor, "spark"), "pulse", lambda: None)
        self.set_owner(self.thor, "bob", False)
        self.bob.send("PRIVMSG #ops :hi")
        self.assertEqual(lines(self.alice.take()), ["OWNER - thor-bob", "PRIVMSG #ops hi"])

    def test_a_late_frame_brings_no_owner_back(self):
        self.owned_pair("own", "own")
        replica, intake = self.thor.server.mesh.replica, self.peer(self.thor, "spark").intake
        owners = replica.owners.ours("own")
        late = Heartbeat(replica.outgoing.run, 0, intake.have, intake.ticket, owners=owners)
        self.set_owner(self.thor, "bob", False)
        self.spark.advance(2)
        self.peer(self.spark, "thor").received(frames.encode(late))
        self.assertEqual(replica.owners.theirs(), {"spark-alice"})
        self.assertEqual(self.spark.server.mesh.replica.owners.theirs(), set())

    def test_a_peer_names_only_its_own_accounts(self):
        self.pair("own", "own")
        claimed = OwnerList(1, ("spark-alice", "odin-kim", "thor-bob"))
        self.patch(self.thor.server.mesh.replica.owners, "ours", lambda trust: claimed)
        self.spark.advance(10)
        self.assertEqual(self.owners(self.spark), ["thor-bob"])

    def test_owners_are_not_passed_on(self):
        own = Link(trust="own", secret=SECRET)
        thor = self.serve("thor", "spark", "odin", link=own)
        spark, odin = (self.serve(name, "thor", link=own) for name in ("spark", "odin"))
        odin.add_account("kim", owner=True)
        self.dial(spark, thor)
        self.dial(odin, thor)
        thor.advance(20)
        self.assertEqual((self.owners(thor), self.owners(spark)), (["odin-kim"], []))

    def test_the_last_list_holds_through_a_split_and_is_then_brought_up_to_date(self):
        self.owned_pair("own", "own")
        with self.split():
            self.set_owner(self.thor, "bob", False)
            self.assertEqual(self.owners(self.spark), ["spark-alice", "thor-bob"])
        self.assertEqual(self.owners(self.spark), ["spark-alice"])

    def test_it_outlives_a_restart_but_not_a_lower_trust(self):
        self.owned_pair("own", "own")
        for trust, expected in (("own", ["thor-bob"]), ("full", []), ("own", [])):
            self.restart_spark(thor=trust)
            self.assertEqual(self.owners(self.spark), ["spark-alice", *expected])

    def test_it_does_not_outlive_the_link(self):
        self.owned_pair("own", "own")
        for links in ({}, {"thor": "own"}):
            self.restart_spark(**links)
            self.assertEqual(self.owners(self.spark), ["spark-alice"])

    def test_a_nats_peer_cannot_be_both_own_and_restricted(self):
        nats = Nats(("nats://localhost:4222",), restricted=("thor",), own=("Thor",))
        home = self.serve("spark").home
        error = self.assertRaises(ConfigError, read_plan, MachineConfig(mesh=Mesh(nats=nats)), home)
        self.assertIn("both own and restricted", str(error))


class LinkedStrangerTests(OwnersCase):
    def as_an_older_version(self):
        """No server vouches for a guest, tags one, or tells of its owners."""

        def encode(frame):
            fields = json.loads(frames.encode(frame))
            fields.pop("owners", None)
            for event in fields.get("state", ()):
                event.get("data", {}).pop("tags_strangers", None)
            return json.dumps(fields).encode()

        self.patch(feed, "encode", encode)
        self.patch(peer, "encode", encode)
        self.patch(arrivals, "OWN_GUEST", identities.GUEST)
        self.patch(members, "is_stranger", lambda identity: False)

    def writers(self, *rooms):
        return [self.bob.ask(f"ROOMMETA {room} purpose_by")[0].params[-1] for room in rooms]

    def test_the_tag_crosses_and_an_own_users_guest_gets_none(self):
        self.pair(guests="loopback")
        with self.split():
            for name in ("eve", "me"):
                guest = self.spark.client(name, join="#ops", stranger=name == "eve")
                guest.send(f"PRIVMSG #ops :{name}", f"ROOMCREATE #{name} :purpose=x", "QUIT")
        self.assertEqual(tagged(self.bob.take(), "PRIVMSG"), [("eve", True), ("me", False)])
        self.assertEqual(self.writers("#eve", "#me"), [f"spark-eve {STRANGER}", "spark-me"])

    def test_an_older_peer_links_with_no_owners_and_its_guests_are_strangers(self):
        self.as_an_older_version()
        self.owned_pair("own", "own")
        self.spark.client("me", join="#ops").send("PRIVMSG #ops :guest")
        self.alice.send("PRIVMSG #ops :account")
        self.assertEqual(tagged(self.bob.take(), "PRIVMSG"), [("guest", True), ("account", False)])
        self.assertEqual(self.owners(self.thor), ["thor-bob"])

    def test_a_room_that_an_older_peers_guest_made_before_the_link_is_a_strangers(self):
        self.as_an_older_version()
        spark = self.serve("spark")
        spark.client("me").send("ROOMCREATE #me :purpose=x")
        self.person(spark, "alice").send("ROOMCREATE #alice :purpose=x")
        spark.stop()
        spark.machine = replace(spark.machine, links={"thor": Link(secret=SECRET)})
        spark.start()
        thor = self.serve("thor", "spark")
        self.dial(thor, spark)
        self.bob = self.person(thor, "bob")
        self.assertEqual(
            self.writers("#me", "#alice"),
            [f"spark-me {STRANGER}", "spark-alice account=spark-alice"],
        )
