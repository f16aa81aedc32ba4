"""An agent in a repository: what it says of each turn's changes, and ``!undo``."""

from twisted.internet.defer import Deferred, maybeDeferred

from culture.client import work
from culture.contracts.events import Outcome, TurnEnd
from culture.harness.work.checkpoints import STOP_SECONDS
from culture.harness.work.git import Git
from culture.ipc import ControlError
from culture.protocol.steps import Changes, StepKind, StepState
from tests.harness.case import HOUR, PrivateCase
from tests.harness.work.repository import Repository, lines

ONE = "1 file, +1 -1"


class CheckpointCase(PrivateCase):
    def setUp(self):
        super().setUp()
        self.repository = Repository(self.project)
        self.repository.commit({"code.py": lines(), "other.py": lines()})
        self.write, self.read = self.repository.write, self.repository.read
        self.held = None

    def in_thread(self, work):
        if self.held is None:
            return maybeDeferred(work)
        self.held.append(Deferred().addCallback(lambda _: work()))
        return self.held[-1]

    def let_git_go_on(self):
        held, self.held = self.held, None
        for each in held:
            each.callback(None)
        self.network.pump()

    def start(self, suffix="a", **keys):
        return self.start_agent(suffix=suffix, directory=self.project, **keys)

    def begin(self, text="@a edit it"):
        self.ori.say(text)
        self.write("code.py", lines(at3="turn"))

    def edited(self, **keys):
        agent = self.start(**keys)
        self.begin()
        agent.finish("Done.")
        return agent

    def steps(self, kind, number=1):
        async def read():
            return [each async for each in work.steps(self.ori.client, **self.request(number))]

        return [step for step in self.result(read()) if step.kind is kind]

    def patch_of(self, number=1, agent="spark-a"):
        return self.result(work.diff(self.ori.client, **self.request(number, agent))).patch

    def request(self, number, agent="spark-a"):
        return {"agent": agent, "number": number}


