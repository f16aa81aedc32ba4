"""One session for each place, and what passes between them: nothing."""

from culture.config.daemon import Supervisor
from culture.contracts.events import LateText, Outcome, TurnEnd
from culture.harness.sessions import pool
from tests.harness.case import HOUR, Person, PrivateCase, echo

DAY = 24 * HOUR


class PlaceTests(PrivateCase):
    def test_a_secret_stays_in_its_own_session_across_a_restart(self):
        agent = self.start_in_vault()
        self.told(agent, self.ori.dm, "walrus")
        self.told(agent, self.ori.say, "@a narwhal", "#vault")
        self.told(agent, self.ori.say, "@a otter")
        for _ in range(2):
            for say, arguments, known in (
                (self.bob.say, ["@a hi"], ["otter"]),
                (self.bob.dm, ["hi"], []),
                (self.ori.dm, ["hi"], ["walrus"]),
                (self.ori.say, ["@a hi", "#vault"], ["narwhal"]),
            ):
                context = self.told(agent, say, *arguments)
                heard = [word for word in ("walrus", "narwhal", "otter") if word in context]
                self.assertEqual(heard, known)
            agent.stop()
            agent.start()

    def test_each_session_has_a_folder_and_a_token_of_its_own(self):
        agent = self.start_agent(echo)
        self.ori.dm("hi")
        first, second = (runner.settings for runner in agent.backend.runners)
        self.assertNotEqual(first.state_directory, second.state_directory)
        self.assertNotEqual(*(each.environment["CULTURE_SESSION"] for each in (first, second)))

    def test_a_shared_session_hears_everything(self):
        agent = self.start_agent(sessions="shared")
        self.told(agent, self.ori.dm, "walrus")
        self.assertIn("walrus", self.told(agent, self.bob.say, "@a hi"))
        self.assertEqual(len(agent.backend.runners), 1)

    def test_a_channel_that_was_opened_never_gets_its_private_session_again(self):
        agent = self.start_in_vault()
        self.told(agent, self.ori.say, "@a narwhal", "#vault")
        for modes in ("-is", "+is"):
            self.ori.send("MODE", "#vault", modes)
            self.assertNotIn("narwhal", self.told(agent, self.ori.say, "@a hi", "#vault"))

    def test_an_answer_for_a_channel_that_has_been_opened_goes_to_its_asker_alone(self):
        agent = self.start_in_vault()
        self.ori.say("@a what is the code?", "#vault")
        self.ori.send("MODE", "#vault", "-is")
        self.assertIn("opened", agent.use("irc_send", True, target="#vault", text="It is 4711."))
        agent.finish("4711")
        self.assertEqual(self.ori.answers("#vault"), [])
        self.assertOne(self.ori.answers("spark-a"), "4711", "#vault")

    def test_what_was_said_in_private_while_it_was_away_is_not_heard_in_the_open(self):
        agent = self.start_in_vault()
        agent.stop()
        self.ori.say("@a narwhal", "#vault")
        self.ori.send("MODE", "#vault", "-is")
        agent.start()
        self.advance(1)
        agent.finish("ok")
        self.assertNotIn("narwhal", self.told(agent, self.bob.say, "@a hi"))

    def test_a_poll_of_a_private_channel_runs_in_that_channels_session(self):
        agent = self.start_in_vault(machine={"poll_interval": 10})
        self.assertIn("narwhal", self.told(agent, self.ori.say, "narwhal", "#vault", 11))
        self.assertNotIn("narwhal", self.told(agent, self.bob.say, "@a hi"))

    def test_a_new_account_with_an_old_name_gets_a_new_session(self):
        agent = self.start_agent()
        self.told(agent, self.bob.dm, "walrus")
        self.bob.leave()
        accounts = self.network.server.accounts
        accounts.remove(accounts.find("bob"))
        self.advance(3)
        self.assertNotIn("walrus", self.told(agent, Person(self, "bob", account=True).dm, "hi"))

    def test_whoever_takes_a_guests_nick_gets_neither_the_answer_nor_the_session(self):
        agent = self.start_agent()
        self.eve.dm("walrus")
        self.eve.leave()
        other = Person(self, "eve", account=False)
        self.advance(10)
        agent.finish("A walrus!")
        self.assertEqual(other.chats, [])
        self.assertIn("could not be delivered", self.ori.command("!digest"))
        self.assertNotIn("walrus", self.told(agent, other.dm, "hi"))

    def test_the_late_end_of_an_answer_goes_to_its_own_asker(self):
        agent = self.start_agent()
        self.ori.dm("one")
        self.bob.say("@a two")
        self.eve.say("@a three")
        private = agent.runner
        agent.finish("The code is")
        private.host.report(LateText("4711"))
        agent.finish("For Bob")
        agent.runner.host.report(LateText("and more"))
        agent.finish("For Eve")
        self.assertEqual(self.ori.answers("spark-a"), ["The code is", "4711"])
        asked = {chat.msgid: chat.sender for chat in self.ori.stored()}
        said = [chat for chat in self.ori.stored() if chat.sender == "spark-a" and not chat.notice]
        self.assertEqual(
            [(chat.text, asked[chat.tags["+reply"]]) for chat in said],
            [("For Bob", "spark-bob"), ("and more", "spark-bob"), ("For Eve", "spark-eve")],
        )

    def test_another_agent_keeps_apart_what_it_is_told_for_different_places(self):
        agent, other = self.start_agent(), self.start_agent(suffix="b")
        for say, text, word in ((self.ori.dm, "go", "walrus"), (self.bob.say, "@a go", "otter")):
            say(text)
            asking = agent.call("irc_ask", target="spark-b", question=word)
            context = other.context()
            other.finish("noted")
            self.assertEqual(self.successResultOf(asking).text, "<spark-b> noted")
            agent.finish("ok")
        self.assertNotIn("walrus", context)


