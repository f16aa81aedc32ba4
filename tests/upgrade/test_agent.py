"""The released version's ledger."""

from twisted.internet.task import Clock

from culture.client import work
from culture.config.home import Home
from culture.config.loading import load_machine
from culture.testing.network import MemoryNetwork
from tests.harness.case import AgentCase, Person
from tests.upgrade.home import NOW, restore


class LedgerTests(AgentCase):
    def make_network(self):
        restore(self.home, self.project)
        self.clock = Clock()
        self.clock.advance(NOW)
        return MemoryNetwork(self.clock, self.home, load_machine(), Home(self.home))

    def start(self, **keys):
        self.bob = Person(self, "bob", account=True)
        self.agent = self.start_agent(directory=self.project, **keys)
        self.ori.command("!wake")

    def test_what_was_queued_runs_in_its_own_place_and_what_was_unsent_arrives(self):
        self.start()
        self.assertIn("spark-ori is one of your owners", self.agent.context())
        self.assertIn("Draft my letter", self.agent.context())
        self.agent.finish("Dear all")
        self.assertNotIn("letter", self.agent.context())
        self.agent.finish("Changed")
        self.assertEqual(self.ori.answers("spark-a"), ["Dear all"])
        self.assertEqual(self.ori.answers("#vault"), ["Changed"])
        self.assertEqual(self.bob.answers("spark-a"), ["I will remember the walrus"])

    def test_the_old_session_goes_on_as_the_first_owners_dm_and_nowhere_else(self):
        self.start()
        self.assertEqual(self.agent.runner.settings.resume, "session 0")
        self.assertEqual(self.agent.runner.settings.state_directory, self.agent.state / "fake")
        self.agent.backend.script = lambda prompt: "ok"
        self.agent.finish("ok")
        self.bob.dm("hi")
        resumed = [runner.settings.resume for runner in self.agent.backend.runners]
        self.assertEqual(resumed, [None, "session 0", None, None])

    def test_an_heir_who_stops_being_an_owner_loses_the_old_session(self):
        self.start()
        self.agent.backend.script = lambda prompt: "ok"
        self.agent.finish("ok")
        accounts = self.network.server.accounts
        accounts.set_owner(accounts.find("ori"), False)
        self.advance(3)
        for person, resumed in ((self.ori, None), (self.bob, "session 0")):
            person.dm("hi")
            self.assertEqual(self.agent.runner.settings.resume, resumed)

    def test_a_shared_session_is_the_old_one(self):
        self.start(sessions="shared")
        self.assertEqual([each.settings.resume for each in self.agent.running], ["session 0"])

    def test_closed_requests_and_standing_approvals_are_kept(self):
        self.start(permissions="ask")
        self.assertTrue(self.successResultOf(self.agent.runner.wants("make")).allowed)
        self.assertIn("1 an action that an earlier", self.ori.command("!always"))
        digest = self.ori.command("@a !digest", "#general")
        self.assertIn('1 from spark-eve in #general "@a build it" (done)', digest)
        self.assertNotRegex(digest, "walrus|vault")
        self.assertEqual(self.ori.command("!retry"), "Retrying request 2.")

    def test_the_server_is_told_of_each_old_request_once(self):
        self.start()

        def reported():
            rows, _ = self.result(work.page(self.ori.client, "REQUESTS", state="closed"))
            return sorted((row["number"], row["state"], row["serial"]) for row in rows)[:3]

        first = reported()
        self.assertEqual([row[:2] for row in first], [(1, "done"), (2, "failed"), (3, "done")])
        self.agent.stop()
        self.agent.start()
        self.assertEqual(reported(), first)
