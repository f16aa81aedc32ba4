"""One daemon for each agent, and one beginning for each attempt."""

import os

from culture.protocol.work import State
from culture.server.store.work import requests
from tests.server.case import commands
from tests.server.work.case import CAPS, STATUS, WorkCase


class DaemonTests(WorkCase):
    def assertDuplicate(self, client):
        refusal, _ = client.take()
        self.assertEqual(refusal.params[:2], ("DAEMON", "DUPLICATE"))
        self.assertTrue(client.closed)
        return refusal.params[-1]

    def test_a_twin_is_turned_away_and_the_first_goes_on(self):
        self.assertIn("127.0.0.1", self.assertDuplicate(self.announce("twin", address="10.0.0.9")))
        self.assertAnswer(self.ada, "CLAIM m 1", "CLAIMED")

    def test_the_same_instance_replaces_its_connection_at_once(self):
        self.ada.silent = True
        self.assertEqual(self.daemon("first").last_report["serial"], 0)
        self.assertTrue(self.ada.closed)

    def test_a_silent_daemon_is_superseded_for_good(self):
        self.ada.silent = True
        second = self.announce("second")
        self.ada.send("PRIVMSG #general :sent before it died")
        self.network.advance(2.9)
        self.assertEqual(second.take(), [])
        self.network.advance(0.2)
        self.assertEqual(commands(second.take()), ["DAEMON"])
        self.assertTrue(self.ada.closed)
        self.restart()
        self.assertDuplicate(self.announce("first"))

    def test_the_wait_ends_with_the_old_connection(self):
        self.ada.silent = True
        second = self.announce("second")
        self.ada.wire.cut()
        self.network.pump()
        self.assertEqual(commands(second.take()), ["DAEMON"])

    def test_of_two_newcomers_one_gets_in(self):
        self.ada.silent = True
        second, third = self.announce("second"), self.announce("third")
        self.network.advance(4)
        self.assertEqual(commands(second.take()), ["DAEMON"])
        self.assertDuplicate(third)

    def test_a_newcomer_that_the_server_stops_on_changes_nothing(self):
        self.ada.silent = True
        self.announce("second")
        self.restart()
        self.daemon("first")

    def test_it_is_for_an_agent_that_has_yet_to_register(self):
        self.assertAnswer(self.network.connection(), "DAEMON x", "FAIL", "DAEMON", "AGENT_REQUIRED")
        self.assertEqual(self.announce("x", "ori").take()[0].params[1], "AGENT_REQUIRED")
        self.assertAnswer(self.ada, "DAEMON x", "462")

    def test_without_it_an_agent_reports_but_cannot_claim(self):
        plain = self.client("ada", account=True, caps=CAPS)
        self.report(STATUS, plain)
        self.assertAnswer(plain, "CLAIM m 1", "FAIL", "CLAIM", "DAEMON_REQUIRED")


class ClaimTests(WorkCase):
    def assertTaken(self, client, msgid, attempt):
        self.assertAnswer(client, f"CLAIM {msgid} {attempt}", "FAIL", "CLAIM", "TAKEN", msgid)

    def test_an_attempt_is_granted_to_one_instance_through_restarts(self):
        for _ in range(2):
            self.assertAnswer(self.ada, "CLAIM m 2", "CLAIMED", "m", "2")
        self.restart()
        second = self.daemon("second")
        self.assertTaken(second, "m", 1)
        self.assertTaken(second, "m", 2)
        self.assertAnswer(second, "CLAIM m 3", "CLAIMED")

    def test_an_attempt_that_has_ended_is_granted_to_nobody(self):
        request = self.request()
        self.assertAnswer(self.ada, f"CLAIM {request.msgid} 1", "CLAIMED")
        self.end(request, "failed")
        self.assertTaken(self.ada, request.msgid, 1)
        self.report(request, attempt=2)
        self.assertTaken(self.ada, request.msgid, 1)
        self.assertAnswer(self.ada, f"CLAIM {request.msgid} 2", "CLAIMED")

    def test_two_agents_each_claim_one_message(self):
        self.network.add_account("eve", agent=True)
        for agent in self.ada, self.daemon("e", "eve"):
            self.assertAnswer(agent, "CLAIM m 1", "CLAIMED")

    def test_no_grant_is_told_unless_the_disk_has_it(self):
        def broken(descriptor):
            raise OSError("the disk has gone")

        patch = self.patch(os, "fsync", broken)
        self.assertAnswer(self.ada, "CLAIM m 1", "FAIL", "CLAIM", "STORAGE_UNAVAILABLE")
        patch.restore()
        self.assertAnswer(self.ada, "CLAIM m 1", "CLAIMED")

    def test_claims_are_bounded_and_an_ending_frees_one(self):
        self.patch(requests, "MAX_CLAIMS", 1)
        request = self.request()
        self.ada.ask(f"CLAIM {request.msgid} 1")
        self.assertAnswer(self.ada, "CLAIM m 1", "FAIL", "CLAIM", "LIMIT_EXCEEDED")
        self.report(request, state=State.DONE)
        self.assertAnswer(self.ada, "CLAIM m 1", "CLAIMED")

    def test_a_bad_attempt_is_refused(self):
        for attempt in "0", "-1", "x":
            self.assertAnswer(self.ada, f"CLAIM m {attempt}", "FAIL", "CLAIM", "INVALID_PARAMS")
