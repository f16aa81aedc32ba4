from culture.config.server import Registration
from culture.testing.lines import PASSWORD
from tests.server.case import ServerCase, commands

REMOTE = "192.0.2.7"


class NickTests(ServerCase):
    def welcome(self, nick):
        client = self.network.connection()
        client.log_on(nick)
        return client.take()

    def test_the_server_adds_its_prefix(self):
        lines = self.welcome("alice")
        self.assertEqual(commands(lines)[:5], ["001", "002", "003", "004", "005"])
        self.assertEqual(lines[0].params[0], "spark-alice")
        self.assertIn("376", commands(lines))

    def test_strict_refuses_a_nick_without_the_prefix(self):
        self.serve(nick_policy="strict")
        self.assertEqual(commands(self.welcome("alice")), ["432"])
        self.assertEqual(self.welcome("spark-alice")[0].command, "001")

    def test_open_takes_any_nick(self):
        self.serve(nick_policy="open")
        self.assertEqual(self.welcome("alice")[0].params[0], "alice")
        self.assertEqual(commands(self.welcome("system-spark-welcome")), ["432"])

    def test_an_account_gets_its_own_nick_whatever_its_client_asks_for(self):
        self.network.add_account("ori")
        client = self.network.connection()
        client.send(f"PASS :ori:{PASSWORD}")
        client.log_on("laptop-user")
        self.assertEqual(client.take("001")[0].params[0], "spark-ori")

    def test_an_absent_account_keeps_its_nick(self):
        self.network.add_account("a", agent=True)
        self.assertEqual(commands(self.welcome("SPARK-A")), ["433"])
        self.assertAnswer(self.client("eve"), "NICK a", "433")

    def test_an_agent_that_has_yet_to_enrol_keeps_its_nick(self):
        password = self.network.home.enrolment("spark-a")
        password.parent.mkdir(parents=True)
        password.write_text(PASSWORD)
        self.assertEqual(commands(self.welcome("a")), ["433"])
        agent = self.network.connection()
        agent.log_on("a", account=True)
        self.assertEqual(agent.take("221")[0].params[1], "+AB")

    def test_a_new_account_takes_its_nick_from_a_guest(self):
        guest = self.client("ori")
        self.client("ori", account=True)
        self.assertEqual(guest.take("ERROR")[0].params, ("This nick now belongs to an account",))

    def test_a_new_account_gets_its_messages_while_another_has_its_nick(self):
        bob = self.client("bob", account=True)
        bob.send("NICK kim")
        self.network.add_account("kim")
        bob.take()
        self.client("ori").send("PRIVMSG kim :secret")
        self.assertEqual(bob.take(), [])

    def test_asking_again_does_not_keep_a_dead_connection_alive(self):
        self.client("bob").wire.stalled = True
        for _ in range(3):
            self.assertEqual(commands(self.welcome("bob")), ["433"])
            self.network.advance(4)
        self.assertEqual(self.welcome("bob")[0].command, "001")

    def test_a_guest_gets_the_nick_of_their_dead_connection_soon(self):
        self.client("bob").wire.stalled = True
        self.assertEqual(commands(self.welcome("bob")), ["433"])
        self.network.advance(12)
        self.assertEqual(self.welcome("bob")[0].command, "001")


class GuestTests(ServerCase):
    def admitted(self, address, *opening, account=False):
        client = self.network.connection(address)
        client.send(*opening)
        client.log_on("ori", account=account)
        welcomed = bool(client.take("001"))
        self.assertEqual(client.closed, not welcomed)
        client.send("QUIT")
        return welcomed

    def test_by_default_only_from_loopback(self):
        self.assertTrue(self.admitted("127.0.0.1"))
        self.assertFalse(self.admitted(REMOTE))

    def test_never(self):
        self.serve(guests="never")
        self.assertFalse(self.admitted("127.0.0.1"))

    def test_always(self):
        self.serve(guests="always")
        self.assertTrue(self.admitted(REMOTE))

    def test_an_account_comes_in_from_anywhere(self):
        self.network.add_account("ori")
        self.assertTrue(self.admitted(REMOTE, account=True))
        self.assertTrue(self.admitted(REMOTE, f"PASS :{PASSWORD}"))
        self.assertTrue(self.admitted(REMOTE, f"PASS :spark-ori:{PASSWORD}"))
        self.assertFalse(self.admitted(REMOTE, "PASS ori:wrong"))

    def test_the_server_password(self):
        self.serve(password="sesame")
        self.assertFalse(self.admitted("127.0.0.1"))
        self.assertFalse(self.admitted("127.0.0.1", "PASS wrong"))
        self.assertTrue(self.admitted("127.0.0.1", "PASS sesame"))

    def test_guesses_at_the_server_password_are_throttled(self):
        self.serve(password="sesame", guests="always")
        for _ in range(10):
            self.admitted(REMOTE, "PASS wrong")
        self.assertFalse(self.admitted(REMOTE, "PASS sesame"))
        self.network.advance(10)
        self.assertTrue(self.admitted(REMOTE, "PASS sesame"))


class SignupTests(ServerCase):
    def test_is_off_unless_configured(self):
        self.assertAnswer(self.client("ori"), f"REGISTER * * :{PASSWORD}", "421")

    def test_makes_an_account_that_can_log_in(self):
        self.serve(registration=Registration(enabled=True))
        ori = self.client("ori")
        self.assertAnswer(ori, "REGISTER * * short", "FAIL", "REGISTER", "WEAK_PASSWORD")
        self.assertEqual(commands(ori.ask(f"REGISTER * * :{PASSWORD}")), ["REGISTER", "900"])
        self.assertEqual([each.name for each in self.network.server.accounts.all()], ["spark-ori"])
