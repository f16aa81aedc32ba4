import os
from base64 import b64decode, b64encode

from scramp import ScramClient

from culture.server.store.accounts import open_accounts
from culture.server.store.passwords import Verifier
from culture.testing.lines import PASSWORD
from tests.server.case import ServerCase, commands, texts


def encoded(text):
    return f"AUTHENTICATE {b64encode(text.encode()).decode()}"


class SaslTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.network.add_account("ori")

    def plain(self, name, password, address="127.0.0.1"):
        client = self.network.connection(address)
        return client.ask("AUTHENTICATE PLAIN", encoded(f"\0{name}\0{password}"))[-1]

    def scram(self, name, password):
        client, scram = self.network.connection(), ScramClient(["SCRAM-SHA-256"], name, password)
        first = client.ask("AUTHENTICATE SCRAM-SHA-256", encoded(scram.get_client_first()))[-1]
        scram.set_server_first(b64decode(first.params[0]).decode())
        [final] = client.ask(encoded(scram.get_client_final()))
        if final.command == "AUTHENTICATE":
            scram.set_server_final(b64decode(final.params[0]).decode())
            final = client.ask("AUTHENTICATE +")[-1]
        return final.command

    def test_either_spelling_logs_in(self):
        for name in ("ori", "spark-ori", "ORI"):
            self.assertEqual(self.plain(name, PASSWORD).command, "903")
            self.assertEqual(self.scram(name, PASSWORD), "903")

    def test_a_wrong_password_and_an_unknown_account_look_alike(self):
        self.assertEqual(self.plain("ori", "wrong"), self.plain("nobody", "wrong"))
        self.assertEqual([self.scram("ori", "wrong"), self.scram("nobody", "x")], ["904", "904"])

    def test_nonsense_fails_and_leaves_the_connection_usable(self):
        client = self.network.connection()
        nonsense = ("n,,n=,r=", "a\0b", "n", "n,", "n,,", ",,,", "p,,n=ori,r=x", "n,,n=ori,r")
        for mechanism in ("PLAIN", "SCRAM-SHA-256"):
            for data in ("+", "!!!", "/w==", *(encoded(text)[13:] for text in nonsense)):
                lines = client.ask(f"AUTHENTICATE {mechanism}", f"AUTHENTICATE {data}")
                self.assertIn(lines[-1].command, ("904", "AUTHENTICATE"))
                client.send("AUTHENTICATE *")
        client.log_on("ori", account=True)
        self.assertIn("001", commands(client.take()))

    def test_failures_are_throttled_by_address(self):
        for number in range(10):
            self.plain(f"guess{number}", "wrong", "192.0.2.7")
        self.assertIn("Too many", self.plain("ori", PASSWORD, "192.0.2.7").params[-1])
        self.assertEqual(self.plain("ori", PASSWORD, "192.0.2.8").command, "903")
        self.network.advance(10)
        self.assertEqual(self.plain("ori", PASSWORD, "192.0.2.7").command, "903")

    def test_a_machine_with_many_addresses_gets_no_more_guesses(self):
        for block in ("2001:db8::", "127.0.0."):
            for number in range(1, 11):
                self.plain("ori", "wrong", f"{block}{number}")
            self.assertIn("Too many", self.plain("ori", PASSWORD, f"{block}99").params[-1])

    def test_a_name_with_the_prefix_twice_is_an_account_of_its_own(self):
        self.network.add_account("spark-spark-ori")
        ori = self.client("ori", account=True)
        other = self.client("spark-spark-ori", account=True, caps=("echo-message", "account-tag"))
        [echo] = other.ask("PRIVMSG ori :who am I?")
        self.assertEqual((echo.nick, echo.tags["account"]), ("spark-spark-ori",) * 2)
        self.assertEqual(texts(ori.take()), ["who am I?"])

    def test_a_name_that_is_not_utf8_is_no_account(self):
        self.assertIsNone(self.network.server.accounts.find(os.fsdecode(b"\xff")))

    def test_a_guest_who_logs_in_keeps_their_channels_and_gets_the_accounts(self):
        self.client("ori", account=True, join="#old").send("QUIT")
        guest = self.client("guest", join="#new")
        guest.send("AUTHENTICATE PLAIN", encoded(f"\0ori\0{PASSWORD}"))
        self.assertEqual([line.params for line in guest.take("JOIN")], [("#old",)])
        guest.send("MODE #new +i", "QUIT")
        lines = self.client("ori", account=True).ask("NAMES #new")
        self.assertEqual(lines[0].params[-1], "@spark-ori")

    def test_one_wrong_password_does_not_lock_out_the_whole_machine(self):
        for _ in range(12):
            self.plain("kim", "wrong")
        self.assertEqual(self.plain("ori", PASSWORD).command, "903")


class SeveralClientsTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.first = self.client("ori", account=True, join="#general")
        self.bob = self.client("bob", join="#general")
        self.first.take()

    def test_share_one_nick_and_see_each_other(self):
        second = self.client("ori", account=True)
        second.send("PRIVMSG #general :from the laptop")
        self.bob.send("PRIVMSG ori :to both")
        self.assertEqual(texts(self.first.take()), ["from the laptop", "to both"])
        self.assertEqual(texts(second.take()), ["to both"])
        self.assertEqual(commands(self.bob.take()), ["PRIVMSG"])

    def test_the_channel_sees_a_quit_only_for_the_last(self):
        second = self.client("ori", account=True)
        self.first.send("QUIT :one")
        self.assertEqual(self.bob.take(), [])
        second.send("QUIT :two")
        self.assertEqual([line.params for line in self.bob.take("QUIT")], [("Quit: two",)])

    def test_a_dead_connection_neither_blocks_its_owner_nor_takes_them_with_it(self):
        self.first.wire.stalled = True
        second = self.client("ori", account=True)
        self.network.advance(300)
        self.assertEqual(self.bob.take(), [])
        self.assertEqual(len(self.network.server.network.member_named("spark-ori").sessions), 1)
        self.assertFalse(second.closed)

    def test_an_agent_replaces_its_dead_connection(self):
        self.network.add_account("a", agent=True)
        self.client("a", account=True, join="#general").wire.stalled = True
        self.bob.take()
        self.client("a", account=True)
        self.network.advance(300)
        lines = self.bob.take()
        self.assertEqual(commands(lines), ["QUIT", "JOIN"])
        self.assertEqual(lines[0].params, ("Replaced by a new login",))


class RevocationTests(ServerCase):
    def change(self, how):
        ori, kim = self.client("ori", account=True), self.client("kim", account=True)
        self.network.advance(5)
        with open_accounts(self.network.server.data_dir, self.network.server.config) as accounts:
            how(accounts, accounts.find("ori"))
        self.network.advance(2)
        self.assertEqual((ori.closed, kim.closed), (True, False))

    def test_removal_ends_the_sessions(self):
        self.change(lambda accounts, ori: accounts.remove(ori))

    def test_a_new_password_ends_the_sessions(self):
        self.change(lambda accounts, ori: accounts.set_verifier(ori, Verifier.of("new", 4096)))

    def test_a_login_cannot_be_kept_for_after_the_change(self):
        self.network.add_account("ori")
        client = self.network.connection()
        client.send("AUTHENTICATE PLAIN", encoded(f"\0ori\0{PASSWORD}"))
        self.change(lambda accounts, ori: accounts.set_verifier(ori, Verifier.of("new", 4096)))
        self.assertEqual(commands(client.ask("NICK ori", "USER ori 0 * :Ori")), ["ERROR"])

    def test_removal_gives_up_the_accounts_seats(self):
        self.client("ori", account=True, join="#ops").send("MODE #ops +i", "QUIT")
        self.change(lambda accounts, ori: accounts.remove(ori))
        lines = self.client("bob", account=True).ask("JOIN #ops")
        self.assertEqual([line.params[-1] for line in lines[:2]], ["#ops", "@spark-bob"])
