"""Status, the digest and the steering commands, from the server's tables and from ledgers."""

import json
import os
import socket
import sqlite3
from contextlib import closing

from twisted.internet.defer import Deferred

from culture.cli.agent import chat_commands
from culture.cli.connection import work_connection, work_tables
from culture.cli.errors import CommandError
from culture.cli.reports import digest, status
from culture.config.loading import load_machine
from culture.contracts.events import Outcome, TurnEnd, Usage
from culture.harness.store.store import LEDGER_FILE
from culture.ipc import NotRunning
from culture.testing.lines import PASSWORD
from tests.cli.commands import CommandCase
from tests.harness.case import AgentCase, Person, echo
from tests.upgrade import home as released

FAILURE = TurnEnd(Outcome.FAILED, error="overloaded")


class WorkCase(AgentCase, CommandCase):
    """The commands reach the server in memory, as Ori. Only `registered` agents are local."""

    registered = ""

    def setUp(self):
        super().setUp()
        self.write(self.project / "culture.yaml", "suffix: a\n")
        agents = f"a: {self.project}" if self.registered else ""
        self.machine(f"server: {{name: spark}}\nagents: {{{agents}}}\n")
        self.log_in("ori")
        self.agent = self.start_agent()
        self.visits, self.is_server_up = 0, True
        self.patch(work_connection, "connect_and_run", self.visit)
        self.patch(status, "server_status", lambda *_: None)
        for module in (digest, chat_commands):
            self.patch(module, "call", self.call)
        for module in (digest, work_tables):
            self.patch(module, "time", self.clock.seconds)

    def log_in(self, account):
        self.write(self.home / "login.json", json.dumps({"account": account, "password": PASSWORD}))

    def call(self, nick, *arguments, **keywords):
        if not (self.registered and self.agent.service.running):
            raise NotRunning(f"{nick} is not running")
        return self.agent.control(*arguments, **keywords)

    def visit(self, machine, login, job, patience):
        self.visits += 1
        if not self.is_server_up:
            raise work_tables.TablesUnavailable("cannot connect")
        visiting = work_connection.WorkConnection(self.clock, patience)
        outcome = []
        running = Deferred.fromCoroutine(visiting.run(self.network.endpoint(), login, job))
        running.addCallbacks(lambda value: outcome.append([value]), outcome.append)
        self.network.pump()
        while not outcome:
            self.advance(1)
        return outcome[0][0] if isinstance(outcome[0], list) else outcome[0].raiseException()

    def wants(self, command):
        deciding = self.agent.runner.wants(command)
        self.addCleanup(deciding.addErrback, lambda cancelled: None)
        self.advance(1)
        return deciding, self.agent.status()["approvals"][-1]["id"]


class PollChecks:
    def test_a_poll_that_waits_for_approval_is_named_with_what_it_holds_up(self):
        self.agent.stop()
        self.agent = self.start_agent(machine={"poll_interval": None})
        self.eve.say("the build is red", wait=601)
        self.wants("make")
        self.ori.say("@a next")
        self.advance(5)
        printed = self.culture("digest").out
        self.assertIn("for a poll of #general (1 request waits behind it):", printed)
        self.assertIn("1 a poll of #general (waiting", printed)


class NamingTests(CommandCase):
    def named(self, name, *nicks):
        roster = {nick: {"agent": nick, "server": nick.split("-")[0]} for nick in nicks}
        self.write(self.project / "culture.yaml", "suffix: a\n")
        self.machine(f"server: {{name: spark}}\nagents: {{a: {self.project}}}\n")
        agent = work_tables.find_in_roster(roster, load_machine(None), name)
        return agent and agent["agent"]

    def test_a_suffix_means_our_own_agent_or_else_the_only_one_that_has_it(self):
        self.assertEqual(self.named("B", "thor-b", "thor-a-b"), "thor-b")
        self.assertEqual(self.named("b", "thor-b", "spark-b"), "spark-b")
        self.assertIsNone(self.named("a", "thor-a"))

    def test_a_suffix_that_several_have_lists_them(self):
        error = self.assertRaises(CommandError, self.named, "b", "thor-b", "odin-b")
        self.assertIn("odin-b or thor-b", str(error))


