"""What people, their clients and models really do."""

from culture.client.outgoing import whole
from culture.contracts.events import Outcome, TurnEnd
from tests.harness.case import AgentCase, Person, echo


class SeatTests(AgentCase):
    def start_banned(self):
        self.ori.join("#ops")
        self.ori.send("MODE", "#ops", "+b", "spark-a!*@*")
        agent = self.start_agent(echo, channels=("#general", "#ops"))
        self.assertIn("cannot join #ops", agent.status()["problem"])
        return agent

    def assertIsIn(self, agent, channel):
        self.assertEqual(agent.status()["problem"], None)
        self.ori.say("@a hi", channel)
        self.assertEqual(self.ori.answers(channel), ["re a hi"])

    def test_it_comes_in_within_a_minute_of_a_ban_being_lifted(self):
        agent = self.start_banned()
        self.advance(200)
        self.ori.send("MODE", "#ops", "-b", "spark-a!*@*")
        self.advance(60)
        self.assertIsIn(agent, "#ops")

    def test_it_comes_in_at_once_when_invited(self):
        agent = self.start_banned()
        self.ori.send("INVITE", "spark-a", "#ops")
        self.assertEqual(agent.status()["channels"], ["#general", "#ops"])

    def test_it_stays_out_after_a_kick_until_it_is_asked_back(self):
        agent = self.start_agent(echo)
        self.ori.send("KICK", "#general", "spark-a")
        self.advance(200)
        self.assertEqual(agent.status()["channels"], [])
        agent.service.try_channels_again()
        self.network.pump()
        self.assertIsIn(agent, "#general")

    def test_it_follows_an_invitation_to_any_channel_and_stays(self):
        agent = self.start_agent(echo, allow_from=("ori",))
        for person, channel in ((self.ori, "#hr"), (self.eve, "#spam")):
            person.join(channel)
            person.send("MODE", channel, "+i")
            person.send("INVITE", "spark-a", channel)
        agent.stop()
        agent.start()
        self.assertEqual(agent.status()["channels"], ["#general", "#hr"])
        self.assertIsIn(agent, "#hr")


class DeletionTests(AgentCase):
    def test_a_deleted_request_is_withdrawn_whether_queued_or_running(self):
        agent = self.start_agent()
        running, queued = self.ori.say("@a one"), self.eve.dm("two")
        self.eve.send("REDACT", "spark-a", queued.msgid)
        self.ori.send("REDACT", "#general", running.msgid)
        self.assertIn("Request 1 was withdrawn", self.ori.notices()[-1])
        self.assertIn("Request 2 was withdrawn", self.eve.notices("spark-a")[-1])
        self.assertIn("deleted", self.ori.command("!retry 2"))
        self.assertOne(agent.prompts)

    def test_one_that_was_deleted_while_the_agent_was_away_is_withdrawn(self):
        agent = self.start_agent(echo)
        self.ori.command("!sleep")
        asked = self.ori.say("@a one")
        agent.stop()
        self.ori.send("REDACT", "#general", asked.msgid)
        agent.start()
        self.ori.command("!wake")
        self.assertIn("Request 1 was withdrawn", self.ori.notices()[-1])
        self.assertEqual(agent.prompts, [])

    def test_a_deleted_line_is_in_no_poll_and_no_paste(self):
        agent = self.start_agent(echo, machine={"poll_interval": 20})
        for lines in (["hello", "walrus"], ["@a see:", "hello", "walrus"]):
            secret = [self.ori.say(line, wait=1) for line in lines][-1]
            self.ori.send("REDACT", "#general", secret.msgid)
            self.advance(30)
            self.assertIn("hello", agent.prompts[-1])
        self.assertNotIn("walrus", "".join(agent.prompts))


