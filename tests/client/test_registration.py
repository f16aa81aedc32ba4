from base64 import b64decode

from culture.client.errors import Disconnected
from tests.client.wire import CAPS, WireCase


class SigningOnTests(WireCase):
    def reason(self, connecting):
        self.clock.advance(0)
        self.assertEqual(self.clock.getDelayedCalls(), [])
        return self.failureResultOf(connecting, Disconnected).getErrorMessage()

    def test_the_nick_the_time_and_the_limits_come_from_the_server(self):
        connecting = self.dial()
        self.wire.welcome()
        client = self.successResultOf(connecting)
        self.assertEqual(client.nickname, "spark-a")
        self.assertEqual((client.max_message_bytes, client.max_message_lines), (2000, 10))

    def test_a_list_of_capabilities_may_take_several_lines(self):
        self.dial()
        self.wire.feed("CAP * LS * :message-tags server-time sasl other")
        self.assertEqual(self.wire.taken(), ["CAP LS 302"])
        self.wire.feed("CAP * LS :echo-message batch labeled-response")
        self.assertEqual(
            self.wire.taken(),
            ["CAP REQ :message-tags server-time echo-message batch labeled-response"],
        )

    def test_a_password_of_any_length_goes_in_chunks_before_the_nick(self):
        for password, sizes in [("é", [8]), ("p" * 297, [400, 1]), ("p" * 300, [400, 4])]:
            self.dial(password)
            self.wire.feed(f"CAP * LS :{CAPS}", "CAP * ACK :sasl")
            self.assertEqual(self.wire.taken()[-1], "AUTHENTICATE PLAIN")
            self.wire.feed("AUTHENTICATE +")
            chunks = [line.removeprefix("AUTHENTICATE ") for line in self.wire.taken()]
            self.assertEqual(list(map(len, chunks)), sizes)
            sent = b64decode("".join(chunk for chunk in chunks if chunk != "+"))
            self.assertEqual(sent.decode(), f"\0a\0{password}")
            self.wire.feed("903 * :Success")
            self.assertEqual(self.wire.taken(), ["NICK a", "USER culture 0 * a", "CAP END"])

    def test_a_bad_password_is_not_followed_by_a_guest_login(self):
        connecting = self.dial("secret")
        self.wire.feed(f"CAP * LS :{CAPS}", "CAP * ACK :sasl", "AUTHENTICATE +", "904 * :Failed")
        self.assertIn("refused the password of a", self.reason(connecting))
        self.assertNotIn(b"NICK", self.wire.value())

    def test_a_taken_nick_is_reported_and_no_other_is_tried(self):
        connecting = self.dial()
        self.wire.feed(f"CAP * LS :{CAPS}", "CAP * ACK :all", "433 * a :Nickname is in use")
        self.assertIn("Nickname is in use", self.reason(connecting))
        self.assertEqual(self.wire.value().count(b"NICK"), 1)

    def test_missing_capabilities_are_named(self):
        connecting = self.dial("secret")
        self.wire.feed("CAP * LS :message-tags server-time echo-message batch")
        self.assertIn("lacks labeled-response, sasl", self.reason(connecting))

    def test_the_servers_parting_words_are_the_reason(self):
        connecting = self.dial()
        self.wire.feed("ERROR :Guests are not allowed")
        self.assertIn("Guests are not allowed", self.reason(connecting))

    def test_a_server_that_never_welcomes_is_given_up(self):
        connecting = self.dial()
        self.clock.advance(30)
        self.assertIn("did not welcome", self.reason(connecting))

    def test_the_observer_hears_nothing_before_the_welcome(self):
        self.dial()
        self.wire.feed(":spark NOTICE * :Hello")
        self.wire.welcome()
        self.assertEqual((self.observer.chats, self.observer.lines), ([], []))