class DistantAgentTests(PollChecks, WorkCase):
    def test_a_request_is_listed_cancelled_and_retried(self):
        asked = self.ori.say("@a go")
        [listed] = self.json("agent", "queue", "spark-a")["requests"]
        self.assertEqual((listed["id"], listed["state"], listed["text"]), (1, "working", "@a go"))
        self.assertEqual(self.culture("agent", "cancel", "a").out, "Stopping request 1.\n")
        self.culture("agent", "retry", "a", "1")
        self.advance(1)
        self.agent.finish("done")
        self.assertEqual(self.ori.states(asked), ["cancelled", "done"])

    def test_an_approval_is_shown_and_given_only_by_its_id_if_several_are_open(self):
        self.eve.say("@a go")
        self.agent.runner.wants("make").addErrback(lambda _: None)
        deciding = self.agent.runner.wants("rm x\n\x1b[2Jrm y")
        self.advance(0)
        approval = self.agent.status()["approvals"][1]["id"]
        for verb in ("approve", "always"):
            for words in ((), (" ",)):
                shown = self.culture("agent", verb, "a", *words, status=1).err
                self.assertOne([shown], "rm x", "rm y", f"agent approve spark-a {approval}")
                self.assertNotIn("\x1b", shown)
        self.assertNoResult(deciding)
        self.assertIn(f"agent approve spark-a {approval}", self.culture("status").out)
        self.culture("agent", "approve", "a", approval)
        self.assertTrue(self.successResultOf(deciding).allowed)

    def test_an_action_that_was_cut_comes_with_no_command_to_approve_it(self):
        self.eve.say("@a go")
        _, approval = self.wants("x" * 5000)
        for words, exit_status in ((["agent", "approve", "a"], 1), (["digest"], 0)):
            shown = "".join(self.culture(*words, status=exit_status)[1:])
            self.assertIn("only its start", shown)
            self.assertNotIn(f"spark-a {approval}", shown)

    def test_the_caller_has_only_their_own_rights(self):
        Person(self, "bob", account=True)
        self.log_in("bob")
        self.eve.dm("walrus")
        deciding, approval = self.wants("rm x")
        refused = self.culture("agent", "approve", "a", approval, status=1).err
        self.assertIn("for this agent's owners", refused)
        self.assertNoResult(deciding)
        for words in (["digest"], ["status"], ["agent", "queue", "a"]):
            self.assertNotRegex(self.culture(*words).out, "walrus|rm x")

    def test_a_dead_agent_is_not_working_and_a_command_waits_for_it(self):
        self.ori.say("@a one")
        second = self.ori.say("@a two")
        self.agent.kill()
        row = self.json("status", "a", status=3)
        self.assertEqual((row["state"], row["open"], row["connected"]), ("offline", 2, False))
        self.assertRegex(self.culture("status").out, "spark-a: last seen .* 2 open requests")
        self.assertNotIn("(working)", self.culture("agent", "queue", "a").out)
        self.assertIn("say which", self.culture("agent", "cancel", "a", status=1).err)
        self.assertIn("the command waits", self.culture("agent", "cancel", "a", "2", status=3).err)
        self.agent.start()
        self.advance(5)
        self.assertEqual(self.ori.states(second)[-1], "cancelled")

    def test_messages_for_a_dead_agent_are_shown_until_it_has_read_them(self):
        self.agent.stop()
        self.ori.say("@a night job")
        self.eve.dm("another")
        waiting = "2 unread messages wait for it"
        for words in (["status"], ["agent", "queue", "a"]):
            self.assertIn(waiting, self.culture(*words).out)
        self.assertIn(f"Needs you:\n  spark-a is down, and {waiting}.", self.culture("digest").out)
        self.agent.start()
        self.advance(5)
        self.agent.kill()
        queue = self.json("agent", "queue", "a")
        self.assertEqual((len(queue["requests"]), queue["unread"]), (2, 0))

    def test_a_command_that_names_nothing_known_does_not_wait_for_a_dead_agent(self):
        self.ori.say("@a one")
        second = self.ori.say("@a two")
        self.agent.kill()
        for verb, argument, reason in (
            ("cancel", "all", "say which request"),
            ("cancel", "9" * 30, "say which request"),
            ("cancel", "99", "no request 99"),
            ("retry", "2", "no request 2 that you could retry"),
            ("steer", "faster", "no running request"),
            *((verb, "abcde", "no open approval abcde") for verb in ("approve", "always", "deny")),
        ):
            self.assertIn(reason, self.culture("agent", verb, "a", argument, status=1).err)
        self.agent.start()
        self.advance(5)
        self.assertNotIn("cancelled", self.ori.states(second))

    def test_the_wait_for_a_reply_is_bounded(self):
        self.agent.stop()
        self.network.add_account("mute", agent=True)
        self.network.client("mute", account=True)
        self.assertIn("did not answer", self.culture("agent", "wake", "mute", status=1).err)

    def test_a_held_agent_is_shown_with_the_reason_and_the_cure(self):
        self.culture("agent", "sleep", "a")
        self.advance(5)
        self.assertIn("spark-a: asleep until woken; !wake", self.culture("status").out)
        self.assertEqual(self.json("status", "a")["reason"], "asleep")

    def test_a_command_is_never_sent_to_a_person(self):
        self.assertIn(
            "no agent spark-eve", self.culture("agent", "wake", "spark-eve", status=1).err
        )
        self.assertEqual(self.eve.chats, [])

    def test_the_digest_leads_with_what_needs_the_user(self):
        self.eve.say("@a tidy up")
        _, approval = self.wants("rm x")
        self.culture("agent", "deny", "a", approval)
        self.agent.runner.host.report(Usage(10, 5, 0, 0.25))
        self.agent.finish("I could not do it.")
        self.ori.dm("my letter")
        self.agent.finish(FAILURE)
        self.eve.dm("secret")
        _, approval = self.wants("rm y")
        needs, rest = self.culture("digest").out.split("\n\n")
        self.assertOne([needs], "Needs you:", f"culture agent approve spark-a {approval}", "rm y")
        self.assertOne([needs], '"my letter" (failed: overloaded)', "culture agent retry spark-a 2")
        self.assertRegex(rest, r'"@a tidy up" \(done\) 1 action denied, took \d s, \$0.25\n')
        self.assertIn('Answer: "I could not do it."', rest)
        self.assertNotIn("secret", needs + rest)

        self.agent.kill()
        printed = self.culture("digest").out
        self.assertOne([printed], "spark-a is down, with 1 open request.", "(unfinished")
        self.assertNotIn("approve", printed)

    def test_ten_of_each_kind_are_shown_and_a_denied_action_is_not_crowded_out(self):
        self.eve.say("@a risky")
        self.ori.command(f"!deny {self.wants('rm x')[1]}")
        self.agent.finish("No.")
        self.agent.backend.script = echo
        for number in range(14):
            self.ori.say(f"@a job {number}")
        printed = self.culture("digest").out
        self.assertOne([printed], "15 done", "Done (and 4 earlier):", "risky")
        self.assertEqual(printed.count("(done)"), 11)
        self.assertEqual(self.ori.command("!digest").count("(done)"), 11)
        self.assertEqual(self.culture("digest", "--all").out.count("(done)"), 15)
        self.assertEqual(len(self.json("digest")["spark-a"]["done"]), 15)


