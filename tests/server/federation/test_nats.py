"""What is particular to the NATS carrier."""

import shutil
from datetime import UTC, datetime

from twisted.internet import reactor

from culture.net.certificates import self_signed
from culture.testing.waiting import wait_until
from tests.server.case import texts
from tests.server.federation.case import NatsCase
from tests.server.federation.nats_server import NatsServer

# As docs/federation.md gives them.
USER = """{{user: {name}, password: "{name} password", permissions: {{
  publish: ["culture.*.{name}", "culture.*.{name}.>",
            "$JS.API.STREAM.INFO.culture", "$JS.API.STREAM.CREATE.culture",
            "$JS.API.CONSUMER.INFO.culture.{name}", "$JS.ACK.culture.{name}.>",
            "$JS.API.CONSUMER.CREATE.culture.{name}.culture.log.*.{name}"]
  subscribe: ["culture.*.{name}", "culture.inbox.{name}.>", "culture.live.*.{name}",
              "culture.hello.*"]
}}}}"""


class NatsTests(NatsCase):
    async def problem(self, server, containing):
        problems = server.server.mesh.problems
        await wait_until(reactor, lambda: containing in str(problems), f"{containing}: {problems}")

    def replace_nats(self, settings):
        self.nats.stop()
        self.nats = NatsServer(self.root / "guarded", settings)
        self.addCleanup(self.nats.stop)

    async def test_while_nats_is_away_chat_goes_on_and_even_its_data_may_be_lost(self):
        alice, bob = await self.pair()
        ann = await self.person(self.servers["spark"], "ann")
        self.nats.stop()
        await alice.ask("PRIVMSG #ops :meanwhile")
        await ann.expect("PRIVMSG", "meanwhile")
        await self.problem(self.servers["spark"], "NATS: ")
        shutil.rmtree(self.root / "nats" / "jetstream")
        self.nats.start()
        await self.settle()
        self.assertEqual(texts(await bob.ask()), ["meanwhile"])
        self.assertEqual(self.servers["spark"].server.mesh.problems, {})

    async def test_an_account_that_requires_a_size_for_each_stream_is_given_one(self):
        self.replace_nats(
            "accounts: {ours: {jetstream: {max_bytes_required: true}, users: [{user: u}]}}\n"
            "no_auth_user: u"
        )
        alice, bob = await self.pair()
        await alice.ask("PRIVMSG #ops :it fits")
        await bob.expect("PRIVMSG", "it fits")

    async def test_the_owners_of_an_own_peer_are_owners_here(self):
        machine = self.machine
        self.machine = lambda *arguments: machine(*arguments, own=("Thor",))
        alice, bob = await self.pair()
        await self.do(alice, "OWNERS")
        await self.do(bob, "OWNERS")
        for server in self.servers.values():
            server.add_account("ori", owner=True)
        await alice.expect("OWNER", "+ thor-ori")
        await self.settle()
        self.assertEqual(self.servers["thor"].server.mesh.replica.owners.theirs(), set())

    async def test_the_stream_holds_a_message_though_the_two_are_never_up_together(self):
        alice, _ = await self.pair()
        spark, thor = self.servers.values()
        await thor.stop()
        await alice.ask("PRIVMSG thor-bob :left for you")
        feed, outgoing = self.peer(spark, "thor").feed, spark.server.mesh.replica.outgoing
        await wait_until(
            reactor, lambda: feed._position == outgoing.head() and not feed._waiting_for, "NATS"
        )
        await spark.stop()
        thor.start()
        query = "SELECT 1 FROM events WHERE text = 'left for you'"
        await wait_until(reactor, lambda: thor.server.database.query(query), "the message")
        self.assertIsNone(thor.server.network.member_named("spark-alice"))

    async def test_a_taken_name_and_an_overlapping_one_are_refused(self):
        alice, bob = await self.pair()
        await self.problem(self.serve("thor", self.machine("twin"), "twin"), "another server is")
        await self.problem(self.serve("spark-two", self.machine("spark-two")), "overlap")
        for name in ("spark", "thor"):
            await self.problem(self.servers[name], "spark-two is refused")
        await alice.ask("PRIVMSG #ops :undisturbed")
        await bob.expect("PRIVMSG", "undisturbed")

    async def test_tls_passwords_and_permissions_keep_each_server_to_its_name(self):
        files = {name: self.root / f"{name}.pem" for name in ("certificate", "key", "other")}
        made = self_signed(["127.0.0.1"], datetime.now(UTC), 1)
        other, _ = self_signed(["127.0.0.1"], datetime.now(UTC), 1)
        for path, content in zip(files.values(), (*made, other), strict=True):
            path.write_bytes(content)
        users = ", ".join(USER.format(name=name) for name in ("spark", "thor"))
        self.replace_nats(
            f'tls {{ cert_file: "{files["certificate"]}", key_file: "{files["key"]}" }}\n'
            f"authorization {{ users: [{users}] }}"
        )

        def serve(name, user, ca="certificate", password=None):
            secret = self.root / f"{name}.secret"
            secret.touch(0o600)
            secret.write_text(password or f"{user} password\n")
            url = f"tls://127.0.0.1:{self.nats.port}"
            settings = {"user": user, "password_file": secret, "ca_file": files[ca]}
            return self.serve(name, self.machine(name, servers=(url,), **settings))

        spark, thor = serve("spark", "spark"), serve("thor", "thor")
        await self.settle()
        alice, bob = await self.person(spark, "alice"), await self.person(thor, "bob")
        await alice.ask("PRIVMSG #ops :hello")
        await bob.expect("PRIVMSG", "hello")
        await self.problem(serve("odin", "thor"), "permissions violation")
        await self.problem(serve("loki", "thor", ca="other"), "certificate verify failed")
        await self.problem(serve("frey", "thor", password="wrong"), "Authorization")
        self.assertEqual(list(spark.server.mesh.peers), ["thor"])

    async def test_tls_is_not_given_up_for_a_server_that_lacks_it(self):
        url = f"tls://127.0.0.1:{self.nats.port}"
        await self.problem(self.serve("spark", self.machine("spark", servers=(url,))), "secure")