class SupervisorTests(PrivateCase):
    def test_its_window_and_its_whispers_stay_in_their_session(self):
        supervisor = Supervisor(backend="judge", eval_interval=1)
        agent = self.start_agent(echo, machine={"supervisor": supervisor})
        agent.judge.script = lambda text: "DRIFT: Mind the walrus." if "walrus" in text else "OK"
        self.ori.dm("walrus")
        self.bob.say("@a hi")
        self.assertEqual(len(agent.judge.prompts), 2)
        self.assertNotIn("walrus", agent.judge.prompts[1] + agent.prompts[1])
        self.ori.dm("again")
        self.assertIn("Mind the walrus.", agent.prompts[2])


class LifetimeTests(PrivateCase):
    def test_fifty_dms_keep_only_the_latest_programs_and_each_is_resumed(self):
        agent = self.start_agent(echo, max_programs=3)
        people = [Person(self, f"p{n}", account=False) for n in range(50)]
        for person in people:
            person.dm("hi")
            self.assertLessEqual(len(agent.running), 3)
        self.assertEqual(agent.running, agent.backend.runners[-3:])
        people[0].dm("again")
        self.assertEqual(agent.runner.settings.resume, "session 1")

    def test_an_unused_session_is_forgotten_with_its_folder(self):
        agent = self.start_agent(echo)
        self.bob.dm("hi")
        folder = agent.runner.settings.state_directory
        folder.mkdir(parents=True)
        agent.stop()
        self.clock.step(20 * DAY)
        agent.start()
        self.ori.dm("hi")
        kept = agent.runner.session
        agent.stop()
        self.clock.step(11 * DAY)
        agent.start()
        self.assertTrue(folder.exists())
        self.skip_to(self.clock.seconds() + 2 * DAY + 3 * HOUR)
        self.advance(60)
        self.assertFalse(folder.exists())
        for person, resumed in ((self.bob, None), (self.ori, kept)):
            person.dm("again")
            self.assertEqual(agent.runner.settings.resume, resumed)

    def test_only_so_many_sessions_are_kept(self):
        self.patch(pool, "MAX_SESSIONS", 2)
        agent = self.start_agent(echo)
        for person in (self.ori, self.bob, self.eve):
            person.dm("hi")
        agent.stop()
        agent.start()
        self.assertEqual(
            [each["place"] for each in agent.status()["sessions"]],
            ["the open channels", "the DM with spark-eve", "the DM with spark-bob"],
        )

    def test_a_session_that_cannot_start_holds_up_no_other_and_keeps_its_error_private(self):
        agent = self.start_agent(echo)
        agent.backend.start_error = "cannot parse walrus"
        self.ori.dm("hi", wait=10)
        self.bob.say("@a hello")
        self.assertEqual(self.bob.answers(), ["re a hello"])
        self.assertOne(self.ori.notices("spark-a"), "cannot parse walrus")
        self.assertOne(self.alerts("agent_error"), "keeps failing")
        self.assertNotIn("walrus", self.alerts("agent_error")[0] + self.bob.command("!status"))
        agent.backend.start_error = None
        self.ori.command("!reset")
        self.assertEqual(self.ori.answers("spark-a"), ["re hi"])


