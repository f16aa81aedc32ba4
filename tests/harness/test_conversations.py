"""A session's model, its questions, its loss, and a person who opens it in a terminal."""

import fcntl
from contextlib import contextmanager

from culture.contracts.events import Remark, SessionStarted
from culture.contracts.optional import Choice, ModelQuestion
from culture.ipc import ControlError
from tests.harness.case import AgentCase, echo

WHICH = ModelQuestion("Which database?", (Choice("SQLite", "One file"), Choice("Postgres")))


class LossTests(AgentCase):
    def test_the_place_is_told_once_when_a_conversation_that_had_turns_is_gone(self):
        agent = self.start_agent(echo)
        self.ori.dm("hi")
        agent.backend.lost = {runner.session for runner in agent.backend.runners}
        agent.stop()
        agent.start()
        for _ in range(2):
            self.ori.say("@a hi")
            self.ori.dm("hi")
        self.assertEqual(self.ori.notices(), [])
        self.assertOne(self.ori.notices("spark-a"), "no longer has our earlier conversation")

    def test_a_start_that_fails_keeps_the_conversation(self):
        agent = self.start_agent(echo)
        self.ori.say("@a hi")
        agent.backend.start_error = "already has an active writer"
        agent.runner.die()
        self.advance(2)
        agent.backend.start_error = None
        self.advance(5)
        self.assertEqual((agent.runner.running, agent.runner.session), (True, "session 0"))


class ModelTests(AgentCase):
    def test_an_owner_changes_one_sessions_model_for_good_and_anyone_sees_it(self):
        agent = self.start_agent(echo)
        self.ori.dm("hi")
        self.assertIn("owners", self.eve.command("!model small"))
        self.assertIn("Now using small.", self.ori.command("!model small"))
        agent.stop()
        agent.start()
        self.ori.dm("hi")
        settings = agent.runner.settings
        self.assertEqual((settings.model, settings.resume), ("small", "session 1"))
        self.assertIn(
            "uses large. On offer: large, small.", self.eve.command("@a !model", "#general")
        )
        self.ori.command("!model default")
        self.assertIn("uses large", self.ori.command("!model"))

    def test_a_model_that_the_program_falls_back_on_is_shown(self):
        agent = self.start_agent(echo)
        self.ori.dm("hi")
        agent.runner.host.report(SessionStarted(agent.runner.session, True, "small"))
        self.assertIn("uses small", self.ori.command("!model"))

    def test_a_model_that_is_not_offered_changes_nothing(self):
        agent = self.start_agent(echo)
        agent.backend.checks_model = True
        self.assertIn("use large, small", self.ori.command("@a !model huge", "#general"))
        self.ori.say("@a hi")
        self.assertEqual((self.ori.answers(), agent.status()["problem"]), (["re a hi"], None))

    def test_the_credential_is_shown_to_an_owner_in_private(self):
        self.start_agent()
        self.assertIn("FAKE_KEY", self.ori.command("!status"))
        self.assertNotIn("FAKE_KEY", self.eve.command("!status"))


class QuestionTests(AgentCase):
    def test_it_is_asked_with_its_choices_and_answered_by_number_or_in_words(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        several = ModelQuestion(WHICH.text, WHICH.choices, several=True)
        for question, reply, answer in (
            (WHICH, "2", ("Postgres",)),
            (WHICH, "@a 1.", ("SQLite",)),
            (WHICH, "sqlite", ("SQLite",)),
            (WHICH, "neither, use files", ("neither, use files",)),
            (WHICH, "3", ("3",)),
            (WHICH, "1, 2", ("1, 2",)),
            (several, "2 and 1", ("Postgres", "SQLite")),
        ):
            asking = agent.runner.host.ask(question)
            self.assertIn(
                "Which database?\n1. SQLite: One file\n2. Postgres", self.ori.answers()[-1]
            )
            self.eve.say("1")
            self.ori.say(reply)
            self.assertEqual(self.successResultOf(asking), answer)

    def test_a_number_from_someone_who_was_not_asked_is_no_request(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        asking = agent.runner.host.ask(WHICH)
        self.advance(1)
        self.eve.say("@a 2")
        self.assertOne(self.eve.notices(), "that question is for spark-ori")
        self.assertNoResult(asking)
        self.assertEqual(agent.status()["queued"], 0)
        self.eve.say("@a 2 tests fail")
        self.assertEqual(agent.status()["queued"], 1)
        self.ori.say("@a 1")
        self.assertEqual(self.successResultOf(asking), ("SQLite",))

    def test_a_line_to_someone_else_is_no_answer(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        asking = agent.runner.host.ask(WHICH)
        for line in ("@b 2", "@b !status", "spark-eve: lunch at noon?"):
            self.ori.say(line)
        self.assertNoResult(asking)
        self.ori.say("spark-a: 1")
        self.assertEqual(self.successResultOf(asking), ("SQLite",))

    def test_with_no_answer_the_turn_goes_on(self):
        agent = self.start_agent(approval_timeout_seconds=30)
        self.ori.dm("go")
        asking = agent.runner.host.ask(WHICH)
        self.advance(31)
        self.assertEqual(self.successResultOf(asking), ())

    def test_a_remark_is_posted_at_once_and_the_answer_after_it(self):
        agent = self.start_agent()
        asked = self.ori.say("@a go")
        agent.runner.host.report(Remark("Half way."))
        self.assertEqual(self.ori.answers(), ["Half way."])
        agent.finish("Done.")
        self.assertEqual(self.ori.states(asked), ["working", "done"])


class AttachTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent(echo)
        self.ori.dm("hi")

    @contextmanager
    def attached(self):
        session = self.agent.control("attach", {"argument": "ori"})
        with open(session["lock"]) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield session

    def test_that_sessions_requests_wait_even_across_a_restart_and_others_go_on(self):
        with self.attached() as session:
            self.assertEqual(session["command"], ["fake", "--resume", "session 1"])
            self.assertEqual([runner.session for runner in self.agent.running], ["session 0"])
            self.ori.dm("later", wait=60)
            self.agent.stop()
            self.agent.start()
            self.eve.say("@a now")
            self.assertEqual((self.eve.answers(), len(self.agent.prompts)), (["re a now"], 2))
            self.assertOne(self.ori.notices("spark-a"), "open in a terminal")
            self.assertEqual(self.agent.status()["reason"], "attached")
        self.advance(1)
        self.assertEqual(self.ori.answers("spark-a"), ["re hi", "re later"])
        self.assertEqual(self.agent.runner.settings.resume, "session 1")

    def test_a_terminal_that_never_comes_holds_nothing_for_long(self):
        self.agent.control("attach", {"argument": "ori"})
        self.ori.dm("later", wait=11)
        self.assertEqual(self.ori.answers("spark-a"), ["re hi", "re later"])

    def test_it_is_refused_with_the_reason(self):
        def refusal(place, **more):
            call = {"argument": place, **more}
            return str(self.assertRaises(ControlError, self.agent.control, "attach", call))

        self.assertIn("nothing has been said", refusal(""))
        self.assertIn("for a person", refusal("ori", session="a model's"))
        with self.attached():
            self.assertIn("already", refusal("ori"))
        self.agent.backend.script = lambda prompt: None
        self.ori.dm("go", wait=11)
        self.assertIn("a turn is running", refusal("ori"))