class LocalAgentTests(PollChecks, WorkCase):
    registered = "a"

    def test_without_the_server_the_digest_reads_the_ledger_and_says_so(self):
        self.agent.backend.script = echo
        self.ori.dm("my letter")
        self.eve.dm("secret")
        self.is_server_up = False
        printed = self.culture("digest").out
        self.assertOne([printed], "ledgers alone", "cannot connect", "2 done", "my letter")
        self.assertNotIn("secret", printed)

    def test_the_ledger_adds_what_the_server_was_not_told(self):
        self.ori.say("@a one")
        self.agent.finish("First.")
        self.ori.say("@a two")
        self.agent.connection.stopService()
        self.network.pump()
        self.agent.finish(FAILURE)
        self.agent.stop()
        printed = self.culture("digest").out
        self.assertOne([printed], "1 not done, 0 still to do, 1 done", "overloaded", "First.")

    def test_the_digest_has_the_changes_that_a_ledger_holds(self):
        self.ori.say("@a one")
        self.agent.finish("First.")
        self.agent.stop()
        with closing(sqlite3.connect(self.agent.state / LEDGER_FILE)) as ledger, ledger:
            ledger.execute("UPDATE requests SET changes = '[3, 40, 12, 1, false]'")
        self.is_server_up = False
        self.assertIn("Changes: 3 files, +40 -12, 1 commit", self.culture("digest").out)

    def test_the_steps_that_a_daemon_recorded_are_shown_after_it_has_gone(self):
        self.agent.backend.script = echo
        self.ori.say("@a one")
        self.agent.stop()
        printed = self.culture("agent", "show", "a").out
        self.assertOne([printed], "request 1 from spark-ori", "changes: failed", "Request 1: done.")

    def test_a_restored_ledger_does_not_reopen_a_request(self):
        self.ori.say("@a one")
        self.agent.finish("First.")
        self.agent.stop()
        with closing(sqlite3.connect(self.agent.state / LEDGER_FILE)) as ledger, ledger:
            ledger.execute("UPDATE requests SET state = 'queued', serial = 0")
        self.assertIn("0 still to do, 1 done", self.culture("digest").out)

    def test_an_agents_shell_gets_no_login_and_no_private_text(self):
        self.agent.backend.script = echo
        self.ori.say("@a public")
        self.ori.join("#vault")
        self.agent.use("irc_join", channel="#vault")
        self.ori.send("MODE", "#vault", "+is")
        self.ori.say("@a hazel", "#vault")
        self.ori.dm("walrus")
        self.agent.stop()
        os.environ["CULTURE_NICK"] = "spark-b"
        printed = self.culture("digest").out + self.culture("status").out
        printed += self.culture("agent", "queue", "a", status=1).err
        printed += self.culture("agent", "retry", "thor-far", "1", status=1).err
        self.assertOne([printed], "3 done", "@a public")
        self.assertNotRegex(printed, "walrus|hazel|vault")
        self.assertEqual(self.visits, 0)