class CommandTests(PrivateCase):
    def test_clear_and_compact_act_on_the_session_of_their_place(self):
        agent = self.start_in_vault()
        self.told(agent, self.ori.dm, "walrus")
        self.told(agent, self.ori.say, "@a narwhal", "#vault")
        self.told(agent, self.ori.say, "@a otter")
        self.assertIn("cleared", self.ori.command("!clear"))
        self.assertNotIn("walrus", self.told(agent, self.ori.dm, "hi"))
        self.assertIn("compacted", self.ori.command("@a !compact", "#vault"))
        self.assertIn("narwhal", self.told(agent, self.ori.say, "@a hi", "#vault"))
        self.assertIn("otter", self.told(agent, self.ori.say, "@a hi"))

    def test_the_terminal_names_a_place_and_a_channel_cannot_name_another(self):
        agent = self.start_in_vault()
        self.told(agent, self.bob.dm, "walrus")
        self.told(agent, self.ori.say, "@a narwhal", "#vault")
        refusals = {self.ori.command(f"@a !clear {name}", "#general") for name in ("#vault", "#no")}
        self.assertOne(list(refusals), "only its own")
        self.assertIn("the open channels", self.ori.command("@a !clear #general", "#general"))
        agent.control("clear", {"argument": "bob"})
        self.assertNotIn("walrus", self.told(agent, self.bob.dm, "hi"))
        self.assertIn("narwhal", self.told(agent, self.ori.say, "@a hi", "#vault"))
        agent.control("clear", {"argument": "all"})
        self.assertNotIn("narwhal", self.told(agent, self.ori.say, "@a hi", "#vault"))

    def test_a_promised_clear_outlives_a_crash(self):
        agent = self.start_agent()
        self.ori.dm("walrus")
        self.assertIn("after this turn", self.ori.command("!clear"))
        agent.kill()
        agent.start()
        self.assertIn("The context is cleared.", self.ori.notices("spark-a"))
        self.assertNotIn("walrus", self.told(agent, self.ori.dm, "hi"))

    def test_status_lists_only_the_sessions_that_the_asker_may_know_of(self):
        agent = self.start_in_vault(echo)
        self.bob.dm("hi")
        self.ori.say("@a hi", "#vault")

        def listed(person, *command):
            return person.command(*command).rpartition("Sessions: ")[2]

        everyones = "the open channels (resting)"
        self.assertEqual(listed(self.ori, "@a !status", "#general"), f"{everyones}.")
        self.assertEqual(listed(self.ori, "@a !status", "#vault"), f"#vault (idle); {everyones}.")
        self.assertEqual(listed(self.ori, "!status"), f"{everyones}; 2 more, in private.")
        self.assertEqual(listed(self.bob, "!status"), f"the DM with spark-bob (idle); {everyones}.")
        self.assertEqual(len(agent.status()["sessions"]), 3)

    def test_steering_from_a_private_place_does_not_reach_another_session(self):
        agent = self.start_agent()
        self.bob.say("@a go")
        self.assertIn("another session", self.ori.command("!steer walrus"))
        self.assertEqual(agent.backend.steered, [])


class DiscretionTests(PrivateCase):
    def test_alerts_give_only_the_number_and_the_state_of_a_private_request(self):
        agent = self.start_in_vault(permissions="ask", turn_timeout_seconds=60)
        for say, arguments in ((self.ori.say, ["@a narwhal", "#vault"]), (self.bob.dm, ["walrus"])):
            for end in (
                lambda: agent.runner.die("stderr: narwhal walrus"),
                lambda: agent.finish(TurnEnd(Outcome.FAILED, error="narwhal walrus")),
                lambda: agent.runner.wants("echo narwhal walrus").addErrback(lambda _: None),
                lambda: agent.finish("done"),
            ):
                say(*arguments)
                end()
                self.advance(700)
        alerts = self.ori.notices("#alerts")
        self.assertEqual(alerts[0], "[agent_error] spark-a: Interrupted request 1.")
        self.assertEqual(len(alerts), 12)
        self.assertNotRegex("\n".join(alerts), "narwhal|walrus|vault|ori|bob|DM")

    def test_who_sends_a_dm_is_shown_only_to_an_owner_in_private(self):
        self.start_agent()
        self.bob.dm("walrus")
        for command in ("!queue", "!status"):
            self.assertNotIn("bob", self.eve.command(command))
            self.assertNotIn("bob", self.ori.command(f"@a {command}", "#general"))
            self.assertIn("1 from spark-bob in private", self.ori.command(command))
