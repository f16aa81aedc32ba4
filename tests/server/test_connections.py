import random

from culture.config.server import Limits
from tests.server.case import MULTILINE, ServerCase, batch, commands, texts

REMOTE = "192.0.2.7"


class BadInputTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori, self.bob = (self.client(nick, join="#general") for nick in ("ori", "bob"))
        self.ori.take()

    def assertOthersUnaffected(self):
        self.bob.send("PRIVMSG #general :still here")
        self.assertIn("PONG", commands(self.bob.ask("PING x")))

    def test_a_character_split_across_packets_is_intact(self):
        for byte in "PRIVMSG #general :漢🙂\r\n".encode():
            self.ori.write(bytes([byte]))
        self.assertEqual(texts(self.bob.take()), ["漢🙂"])

    def test_invalid_utf8_is_refused_and_the_lines_around_it_are_kept(self):
        self.ori.write(b"PRIVMSG #general :a\nPRIVMSG #general :caf\xe9\nPRIVMSG #general :b\n")
        self.assertEqual(self.ori.take()[0].params[:2], ("PRIVMSG", "INVALID_UTF8"))
        self.assertEqual(texts(self.bob.take()), ["a", "b"])

    def test_a_carriage_return_cannot_start_a_line_of_its_own(self):
        self.assertAnswer(self.ori, "PRIVMSG #general :a\rQUIT", "FAIL", "*", "INVALID_LINE")
        self.assertEqual(self.bob.take(), [])

    def test_megabytes_with_no_line_break_end_the_connection(self):
        self.ori.write(b"x" * 8_000_000)
        self.assertIn("Line too long", self.ori.take("ERROR")[0].params[0])
        self.assertOthersUnaffected()

    def test_http_is_turned_away_before_its_body_is_read(self):
        browser = self.network.connection()
        browser.send("POST / HTTP/1.1", "Host: localhost", "", "NICK evil", "USER e 0 * e")
        self.assertEqual(
            [line.params for line in browser.take()], [("This port speaks IRC, not HTTP",)]
        )
        self.assertTrue(browser.closed)

    def test_tls_is_turned_away(self):
        client = self.network.connection()
        client.write(b"\x16\x03\x01\x02\x00")
        self.assertEqual(client.take()[0].params, ("This port does not speak TLS",))

    def test_random_commands_raise_nothing_and_break_no_line(self):
        chance = random.Random(1)
        table = self.network.server.table
        verbs = sorted(table.verbs.keys() - {"QUIT", "REGISTER", "@batch"})
        words = ["#general", "#x", "#", "ori", "bob", "*", "0", "1", "-1", "9" * 30, ",", "é" * 70]
        words += ["+o", "+kl", "-b", "+beI", "+i", "%cuhnt,", "timestamp=0001-01-01T00:00:00+10:00"]
        words += [
            "LATEST",
            "BETWEEN",
            "TARGETS",
            "SEARCH",
            "RECENT",
            "SET",
            "SUB",
            "LIST",
            "+",
            "-",
        ]
        words += ["msgid=", ":", ": a b", '"', "{}", "+b", "draft/multiline", "LS", "REQ", "\t"]
        clients = [self.ori, self.client("kim", account=True, caps=table.capabilities)]
        for _ in range(4000):
            tags = chance.choice(["", "", "@label=x ", "@batch=b ", "@+reply=;+x=\\ "])
            line = " ".join([chance.choice(verbs), *chance.choices(words, k=chance.randrange(6))])
            for answer in chance.choice(clients).ask(tags + line):
                self.assertNotIn("UNKNOWN_ERROR", answer.params, line)
                self.assertLessEqual(len(answer.encode().split(b" :", bool(answer.tags))[-1]), 510)
        self.assertOthersUnaffected()


