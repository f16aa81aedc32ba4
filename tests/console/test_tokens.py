"""Logging in with a token."""

from base64 import b64encode
from pathlib import Path

from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.server.store.passwords import FEWEST_ITERATIONS, Verifier
from culture.server.store.tokens import IDLE_SECONDS, LINK_SECONDS, MAX_PER_ACCOUNT
from culture.testing.network import MemoryNetwork


class TokenTests(SynchronousTestCase):
    def setUp(self):
        self.clock = Clock()
        self.network = MemoryNetwork(self.clock, Path(self.mktemp()))
        self.addCleanup(self.network.stop)
        self.ori = self.network.client("ori", account=True)
        self.accounts = self.network.server.accounts

    def link(self):
        return self.network.server.tokens.issue(self.accounts.find("ori"), once=True)

    def lasting(self):
        [reply] = self.ori.ask("TOKEN NEW")
        return reply.params[1]

    def works(self, token, account="ori"):
        response = b64encode(f"{account}\0{token}".encode()).decode()
        lines = ("CAP REQ sasl", "AUTHENTICATE X-CULTURE-TOKEN", f"AUTHENTICATE {response}")
        return {"903": True, "904": False}[self.network.connection().ask(*lines)[-1].command]

    def test_a_link_works_once_and_not_late(self):
        link, late = self.link(), self.link()
        self.assertEqual([self.works(link), self.works(link)], [True, False])
        self.clock.rightNow += LINK_SECONDS
        self.assertFalse(self.works(late))

    def test_a_lasting_token_outlives_a_restart_and_expires_only_when_unused(self):
        token = self.lasting()
        self.network.stop()
        self.network.start()
        for pause, expected in (
            (IDLE_SECONDS - 1, True),
            (IDLE_SECONDS - 1, True),
            (IDLE_SECONDS, False),
        ):
            self.clock.rightNow += pause
            self.assertEqual(self.works(token), expected)

    def test_it_is_for_one_account(self):
        self.network.add_account("bob")
        token = self.lasting()
        self.assertEqual([self.works(token, name) for name in ("bob", "nobody", "")], [False] * 3)

    def test_revoking_voids_one_and_a_new_password_all(self):
        first, second = self.lasting(), self.lasting()
        self.ori.ask(f"TOKEN REVOKE {first}")
        self.assertEqual([self.works(first), self.works(second)], [False, True])
        self.accounts.set_verifier(self.accounts.find("ori"), Verifier.of("new", FEWEST_ITERATIONS))
        self.assertFalse(self.works(second))

    def test_only_hashes_are_stored_and_only_so_many(self):
        tokens = [self.lasting() for _ in range(MAX_PER_ACCOUNT + 1)]
        stored = self.network.server.database.query(
            "SELECT * FROM records WHERE collection = 'tokens'"
        )
        self.assertEqual(len(stored), MAX_PER_ACCOUNT)
        self.assertNotIn(tokens[-1], str(stored))
        self.assertTrue(self.works(tokens[-1]))

    def test_guests_and_agents_get_none(self):
        self.network.add_account("a", agent=True)
        for client in (self.network.client("eve"), self.network.client("a", account=True)):
            self.assertEqual(client.ask("TOKEN NEW")[-1].params[:2], ("TOKEN", "ACCOUNT_REQUIRED"))