class ChangesTests(CheckpointCase):
    def test_the_answer_counts_the_changes_and_the_record_names_them(self):
        agent = self.start()
        self.begin()
        self.repository.commit()
        agent.finish("Done.")
        self.assertEqual(self.ori.answers(), [f"Done.\n{ONE}, 1 commit"])
        [step] = self.steps(StepKind.CHANGES)
        self.assertEqual((step.text, step.changes), ("code.py +1 -1", Changes(1, 1, 1, 1)))
        self.repository.git("apply", "--reverse", given=self.patch_of())
        self.assertEqual(self.read("code.py"), lines())
        self.assertNotIn("code.py", str(self.eve.lines))

    def test_a_turn_that_changes_nothing_adds_nothing(self):
        agent = self.start()
        self.write("code.py", "the person's own")
        self.ori.say("@a look")
        agent.finish("Fine.")
        self.assertEqual(self.ori.answers(), ["Fine."])
        self.assertIn("changed no file", self.ori.command("!undo 1"))
        self.assertIn("no request has changed files", self.ori.command("!undo"))

    def test_the_line_is_outside_an_open_code_block(self):
        agent = self.start()
        self.begin()
        agent.finish("````md\n```\nx")
        self.assertEqual(self.ori.answers(), [f"````md\n```\nx\n````\n{ONE}"])

    def test_the_line_follows_an_answer_that_a_tool_sent(self):
        agent = self.start()
        self.begin()
        agent.use("irc_send", target="#general", text="Done.")
        agent.finish("Done.")
        self.assertEqual(self.ori.notices(), [f"spark-ori: {ONE}"])

    def test_the_line_ends_the_notice_of_a_turn_that_was_cut_short(self):
        agent = self.start(turn_timeout_seconds=60)
        for number, end in enumerate(
            (
                lambda: agent.finish(TurnEnd(Outcome.FAILED, error="no")),
                lambda: self.ori.command("!stop"),
                lambda: self.advance(61),
                agent.stop,
            )
        ):
            self.ori.say("@a edit it")
            self.write("code.py", lines(at3=f"turn {number}"))
            end()
            self.assertEqual(self.ori.notices()[number].splitlines()[-1], ONE)

    def test_a_restart_closes_what_a_kill_left_open(self):
        agent = self.start()
        self.begin()
        agent.kill()
        self.held = []
        agent.start()
        self.advance(5)
        self.let_git_go_on()
        self.assertOne(self.ori.notices(), "interrupted", ONE)
        self.assertIn("when the agent started again", self.steps(StepKind.CHANGES)[-1].text)
        self.assertIn("while the agent was down", self.ori.command("!undo"))
        self.assertEqual(self.read("code.py"), lines())

    def test_a_stop_gives_up_on_git_and_the_next_start_finishes(self):
        agent = self.start()
        self.begin()
        self.held = []
        stopped = agent.service.stopService()
        self.advance(STOP_SECONDS)
        self.let_git_go_on()
        self.advance(5)
        self.successResultOf(stopped)
        agent.start()
        self.assertIn(b"+turn", self.patch_of())

    def test_the_prompt_waits_for_the_snapshot_and_a_late_stop_loses_no_answer(self):
        agent = self.start()
        self.held = []
        self.ori.say("@a edit it")
        self.assertEqual(agent.prompts, [])
        self.let_git_go_on()
        self.write("code.py", lines(at3="turn"))
        self.held = []
        agent.finish("Done.")
        self.ori.command("!stop")
        self.let_git_go_on()
        self.assertEqual(self.ori.answers(), [f"Done.\n{ONE}"])

    def test_attempts_add_up_without_what_the_person_did_between_them(self):
        agent = self.start()
        self.begin()
        self.ori.command("!stop")
        self.write("other.py", "person")
        self.ori.command("!retry 1")
        self.write("code.py", lines(at3="turn", at9="again"))
        agent.finish("Done.")
        self.assertEqual(self.ori.answers(), ["Done.\n1 file, +2 -2"])
        self.assertIn(b"+again", self.patch_of())
        self.ori.command("!undo")
        self.assertEqual((self.read("code.py"), self.read("other.py")), (lines(), "person"))

    def test_what_an_agent_that_it_asks_does_is_not_its_own(self):
        a, b = self.start(), self.start("b")
        self.begin()
        asking = a.call("irc_ask", target="#general", question="@b your part")
        self.advance(3)
        self.write("other.py", lines(at3="b"))
        b.finish("Mine is done.")
        self.advance(1)
        self.successResultOf(asking)
        self.write("new.py", "a\n")
        a.finish("Done.")
        self.assertEqual(self.steps(StepKind.CHANGES)[0].text, "code.py +1 -1\nnew.py +1 -0")
        self.assertNotIn(b"code.py", self.patch_of(agent="spark-b"))

    def test_a_known_secret_is_masked(self):
        agent = self.start(env={"API_KEY": "sk-plum-0123456789"})
        self.ori.say("@a edit it")
        self.write("code.py", "sk-plum-0123456789\n")
        agent.finish("Done.")
        self.assertIn(b"+[secret]", self.patch_of())

    def test_outside_a_repository_there_is_no_git_and_no_thread(self):
        self.held = []
        self.patch(Git, "run", lambda *_, **__: self.fail("git was run"))
        self.start_agent(lambda prompt: "Done.", directory=self.root)
        self.ori.say("@a go")
        self.assertEqual((self.ori.answers(), self.held), (["Done."], []))
        [step] = self.steps(StepKind.CHANGES)
        self.assertEqual(step.state, StepState.FAILED)
        self.assertIn("not in a git repository", step.text)

    def test_a_broken_repository_does_not_hold_up_the_turn(self):
        self.write(".git/config", "[broken")
        self.edited()
        self.assertEqual(self.ori.answers(), ["Done."])
        self.assertIn("There is no diff: git failed", self.steps(StepKind.CHANGES)[0].text)
        self.assertIn("no checkpoint", self.ori.command("!undo 1"))

    def test_snapshots_go_with_their_request(self):
        agent = self.edited()
        kept = agent.state / "checkpoints" / "snapshots"
        self.assertEqual(len(list(kept.iterdir())), 2)
        agent.service._store.prune(self.clock.seconds() + 1e10)
        self.skip_to(self.clock.seconds() + HOUR)
        self.assertEqual(list(kept.iterdir()), [])


