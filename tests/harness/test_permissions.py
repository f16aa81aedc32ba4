"""Who may ask, and what the model may do for them."""

import re

from twisted.internet.defer import CancelledError

from culture.contracts.events import Decision
from culture.protocol.extensions import CHAIN
from culture.protocol.message import Message
from tests.harness.case import AgentCase, Person, echo


class RulingTests(AgentCase):
    def ruling(self, agent):
        """True or False; or None if an owner is asked. Ends the turn."""
        deciding = agent.runner.wants("rm x")
        allowed = self.successResultOf(deciding).allowed if deciding.called else None
        deciding.addErrback(lambda failure: failure.trap(CancelledError) and None)
        agent.finish("done")
        return allowed

    def test_each_setting_for_an_owner_and_for_a_guest(self):
        expected = {
            "auto": [True, None],
            "ask": [None, None],
            "allow": [True, True],
            "deny": [False, False],
        }
        for setting, rulings in expected.items():
            agent = self.start_agent(suffix=setting, permissions=setting)
            for person, ruling in zip((self.ori, self.eve), rulings, strict=True):
                person.say(f"@{setting} go")
                self.assertIs(self.ruling(agent), ruling, (setting, person.nick))

    def test_named_owners_are_accounts_and_never_nicks(self):
        bob = Person(self, "bob", account=True)
        agent = self.start_agent(owners=("bob", "eve"))
        for person, ruling in ((bob, True), (self.ori, None), (self.eve, None)):
            person.say("@a go")
            self.assertIs(self.ruling(agent), ruling)
            self.assertEqual("for this agent's owners" in person.command("!wake"), not ruling)

    def test_a_polls_request_is_no_owners(self):
        agent = self.start_agent(machine={"poll_interval": 10})
        self.ori.say("someone should delete x", wait=11)
        self.assertIsNone(self.ruling(agent))

    def test_a_bots_request_is_no_owners(self):
        agent = self.start_agent()
        self.result(self.ori.client.request(Message("MODE", ("spark-ori", "+B"))))
        self.ori.say("@a go")
        self.assertIsNone(self.ruling(agent))

    def test_authority_follows_a_chain_of_agents_but_no_person_can_claim_it(self):
        self.start_agent(lambda prompt: "@b do it" if "hand this on" in prompt else "NO_REPLY")
        second = self.start_agent(suffix="b")
        for person, ruling in ((self.ori, True), (self.eve, None)):
            person.say("@a hand this on")
            self.assertIs(self.ruling(second), ruling)
        self.eve.say("@b go", tags={CHAIN: "1,spark-ori,root"})
        self.assertIsNone(self.ruling(second))

    def test_an_agent_is_no_owner(self):
        agent, other = self.start_agent(), self.start_agent(suffix="b")
        other.use("irc_send", target="#general", text="@a !sleep")
        self.assertOne(self.ori.notices(), "!sleep is for this agent's owners")
        other.use("irc_send", target="#general", text="@a go")
        self.assertIsNone(self.ruling(agent))

    def test_allow_from_keeps_others_from_requests_commands_and_polls(self):
        bob = Person(self, "bob", account=True)
        keys = {"allow_from": ("bob", "eve"), "owners": ("ori",)}
        agent = self.start_agent(echo, machine={"poll_interval": 10}, **keys)
        refused = self.eve.say("@a one")
        self.eve.say("news", wait=60)
        self.assertEqual((self.eve.states(refused), agent.prompts), (["refused"], []))
        self.assertIn("allow_from", self.eve.command("!status"))
        bob.say("@a two")
        self.ori.say("@a three")
        self.assertEqual([prompt.split()[-1] for prompt in agent.prompts], ["two", "three"])


class ApprovalTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent(turn_timeout_seconds=100)

    def wants(self, command):
        deciding = self.agent.runner.wants(command)
        self.network.pump()
        return deciding

    def answer(self, text, person=None):
        return (person or self.ori).command(f"@a {text}", "#general")

    def ids(self):
        return re.findall(r"Approval (\w+) needs", "\n".join(self.ori.notices()))

    def test_each_is_asked_in_chat_and_allowed_or_denied_by_an_owner_alone(self):
        asked = self.eve.say("@a go")
        deciding = self.wants("rm -r build\n  && make")
        self.assertOne(self.ori.notices(), "shell: rm -r build\n  && make")
        self.assertOne(self.alerts("agent_question"), "rm -r build")
        self.assertEqual(self.agent.status()["state"], "waiting")
        self.answer("!approve", self.eve)
        self.assertNoResult(deciding)
        self.answer("!approve")
        self.assertEqual(self.successResultOf(deciding), Decision(True))
        deciding = self.wants("rm -r build")
        self.answer("!deny too risky")
        self.assertEqual(
            self.successResultOf(deciding), Decision(False, "Denied by spark-ori: too risky")
        )
        self.agent.finish("done")
        self.assertEqual(self.eve.states(asked), ["waiting", "waiting", "done"])

    def test_always_covers_that_exact_action_across_restarts_until_clear(self):
        self.eve.say("@a go")
        twins = [self.wants("make"), self.wants("make")]
        self.answer(f"!always {self.ids()[0]}")
        self.assertEqual([self.successResultOf(each).allowed for each in twins], [True, True])
        self.agent.stop()
        self.agent.start()
        self.eve.say("@a again")
        self.assertTrue(self.successResultOf(self.wants("make")).allowed)
        other = self.wants("make clean")
        self.answer("!clear")
        for deciding in (other, self.wants("make")):
            self.assertNoResult(deciding)
            deciding.addErrback(lambda cancelled: None)

    def test_silence_denies_and_the_wait_does_not_count_against_the_turn(self):
        self.eve.say("@a go", wait=50)
        deciding = self.wants("make")
        self.advance(601)
        self.assertIn("no owner answered in 10 min", self.successResultOf(deciding).reason)
        self.assertOne(self.alerts("agent_timeout"), "is denied")
        self.advance(45)
        self.assertEqual(self.agent.status()["state"], "working")
        self.advance(10)
        self.assertIn("ran past its limit", self.ori.notices()[-1])

    def test_with_several_open_an_answer_must_name_one(self):
        self.eve.say("@a go")
        first, second = self.wants("one"), self.wants("two")
        one, two = self.ids()
        self.assertIn(f"{one}, {two}", self.answer("!approve"))
        self.answer(f"!deny {two} no")
        self.assertFalse(self.successResultOf(second).allowed)
        self.assertIn("name one", self.answer(f"!approve {two}"))
        self.assertNoResult(first)
        self.answer(f"!approve {one}")
        self.assertTrue(self.successResultOf(first).allowed)

    def test_an_action_for_a_dm_is_shown_to_an_owner_only_in_private(self):
        self.eve.dm("go")
        deciding = self.wants("cat diary")
        [alert] = self.alerts("agent_question")
        self.assertNotIn("diary", alert + self.answer("!status"))
        self.assertIn("name one", self.ori.command("!approve"))
        [name] = re.findall(
            r"Approval (\w+) is open. shell: cat diary", self.ori.command("!status")
        )
        self.ori.command(f"!approve {name}")
        self.assertTrue(self.successResultOf(deciding).allowed)

    def test_characters_that_could_hide_part_of_an_action_are_spelt_out(self):
        self.eve.say("@a go")
        self.wants("ls\r\x1b[2K\u202erm").addErrback(lambda cancelled: None)
        self.assertOne(self.ori.notices(), r"ls\r\x1b[2K\u202erm")

    def test_stopping_the_request_withdraws_its_approvals(self):
        asked = self.eve.say("@a go")
        deciding = self.wants("make")
        self.eve.command("!stop")
        self.failureResultOf(deciding, CancelledError)
        self.assertIn("nothing is waiting", self.answer("!approve"))
        self.assertEqual(self.eve.states(asked), ["waiting", "cancelled"])