class StoredLedgerTests(CommandCase):
    def setUp(self):
        super().setUp()
        released.restore(self.home, self.project)
        self.ledger = self.home / "agents" / "spark-a" / LEDGER_FILE
        self.patch(digest, "time", lambda: released.NOW)

    def files(self):
        return {path.name: path.read_bytes() for path in self.ledger.parent.iterdir()}

    def test_a_released_ledger_is_read_and_left_as_it_was(self):
        with closing(sqlite3.connect(self.ledger)) as ledger:
            ledger.execute("PRAGMA journal_mode = WAL")
        before = self.files()
        printed = self.culture("digest").out
        self.assertIn("1 not done, 2 still to do, 2 done", printed)
        self.assertIn("culture agent retry spark-a 2", printed)
        self.assertNotIn("walrus", printed)
        self.assertEqual(self.files(), before)

    def test_it_is_read_while_a_released_daemon_writes_it(self):
        with closing(sqlite3.connect(self.ledger, isolation_level=None)) as daemon:
            daemon.execute("PRAGMA journal_mode = WAL")
            daemon.execute("UPDATE requests SET state = 'done'")
            daemon.execute("BEGIN IMMEDIATE")
            self.assertIn("5 done", self.culture("digest").out)
            daemon.execute("COMMIT")
            self.assertEqual(daemon.execute("PRAGMA user_version").fetchone(), (1,))

    def test_a_newer_or_damaged_one_is_named(self):
        with closing(sqlite3.connect(self.ledger)) as ledger:
            ledger.execute("PRAGMA user_version = 99")
        self.assertIn("written by a newer Culture", self.culture("digest", status=1).out)
        self.ledger.write_bytes(b"not a database" * 100)
        self.assertIn("cannot read the ledger", self.culture("digest", status=1).out)

    def test_a_silent_server_is_given_up(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server = {"name": "spark", "host": "127.0.0.1", "port": listener.getsockname()[1]}
        self.machine(json.dumps({"server": server, "agents": {"a": str(self.project)}}))
        self.write(self.home / "login.json", json.dumps({"account": "ori", "password": PASSWORD}))
        for module in (digest, status):
            self.patch(module, "_PATIENCE_SECONDS", 0.1)
        self.assertIn("did not answer", self.json("status")["roster_problem"])
        self.assertRegex(self.culture("digest").out, "(?s)did not answer.*Draft my letter")