class UndoTests(CheckpointCase):
    def test_the_persons_own_work_is_left_alone(self):
        self.write("other.py", "stashed")
        self.repository.git("stash")
        self.write("other.py", "staged")
        self.repository.git("add", "other.py")
        self.write("other.py", "unstaged")
        self.write("untracked", "mine")
        files, internals = self.repository.files(), self.repository.internals()
        self.edited()
        self.write("later", "mine")
        self.assertEqual(
            self.ori.command("!undo"),
            f"Undid request 1: {ONE}. !undo 1 again puts the changes back. Files: code.py.",
        )
        self.assertEqual(self.repository.files(), files | {"later": (b"mine", False)})
        self.assertEqual(self.repository.internals(), internals)
        [step] = self.steps(StepKind.UNDO)
        self.assertEqual((step.by, step.changes.undone), ("spark-ori", True))
        [row], _ = self.result(work.page(self.ori.client, "REQUESTS", agent="spark-a"))
        self.assertTrue(row["changes"]["undone"])

    def test_an_undo_is_undone_and_commits_stay(self):
        agent = self.start()
        self.begin()
        self.repository.commit()
        agent.finish("Done.")
        self.ori.command("!sleep")
        self.assertIn("stays in the history", agent.control("undo")["text"])
        self.assertEqual(self.repository.git("status", "--short"), b" M code.py\n")
        self.assertIn("undone already", self.ori.command("!undo"))
        self.assertIn("Put back", self.ori.command("!undo 1"))
        self.assertEqual(self.repository.git("status", "--short"), b"")

    def test_a_clash_names_the_file_but_never_in_a_channel(self):
        agent = self.edited()
        self.write("code.py", lines(at3="person"))
        self.assertIn("code.py", self.ori.command("@a !undo", "#general"))
        self.assertIn("in a DM", self.eve.notices()[-1])
        self.assertNotIn("code.py", str(self.eve.lines))
        self.assertIn("code.py", str(self.assertRaises(ControlError, agent.control, "undo")))
        self.assertEqual(self.read("code.py"), lines(at3="person"))

    def test_an_owner_is_not_told_the_files_of_anothers_dm(self):
        agent = self.start()
        self.bob.dm("edit it")
        self.write("code.py", lines(at3="turn"))
        agent.finish("Done.")
        self.write("code.py", lines(at3="person"))
        self.assertIn("give a number", self.ori.command("!undo"))
        reply = self.ori.command("!undo 1")
        self.assertIn("cannot undo", reply)
        self.assertNotIn("code.py", reply)

    def test_what_the_person_edits_before_they_approve_is_not_the_turns(self):
        agent = self.start(permissions="ask")
        self.begin()
        agent.runner.wants("make")
        self.advance(1)
        self.write("other.py", "person")
        self.ori.say("@a !approve")
        self.write("made", "turn")
        agent.finish("Done.")
        self.assertIn("Files: code.py, made.", self.ori.command("!undo"))
        self.assertEqual(self.read("other.py"), "person")

    def test_an_ignored_file_that_was_deleted_is_named_in_the_record(self):
        self.repository.commit({".gitignore": ".env\n", ".env": "mine"})
        agent = self.start()
        self.ori.say("@a tidy")
        (self.project / ".env").unlink()
        agent.finish("Done.")
        self.assertIn("git ignores them: .env", self.steps(StepKind.CHANGES)[0].text)

    def test_it_is_for_owners_in_person(self):
        agent = self.edited()
        self.assertIn("owners", self.bob.command("!undo"))
        self.ori.say("@a more")
        token = agent.service._sessions.turns[0].checkpoint._secrets[0]
        error = self.assertRaises(ControlError, agent.control, "undo", {"session": token})
        self.assertIn("for people", str(error))
        self.assertIn("no request 'x'", self.ori.command("!undo x"))

    def test_it_waits_for_the_turn_even_across_a_kill(self):
        agent = self.edited()
        self.ori.say("@a more")
        self.assertIn("waits for this turn", self.ori.command("!undo 1"))
        self.assertIn("not done yet", self.ori.command("!undo 1"))
        self.assertEqual(self.read("code.py"), lines(at3="turn"))
        agent.kill()
        agent.start()
        self.assertIn("Undid request 1", self.ori.notices("spark-a")[-1])
        self.assertEqual(self.read("code.py"), lines())

    def test_it_waits_for_another_agent_in_the_directory(self):
        self.edited()
        b = self.start("b")
        self.ori.say("@b work")
        self.assertIn("waits for spark-b", self.ori.command("!undo"))
        b.finish("Done.")
        self.advance(1)
        self.assertEqual(self.read("code.py"), lines())

    def test_only_that_session_is_told_and_once_even_after_a_restart(self):
        agent = self.edited()
        self.ori.command("!undo")
        agent.stop()
        agent.start()
        for say in (self.ori.dm, self.ori.say, self.ori.say):
            say("@a next")
            agent.finish("ok")
        told = ["An owner has undone" in prompt for prompt in agent.prompts]
        self.assertEqual(told, [False, False, True, False])

    def test_a_retry_after_an_undo_begins_afresh(self):
        agent = self.start()
        self.begin()
        for command in ("!stop", "!undo", "!retry 1"):
            self.ori.command(command)
        agent.finish("Nothing to do.")
        self.assertEqual((self.ori.answers(), self.patch_of()), (["Nothing to do."], b""))

    def test_it_says_when_the_checkpoint_had_to_make_room(self):
        agent = self.start()
        agent.service._checkpoints.snapshots.max_bytes = 1
        self.begin()
        agent.finish("Done.")
        self.assertIn("no longer kept", self.ori.command("!undo"))
