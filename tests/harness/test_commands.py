"""Commands to the daemon, in chat and from the command line."""

import os
from functools import partial

from twisted.internet.defer import Deferred

from culture.cli.agent import chat_commands
from culture.cli.reports import digest
from culture.contracts.events import Outcome, Text, TurnEnd, Usage
from culture.ipc import NotRunning
from culture.protocol.message import Message
from tests.cli.commands import CommandCase
from tests.harness.case import HOUR, AgentCase, echo

FOR_OWNERS = ["steer", "retry", "undo", "task", "tasks", "approve", "always", "revoke", "deny"]
FOR_OWNERS += ["sleep", "wake", "compact", "clear", "digest", "reset"]
FOR_ALL = ["status", "queue", "stop", "show", "diff", "help", "model"]


class CommandTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent()

    def test_status_is_answered_at_once_during_a_turn_with_no_model_call(self):
        self.ori.say("@a a long job", wait=90.3)
        status = self.eve.command("@a !status", "#general")
        self.assertIn("working on request 1 for 90 s; 0 queued", status)
        self.assertIn('"@a a long job"', status)
        self.assertEqual((len(self.agent.prompts), self.agent.backend.steered), (1, []))

    def test_only_owners_may_use_the_rest_and_help_lists_what_each_may_use(self):
        for word in FOR_OWNERS:
            self.assertIn("owners, and you are not logged in", self.eve.command(f"!{word} x"))
        for person, words in ((self.eve, FOR_ALL), (self.ori, FOR_ALL + FOR_OWNERS)):
            listed = [line.split()[0].strip("!:") for line in person.command("!help").split("\n")]
            self.assertEqual(listed, words)

    def test_a_mistaken_command_is_explained_and_never_reaches_the_model(self):
        for text, explanation in [
            ("!staus", "no command !staus"),
            ("!stop", "no request is open"),
            ("!stop 99999999999999999999", "there is no request"),
            ("!retry", "no request to retry"),
            ("!steer", "say what to add"),
            ("!steer left", "no request is running"),
            ("!approve", "nothing is waiting"),
            ("!digest soon", "not a time"),
        ]:
            self.assertIn(explanation, self.ori.command(text))
        self.assertEqual(self.agent.prompts, [])

    def test_a_bare_command_in_a_channel_is_for_nobody(self):
        self.assertEqual(self.ori.command("!sleep", "#general"), "")

    def test_stop_ends_the_turn_and_the_next_runs_in_the_same_session(self):
        first = self.ori.say("@a one")
        self.assertEqual(self.ori.command("@a !stop", "#general"), "Stopping request 1.")
        self.assertEqual(self.ori.states(first), ["cancelled"])
        self.ori.say("@a two")
        self.agent.finish("second")
        self.assertEqual((self.ori.answers(), len(self.agent.backend.runners)), (["second"], 1))

    def test_a_command_may_end_as_a_sentence_does(self):
        for text in ("@a !stop.", "@a !STOP!!"):
            self.ori.say("@a go")
            self.assertIn("Stopping request", self.ori.command(text, "#general"))

    def test_others_may_stop_only_their_own_and_an_owner_may_stop_all(self):
        self.ori.say("@a one")
        self.assertIn("no such request is yours", self.eve.command("!stop 1"))
        self.eve.say("@a two")
        self.eve.say("@a three")
        self.assertEqual(self.eve.command("!stop"), "Stopping request 2.")
        self.assertEqual(self.ori.command("!stop all"), "Stopping request 1, 3.")
        self.assertEqual(self.ori.command("!queue"), "No request is open.")
        self.assertEqual(len(self.agent.prompts), 1)

    def test_steering_goes_into_the_turn(self):
        self.ori.say("@a go")
        self.ori.command("@a !steer use tabs", "#general")
        self.assertOne(self.agent.backend.steered, "<spark-ori> use tabs")
        self.assertOne(self.agent.prompts)

    def test_steering_that_comes_during_the_answer_does_not_replace_it(self):
        for last, posted in (("Noted.", "It is 42.\n\nNoted."), ("NO_REPLY", "It is 42.")):
            self.ori.say("@a go")
            self.agent.runner.host.report(Text("Let me look."))
            self.agent.runner.run("ls")
            self.ori.command("@a !steer be brief", "#general")
            for text in ("It is 42.", last):
                self.agent.runner.host.report(Text(text))
            self.agent.finish(last)
            self.assertEqual(self.ori.answers()[-1:], [posted])

    def test_a_program_that_cannot_be_steered_is_cancelled_and_continued(self):
        self.agent.backend.can_steer = False
        asked = self.ori.say("@a go")
        self.ori.command("@a !steer use tabs", "#general")
        self.assertOne(self.agent.prompts[1:], "@a go", "use tabs")
        self.agent.finish("tabbed")
        self.assertEqual(self.ori.states(asked), ["done"])

    def test_retry_runs_a_failed_request_again_and_answers_where_it_was_made(self):
        asked = self.eve.say("@a go")
        self.agent.finish(TurnEnd(Outcome.FAILED, error="overloaded"))
        self.assertEqual(self.ori.command("!retry"), "Retrying request 1.")
        self.agent.finish("done")
        self.assertEqual(self.agent.prompts[0], self.agent.prompts[1])
        self.assertEqual(self.eve.states(asked), ["failed", "done"])
        self.assertIn("request 1 is done", self.ori.command("!retry 1"))

    def test_compact_and_clear_wait_for_the_turn_and_report(self):
        self.agent.backend.compact_error = "too short"
        self.ori.say("@a go")
        self.assertIn("after this turn", self.ori.command("!compact open"))
        self.ori.command("!clear open")
        self.assertEqual(self.agent.backend.chores, [])
        self.agent.finish("done")
        self.assertEqual(
            self.ori.notices("spark-a")[2:],
            ["Could not compact the context: too short", "The context is cleared."],
        )
        self.agent.stop()
        self.agent.start()
        self.assertEqual(self.agent.runner.settings.resume, "session 0, cleared")

    def test_a_long_compaction_shows_in_status_and_to_whoever_waits_for_it(self):
        self.agent.backend.compacted = Deferred()
        self.ori.command("!compact")
        self.ori.say("@a go")
        self.assertOne(self.ori.notices(), "queued: I am compacting a context")
        self.assertEqual(self.agent.status()["state"], "working")
        self.assertIn("compacting its context", self.eve.command("!status"))
        self.agent.backend.compacted.callback(None)
        self.advance(1)
        self.assertOne(self.agent.prompts)

    def test_a_program_that_cannot_run_is_not_said_to_compact_now(self):
        self.agent.backend.start_error = "no such program"
        self.agent.runner.die()
        self.advance(2)
        self.assertIn("once my backend runs", self.ori.command("!compact"))

    def test_clear_drops_a_session_that_keeps_the_program_from_starting(self):
        self.agent.backend.start_error = "damaged session"
        self.agent.runner.die()
        self.advance(10)
        self.ori.command("@a !clear", "#general")
        self.agent.backend.start_error = None
        self.ori.command("!reset")
        self.assertEqual(
            (self.agent.runner.running, self.agent.runner.settings.resume), (True, None)
        )

    def test_nobody_learns_the_text_of_anothers_dm_or_of_a_secret_channel(self):
        self.ori.join("#inner")
        self.agent.use("irc_join", channel="#inner")
        self.result(self.ori.client.request(Message("MODE", ("#inner", "+s"))))
        self.eve.dm("rowan")
        self.ori.say("@a hazel", "#inner")
        for word in ("status", "queue", "digest"):
            self.assertNotIn("rowan", self.ori.command(f"!{word}"))
            self.assertNotIn("rowan", repr(self.agent.control(word)))
            in_public = self.ori.command(f"@a !{word}", "#general")
            self.assertNotIn("hazel", in_public)
            self.assertNotIn("#inner", in_public)
        self.assertIn("rowan", self.eve.command("!queue"))
        self.assertNotIn("rowan", self.eve.command("@a !queue", "#general"))
        self.assertIn("hazel", self.ori.command("@a !queue", "#inner"))

    def test_the_digest_tells_what_waits_what_failed_what_was_done_and_spent(self):
        self.ori.say("@a old")
        self.agent.finish("done")
        self.skip_to(self.clock.seconds() + 2 * HOUR)
        self.ori.say("@a good")
        self.agent.runner.host.report(Usage(10, 5, 100, 0.25))
        self.agent.finish("done")
        self.ori.say("@a bad")
        self.agent.finish(TurnEnd(Outcome.FAILED, error="overloaded"))
        self.eve.say("@a risky")
        self.agent.runner.wants("rm x").addErrback(lambda cancelled: None)
        self.assertEqual(
            self.ori.command("!digest 1h").split("\n"),
            [
                "1 waiting, 1 not done, 0 still to do, 1 done; 0 polls. "
                "Spent 3 turns, 15 tokens (and 100 cached), $0.25.",
                "Waiting:",
                '  4 from spark-eve in #general "@a risky" (waiting for approval)',
                "Not done:",
                '  3 from spark-ori in #general "@a bad" (failed: overloaded) took 3 s',
                "    To run it again: !retry 3",
                "Done:",
                '  2 from spark-ori in #general "@a good" (done) took 3 s, $0.25',
            ],
        )
        self.assertIn("2 done", self.ori.command("!digest"))