class AddressingTests(AgentCase):
    def test_messages_that_are_sent_whole_are_never_merged(self):
        agent = self.start_agent(echo)
        for number in range(5):
            self.ori.dm(f"task {number}", wait=0.1, tags=whole())
        self.assertEqual(self.ori.answers("spark-a"), [f"re task {n}" for n in range(5)])
        self.assertEqual(len(agent.prompts), 5)

    def test_bridges_formatting_and_keyboards_all_reach_it(self):
        agent = self.start_agent(echo)
        lines = [
            "<carol> spark-a: hi",
            "[slack] <\x0304c\u200barol\x0f> spark-a, hi",
            "\x02spark-a\x02: hi",
            "spark-b, spark-a: hi",
            "spark-a\uff1a\u00a0hi",
            "**@a** hi",
        ]
        for line in [*lines, "I told spark-a: no", "f(x) spark-a-b: no"]:
            self.eve.say(line)
        self.assertEqual([each.partition("<spark-eve> ")[2] for each in agent.prompts], lines)

    def test_a_command_may_be_formatted_and_only_a_bot_relays_one(self):
        agent = self.start_agent()
        self.assertIn("idle", self.ori.command("\x02spark-a\x02: \x1d!status\x1d", "#general"))
        bridge = Person(self, "bridge", account=True)
        bridge.send("MODE", "spark-bridge", "+B")
        self.assertIn("idle", bridge.command("<carol> spark-a: !status", "#general"))
        self.assertIn("owners", bridge.command("<ori> spark-a: !sleep", "#general"))
        self.assertIn("+B", self.ori.command("<bob> spark-a: !sleep", "#general"))
        self.assertEqual(agent.status()["state"], "idle")

    def test_a_bridges_next_line_is_no_part_of_a_request_but_a_pasted_log_is(self):
        agent = self.start_agent(echo)
        for lines in (["<carol> spark-a: hi", "<dave> lunch?"], ["@a see:", "<dave> it broke"]):
            for line in lines:
                self.ori.say(line, wait=0.1)
            self.advance(5)
        self.assertEqual([each.count("dave") for each in agent.prompts], [0, 1])


class ModelTests(AgentCase):
    DECLINED = (
        "NO_REPLY\n\nNothing here needs me.",
        "**NO_REPLY** - nothing needs me.",
        "Nothing needs me.\n\n`NO_REPLY`",
        "Nothing needs me. NO_REPLY",
    )

    def test_a_poll_that_is_declined_with_reasons_is_silent(self):
        agent = self.start_agent(machine={"poll_interval": 10})
        for answer in self.DECLINED:
            self.ori.say("talk", wait=11)
            agent.finish(answer)
        self.assertEqual(self.ori.stored(), [])

    def test_a_person_gets_the_reasons_without_the_word(self):
        agent = self.start_agent()
        mention = "Answer NO_REPLY to stay silent, or set x = NO_REPLY"
        for answer in (*self.DECLINED, mention):
            self.ori.say("@a go")
            agent.finish(answer)
        *reasons, last = self.ori.answers()
        self.assertRegex("\n".join(reasons), r"\A([Nn]othing (here )?needs me\.\n?){4}\Z")
        self.assertEqual(last, mention)

    def test_talk_reaches_one_poll_across_restarts(self):
        agent = self.start_agent(lambda prompt: "NO_REPLY", machine={"poll_interval": 60})
        self.ori.say("the build is red")
        for _ in range(2):
            agent.kill()
            agent.start()
            self.advance(70)
        self.assertOne(agent.prompts, "the build is red")

    def test_after_a_second_failure_in_a_row_status_says_so_and_clear_is_named(self):
        agent = self.start_agent(lambda prompt: TurnEnd(Outcome.FAILED, error="bad turn 3"))
        for named in (False, True):
            self.ori.say("@a go")
            self.assertEqual("!clear" in self.ori.notices()[-1], named)
            self.assertEqual(agent.status()["state"], "broken" if named else "idle")
        self.assertOne([self.ori.command("!status")], "bad turn 3", "!clear")
        self.ori.command("@a !clear", "#general")
        self.assertEqual(agent.status()["state"], "idle")