class SlowReaderTests(ServerCase):
    settings = {"limits": Limits(send_queue_bytes=256 * 1024)}

    def setUp(self):
        super().setUp()
        clients = (self.client(nick, join="#general") for nick in ("slow", "fast", "ori"))
        self.slow, self.fast, self.ori = clients
        self.slow.wire.stalled = True

    def flood(self, count):
        lines = [f"line {number}" for number in range(count)]
        for start in range(0, count, 500):
            self.ori.send(*(f"PRIVMSG #general :{line}" for line in lines[start : start + 500]))
        return lines

    def test_is_dropped_with_a_reason_and_the_others_miss_nothing(self):
        lines = self.flood(30_000)
        received = self.fast.take()
        self.assertEqual(texts(received), lines)
        [quit] = [line for line in received if line.command == "QUIT"]
        self.assertEqual(quit.params, ("Send queue exceeded: reading too slowly",))
        self.network.advance(12)
        self.assertEqual(len(self.network.server.reception), 2)

    def test_loses_nothing_if_it_catches_up_in_time(self):
        for _ in range(3):
            self.slow.wire.stalled = True
            lines = self.flood(4000)
            self.slow.wire.stalled = False
            self.network.pump()
            self.assertEqual(texts(self.slow.take()), lines)


class TimeoutTests(ServerCase):
    def test_a_client_that_never_registers_is_closed(self):
        client = self.network.connection()
        self.network.advance(59)
        self.assertFalse(client.closed)
        self.network.advance(3)
        self.assertEqual(client.take()[0].params, ("Registration timed out",))

    def test_only_a_client_that_stops_answering_is_dropped(self):
        ori, bob = (self.client(nick, join="#general") for nick in ("ori", "bob"))
        self.network.advance(3600)
        bob.silent = True
        self.network.advance(59)
        self.assertFalse(bob.closed)
        self.network.advance(130)
        self.assertEqual(ori.take("QUIT")[0].params, ("Ping timeout",))


class AddressLimitTests(ServerCase):
    settings = {
        "guests": "always",
        "limits": Limits(connections_per_address=2, burst_lines=10, lines_per_second=2),
    }

    def sender(self, address):
        client = self.network.connection(address)
        client.log_on("ori", caps=MULTILINE)
        client.send("JOIN #general")
        self.network.advance(10)
        return client

    def test_connections_from_one_address(self):
        clients = [self.network.connection(REMOTE) for _ in range(3)]
        self.assertEqual([client.closed for client in clients], [False, False, True])
        clients[0].send("QUIT")
        self.assertFalse(self.network.connection(REMOTE).closed)
        self.assertFalse(any(self.network.connection().closed for _ in range(5)))

    def test_a_fast_sender_is_slowed_and_loses_nothing_even_if_it_hangs_up(self):
        bob, ori = self.client("bob", join="#general"), self.sender(REMOTE)
        lines = [str(number) for number in range(30)]
        ori.send(*(f"PRIVMSG #general :{line}" for line in lines))
        self.assertEqual(texts(bob.take()), lines[:10])
        ori.wire.cut()
        self.network.advance(10.1)
        received = bob.take()
        self.assertEqual((texts(received), received[-1].command), (lines[10:], "QUIT"))

    def test_a_long_message_is_not_slowed_as_so_many_commands(self):
        bob, ori = self.client("bob", join="#general"), self.sender(REMOTE)
        ori.send(*batch("#general", ["x"] * 300))
        self.assertEqual(len(texts(bob.take())), 300)

    def test_an_open_batch_does_not_speed_up_other_commands(self):
        bob, ori = self.client("bob", join="#general"), self.sender(REMOTE)
        ori.send("BATCH +b draft/multiline #general", *["PRIVMSG #general :x"] * 100)
        self.assertEqual(len(texts(bob.take())), 9)

    def test_loopback_is_not_slowed(self):
        bob, ori = self.client("bob", join="#general"), self.sender("127.0.0.1")
        ori.send(*["PRIVMSG #general :x"] * 100)
        self.assertEqual(len(texts(bob.take())), 100)
