"""What the server knows of an agent's work, whatever becomes of the daemon or its ledger."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

from twisted.internet.defer import Deferred

from culture.client import work
from culture.config.agent import Budget
from culture.config.daemon import Webhooks
from culture.config.home import Home
from culture.contracts.events import Outcome, TurnEnd, Usage
from culture.contracts.optional import Choice, ModelQuestion
from culture.harness.requests.reconciler import Reconciler
from culture.harness.store.store import LEDGER_FILE, Store
from culture.protocol.extensions import LISTING
from culture.sqlite import StorageFault
from tests.harness.case import HOUR, AgentCase, RunningAgent, echo


class ReportingCase(AgentCase):
    def listed(self, verb="REQUESTS", person=None, **filters):
        self.network.pump()
        return self.result(work.page((person or self.ori).client, verb, **filters))[0]

    def states(self):
        return {row["number"]: row["state"] for row in self.listed()}


class TableTests(ReportingCase):
    def test_a_request_is_listed_with_its_answer_time_cost_and_denials(self):
        agent = self.start_agent(permissions="deny")
        asked = self.ori.say("@a tidy up", wait=10.3)
        self.assertEqual(self.states(), {1: "working"})
        agent.runner.wants("rm -r build")
        agent.runner.host.report(Usage(100, 20, cost=0.5))
        agent.finish("I could not do it.")
        [row] = self.listed()
        self.assertEqual(
            [row[key] for key in ("msgid", "asker", "state", "denied", "answer_text", "answer")],
            [asked.msgid, "spark-ori", "done", 1, "I could not do it.", self.ori.stored()[0].msgid],
        )
        self.assertEqual((round(row["seconds"]), row["spent"]["cost"]), (10, 0.5))
        [roster] = self.listed("AGENTS")
        self.assertEqual([day["spent"]["input_tokens"] for day in roster["days"]], [100])

    def test_the_question_that_a_request_waits_on_is_listed_for_those_who_may_read_it(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        first = agent.runner.host.ask(ModelQuestion("Which?", (Choice("Red", "Warm"),)))
        agent.runner.host.ask(ModelQuestion("Why?"))
        [row], [seen_by_eve] = self.listed(), self.listed(person=self.eve)
        self.assertEqual(
            row["question"]["choices"],
            {
                "text": "Which?",
                "choices": [{"label": "Red", "description": "Warm"}],
                "several": False,
            },
        )
        self.assertEqual(("answer" in row["may"], seen_by_eve["may"]), (True, []))
        self.ori.say("Red", tags={"+reply": row["question"]["msgid"]})
        self.assertEqual(self.successResultOf(first), ("Red",))
        [row] = self.listed()
        self.assertEqual((row["question_text"], row["question"]["choices"]), ("Why?", None))
        self.ori.say("Because.")
        self.assertIsNone(self.listed()[0]["question"])

    def test_several_messages_are_looked_up_at_once(self):
        self.start_agent(echo)
        one, _, three = (self.ori.say(f"@a {word}") for word in ("one", "two", "three"))
        rows = self.listed(msgid=f"{one.msgid},{three.msgid}")
        self.assertEqual([row["number"] for row in rows], [3, 1])

    def test_standing_approvals_come_as_data_by_pages(self):
        agent = self.start_agent(permissions="ask")
        self.ori.say("@a go")
        for number in range(21):
            agent.runner.wants(f"make {number}")
            agent.control("always")

        def page(after):
            self.ori.command(f"!always list {after}")
            tags = [chat.tags for chat in self.ori.chats if LISTING in chat.tags][-1]
            data = json.loads(tags[LISTING])
            return [each["action"].split()[-1] for each in data["standing"]], data["more"]

        self.assertEqual(page(0), ([str(number) for number in range(20)], True))
        self.assertEqual(page(20), (["20"], False))

    def test_what_is_settled_while_disconnected_arrives_later(self):
        agent = self.start_agent(permissions="ask")
        self.ori.say("@a go")
        agent.use("irc_send", target="#general", text="Done.")
        agent.runner.wants("make")
        self.assertEqual([row["verdict"] for row in self.listed("APPROVALS")], ["open"])
        self.network.stop()
        agent.control("approve")
        agent.finish("Done.")
        self.network.start()
        self.advance(15)
        [row], [approval] = self.listed(), self.listed("APPROVALS", state="all")
        self.assertEqual((row["state"], row["answer_text"]), ("done", "Done."))
        self.assertEqual((approval["verdict"], approval["by"]), ("approved", "the command line"))

    def test_a_retry_is_a_new_attempt_with_an_ending_of_its_own(self):
        agent = self.start_agent()
        asked = self.ori.say("@a go")
        for end in (TurnEnd(Outcome.FAILED, error="broke"), "fine"):
            agent.finish(end)
            self.ori.command("!retry")
        self.assertEqual(self.ori.states(asked), ["failed", "done"])
        self.assertEqual([(row["state"], row["attempt"]) for row in self.listed()], [("done", 2)])

    def test_a_server_that_was_restored_is_told_again(self):
        agent = self.start_agent(echo)
        self.ori.say("@a one")
        self.network.stop()
        shutil.copytree(self.root / "data", self.root / "backup")
        self.network.start()
        self.advance(15)
        self.ori.say("@a two")
        self.network.stop()
        shutil.rmtree(self.root / "data")
        shutil.copytree(self.root / "backup", self.root / "data")
        self.network.start()
        self.advance(15)
        self.assertEqual((self.states(), len(agent.prompts)), ({1: "done", 2: "done"}, 2))


class RestoredLedgerTests(ReportingCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent(echo)

    @contextmanager
    def restored_afterwards(self):
        path = self.agent.state / LEDGER_FILE
        with closing(sqlite3.connect(":memory:")) as backup:
            with closing(sqlite3.connect(path)) as ledger:
                ledger.backup(backup)
            yield
            self.agent.kill()
            with closing(sqlite3.connect(path)) as ledger:
                backup.backup(ledger)
        self.agent.start()
        self.advance(5)

    def test_nothing_that_was_done_or_commanded_since_the_backup_is_done_again(self):
        with self.restored_afterwards():
            self.ori.command("!sleep")
            self.ori.command("!wake")
            for text in ("@a one", "@a two", "@a three"):
                self.ori.say(text)
            before = self.ori.stored(), self.ori.stored("spark-a")
        self.assertEqual((self.ori.stored(), self.ori.stored("spark-a")), before)
        self.ori.say("@a four")
        self.assertEqual(len(self.agent.prompts), 4)
        self.assertEqual(self.states(), dict.fromkeys((1, 2, 3, 4), "done"))

    def test_the_claim_alone_keeps_a_request_from_running_twice(self):
        async def nothing(self, client):
            pass

        self.patch(Reconciler, "run", nothing)
        with self.restored_afterwards():
            asked = self.ori.say("@a one")
        self.assertEqual((len(self.agent.prompts), self.ori.states(asked)), (1, ["done"]))

    def test_a_backup_from_the_middle_of_a_turn_reports_no_second_outcome(self):
        self.agent.backend.script = lambda prompt: None
        asked = self.ori.say("@a one")
        with self.restored_afterwards():
            self.agent.finish("done")
        self.assertEqual((self.ori.states(asked), self.alerts("agent_error")), (["done"], []))

    def test_what_was_open_gets_its_outcome_and_a_paste_comes_back_whole(self):
        self.agent.backend.script = lambda prompt: None
        with self.restored_afterwards():
            running = self.ori.say("@a one")
            for line in ("@a fix this:", "x = 1", "y = 2"):
                self.eve.say(line, wait=1)
            self.advance(5)
            self.ori.dm("three")
        self.assertEqual(self.ori.states(running), ["interrupted"])
        self.assertTrue(self.agent.prompts[1].endswith("@a fix this:\nx = 1\ny = 2"))
        self.agent.finish("fixed")
        self.agent.finish("three")
        self.assertEqual(self.states(), {1: "interrupted", 2: "done", 3: "done"})
        self.ori.command("!retry 1")
        self.assertIn("@a one", self.agent.prompts[-1])

    def test_a_deleted_ledger_goes_on_from_the_servers_numbers(self):
        self.ori.say("@a one")
        self.agent.stop()
        for path in self.agent.state.glob(f"{LEDGER_FILE}*"):
            path.unlink()
        self.ori.dm("two")
        self.agent.start()
        self.advance(5)
        self.assertEqual((self.states(), len(self.agent.prompts)), ({1: "done", 2: "done"}, 2))


class TwinTests(ReportingCase):
    def start_twin(self, agent):
        twin = RunningAgent(self, "a", echo, agent.machine, {})
        twin.home = Home(self.root / "elsewhere")
        shutil.copytree(agent.state, twin.home.agent_state("spark-a"))
        twin.start()
        self.addCleanup(twin.stop)
        return twin

    def test_a_second_daemon_stands_down_and_leaves_the_first_to_its_turn(self):
        agent = self.start_agent()
        asked = self.ori.say("@a one")
        twin = self.start_twin(agent)
        self.advance(5)
        self.assertIn("stands down", twin.stood_down[0])
        agent.finish("done")
        self.assertEqual(
            (self.ori.states(asked), twin.prompts, agent.stood_down), (["done"], [], [])
        )

    def test_one_that_was_replaced_while_cut_off_stands_down_when_it_is_back(self):
        agent = self.start_agent()
        asked = self.ori.say("@a one")
        agent.connection.stopService()
        self.network.pump()
        twin = self.start_twin(agent)
        agent.finish("done")
        agent.connection.startService()
        self.advance(15)
        self.assertEqual((bool(agent.stood_down), twin.stood_down), (True, []))
        self.assertEqual((self.ori.states(asked), twin.prompts), (["interrupted"], []))

    def take_turns(self, asked_of_the_twin, cancelled):
        """The first daemon goes on writing while a twin has its place, and then gets it back."""
        agent = self.start_agent(echo)
        self.ori.command("!sleep")
        asked = [self.ori.say(f"@a before {number}") for number in range(cancelled)]
        agent.connection.stopService()
        self.network.pump()
        twin = self.start_twin(agent)
        self.advance(5)
        asked += [self.ori.say(f"@a during {number}") for number in range(asked_of_the_twin)]
        twin.stop()
        for number in range(cancelled):
            agent.control("stop", {"argument": str(number + 1)})
        agent.stop()
        agent.start()
        self.advance(5)
        rows = {row["msgid"]: row for row in self.listed()}
        self.assertEqual({rows[each.msgid]["reason"] for each in asked[:cancelled]}, {"stopped"})
        self.ori.command("!wake")
        self.advance(5)
        expected = ["cancelled"] * cancelled + ["done"] * asked_of_the_twin
        self.assertEqual([self.ori.states(each)[-1] for each in asked], expected)
        self.assertEqual(self.states(), dict(enumerate(expected, 1)))

    def test_what_a_twin_left_queued_runs_though_the_first_used_the_same_serials(self):
        self.take_turns(asked_of_the_twin=4, cancelled=2)

    def test_what_a_twin_left_queued_runs_though_the_first_has_the_higher_serials(self):
        self.take_turns(asked_of_the_twin=2, cancelled=4)


class StorageFaultTests(ReportingCase):
    @contextmanager
    def locked(self, agent):
        # The daemon would wait a real second for each try.
        agent.service._store.execute("PRAGMA busy_timeout = 0")
        with closing(sqlite3.connect(agent.state / LEDGER_FILE, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield

    def test_an_answer_is_held_until_it_can_be_stored_and_status_says_why(self):
        agent = self.start_agent()
        asked = self.ori.say("@a go")
        with self.locked(agent):
            agent.runner.host.report(Usage(100, 20))
            agent.finish("All done.")
            self.advance(10)
            self.assertIn("database is locked", agent.status()["problem"])
            self.assertEqual(self.listed("AGENTS")[0]["status"]["reason"], "storage")
            self.assertEqual(self.ori.answers(), [])
        self.advance(5)
        self.assertEqual((self.ori.answers(), self.ori.states(asked)), (["All done."], ["done"]))
        self.assertEqual(self.listed()[0]["spent"]["input_tokens"], 100)
        self.assertIsNone(agent.status()["problem"])

    def test_an_approval_that_is_asked_meanwhile_is_shown_afterwards(self):
        agent = self.start_agent(permissions="ask")
        self.ori.say("@a go")
        with self.locked(agent):
            deciding = agent.runner.wants("make")
            self.advance(3)
        self.advance(3)
        self.ori.command("@a !approve", "#general")
        self.assertTrue(self.successResultOf(deciding).allowed)

    def test_a_connection_made_meanwhile_is_given_up_with_a_reason_and_made_again(self):
        agent = self.start_agent(echo)
        with self.locked(agent):
            agent.connection.client.abort("cut")
            self.advance(3)
            asked = self.ori.say("@a go")
            self.assertIn("database is locked", agent.status()["problem"])
        self.advance(15)
        self.assertEqual((self.ori.states(asked)[-1], self.flushLoggedErrors()), ("done", []))

    def test_a_stop_does_not_wait_for_a_ledger_that_stays_locked(self):
        agent = self.start_agent()
        asked = self.ori.say("@a go")
        with self.locked(agent):
            agent.finish("All done.")
            agent.stop()
        agent.start()
        self.assertEqual(self.ori.states(asked), ["interrupted"])

    def test_a_prune_that_fails_ends_nothing(self):
        agent = self.start_agent(turn_timeout_seconds=0)

        def locked(store, cutoff):
            raise StorageFault("database is locked")

        self.patch(Store, "prune", locked)
        self.skip_to(self.clock.seconds() + 2.5 * HOUR)
        self.assertEqual(len(self.flushLoggedErrors(StorageFault)), 2)
        self.advance(30)
        self.ori.say("@a go")
        agent.stop()
        self.assertOne(self.ori.notices(), "interrupted")


class StatusTests(ReportingCase):
    def assertHeld(self, agent, reason, cure):
        status, [roster] = agent.status(), self.listed("AGENTS")
        [presence] = [line.params[0] for line in self.ori.send("PRESENCE", "LIST")[:1]]
        self.assertEqual((status["reason"], roster["status"]["reason"]), (reason, reason))
        self.assertEqual(roster["status"]["activity"], status["state"])
        self.assertIn(f'"reason":"{reason}"', presence)
        self.assertNotIn('"state":"idle"', presence)
        for text in (status["cure"], roster["status"]["cure"], self.ori.command("!status")):
            self.assertIn(cure, text)

    def test_a_usage_limit_shows_everywhere_with_its_cure(self):
        agent = self.start_agent(lambda prompt: TurnEnd(Outcome.USAGE_LIMIT))
        self.ori.say("@a go")
        self.assertHeld(agent, "usage_limit", "!reset")

    def test_a_spent_budget_shows_everywhere_until_midnight(self):
        agent = self.start_agent(echo, budget=Budget(turns=1))
        self.ori.say("@a go")
        self.assertHeld(agent, "budget", "raise `budget`")
        self.skip_to(self.clock.seconds() + 13 * HOUR)
        self.advance(30)
        self.assertEqual(self.listed("AGENTS")[0]["status"]["reason"], "")

    def test_a_compaction_shows_everywhere(self):
        agent = self.start_agent()
        agent.backend.compacted = compacted = Deferred()
        self.ori.command("!compact open")
        self.assertHeld(agent, "compacting", "by itself")
        compacted.callback(None)


class AlertTests(ReportingCase):
    def test_a_turn_out_of_time_is_an_error_to_those_who_did_not_ask_for_time_outs(self):
        webhooks = Webhooks(events=("agent_spiraling", "agent_error", "agent_question"))
        self.start_agent(machine={"webhooks": webhooks}, turn_timeout_seconds=10)
        self.ori.say("@a go", wait=15)
        self.assertOne(self.ori.notices("#alerts"), "[agent_error]", "past its limit")

    def test_a_question_to_another_agent_pages_nobody(self):
        agent, _ = self.start_agent(), self.start_agent(suffix="b")
        self.ori.say("@a go")
        for target, question in (("#general", "@b well?"), ("spark-b", "well?")):
            asking = agent.call("irc_ask", target=target, question=question, timeout=5)
            self.advance(6)
            self.assertIn("nobody answered", self.successResultOf(asking).text)
        self.assertEqual(self.ori.notices("#alerts"), [])