class CommandLineTests(AgentCase, CommandCase):
    def setUp(self):
        super().setUp()
        self.machine(f"server: {{name: spark}}\nagents: {{a: {self.project}}}\n")
        self.agent = self.start_agent()
        self.patch(chat_commands, "call", self.call)
        self.patch(digest, "call", self.call)
        self.patch(digest, "time", self.clock.seconds)
        self.twin = partial(self.culture, "agent")

    def call(self, nick, *arguments, **keywords):
        if nick != "spark-a" or not self.agent.service.running:
            raise NotRunning(f"{nick} is not running")
        return self.agent.control(*arguments, **keywords)

    def test_a_request_is_listed_steered_cancelled_and_retried(self):
        asked = self.ori.say("@a go")
        [listed] = self.json("agent", "queue", "spark-a")["requests"]
        self.assertEqual((listed["id"], listed["state"], listed["text"]), (1, "working", "@a go"))
        self.twin("steer", "a", "use", "tabs")
        self.assertOne(self.agent.backend.steered, "use tabs")
        self.assertEqual(self.twin("cancel", "a").out, "Stopping request 1.\n")
        self.twin("retry", "a", "1")
        self.agent.finish("done")
        self.assertEqual(self.ori.states(asked), ["cancelled", "done"])

    def test_the_agent_is_put_to_sleep_woken_tidied_and_reset(self):
        self.twin("sleep", "a")
        self.assertEqual(self.agent.status()["state"], "sleeping")
        for verb in ("wake", "compact", "clear", "reset"):
            self.twin(verb, "a")
        self.assertEqual(self.agent.status()["state"], "idle")
        self.assertEqual(self.agent.backend.chores, ["compact", "clear"])

    def test_approvals_are_answered_but_not_from_an_agents_shell(self):
        self.eve.say("@a go")
        for words, allowed in ((["approve"], True), (["deny", "not", "now"], False)):
            deciding = self.agent.runner.wants("rm x")
            printed = self.twin(words[0], "a", *words[1:]).out
            self.assertEqual("shell: rm x" in printed, allowed)
            self.assertEqual(self.successResultOf(deciding).allowed, allowed)
        deciding = self.agent.runner.wants("rm x")
        os.environ["CULTURE_NICK"] = "spark-a"
        self.assertIn("for people", self.twin("always", "a", status=1).err)
        del os.environ["CULTURE_NICK"]
        self.twin("always", "a", self.agent.status()["approvals"][0]["id"])
        self.assertIn("rm x", self.twin("always", "a").out)
        self.assertTrue(self.successResultOf(deciding).allowed)

    def test_a_refusal_is_an_error(self):
        self.assertIn("no request is open", self.twin("cancel", "a", status=1).err)
        self.assertIn("spark-b is not running", self.twin("wake", "b", status=1).err)

    def test_the_digest_needs_no_running_agent(self):
        self.agent.backend.script = echo
        self.ori.say("@a public")
        self.eve.dm("secret")
        self.assertEqual(self.json("digest")["spark-a"]["now"], "idle")
        self.agent.stop()
        printed = self.culture("digest", "a", "--since", "1h").out
        self.assertOne([printed], "not running", "2 done", "@a public", "from spark-eve")
        self.assertNotIn("secret", printed)
        self.assertIn("no agent spark-b", self.culture("digest", "b", status=1).err)
        self.assertIn("not a time", self.culture("digest", "--since", "x", status=2).err)
