from dataclasses import replace

from culture.config.machine import SystemBot
from culture.protocol.addressing import Addressing
from tests.server.bots.case import CI, TAGS, BotCase, events
from tests.server.case import commands, texts


class SystemChannelTests(BotCase):
    def setUp(self):
        super().setUp()
        self.watcher = self.client("watcher", caps=TAGS, join="#system")

    def shown(self):
        return [
            (each["type"], each["nick"], each["channel"]) for each in events(self.watcher.take())
        ]

    def test_the_form_of_an_event(self):
        self.client("bob", join="#builds")
        [line] = self.watcher.take()
        self.assertEqual(line.source, "system-spark!system@spark")
        self.assertEqual(line.params, ("#system", "spark-bob joined #builds"))
        self.assertEqual(line.tags["event"], "user.join")
        self.assertEqual(
            events([line])[0],
            {
                "type": "user.join",
                "channel": "#builds",
                "nick": "spark-bob",
                "timestamp": self.clock.seconds(),
                "data": {"kind": "person", "account": None, "server": "spark"},
            },
        )
        self.assertEqual(commands(self.ori.take()), ["JOIN"])

    def test_comings_and_goings(self):
        agent = self.agent("a", join="#builds,#ops")
        agent.send("PART #ops")
        self.ori.send("KICK #builds spark-a")
        agent.send("QUIT")
        self.write_bot("ci", CI)
        self.assertEqual(
            self.shown(),
            [
                ("agent.connect", "spark-a", None),
                ("user.join", "spark-a", "#builds"),
                ("user.join", "spark-a", "#ops"),
                ("user.part", "spark-a", "#ops"),
                ("user.part", "spark-a", "#builds"),
                ("user.quit", "spark-a", None),
                ("agent.disconnect", "spark-a", None),
            ],
        )

    def test_rooms_and_tags(self):
        self.ori.send("ROOMCREATE #py :purpose=Python", "ROOMMETA #py purpose :New")
        self.ori.send("TAGS spark-ori python,go", "ROOMARCHIVE #py")
        lines = [line for line in self.watcher.take() if not line.tags["event"].startswith("user.")]
        self.assertEqual(
            [(line.tags["event"], line.params[1]) for line in lines],
            [
                ("room.create", "spark-ori made the room #py: Python"),
                ("room.meta", "spark-ori changed the room #py: New"),
                ("tags.update", "spark-ori has new tags: python, go"),
                ("room.archive", "spark-ori archived the room #py: New"),
            ],
        )

    def test_nothing_of_a_private_channel_is_shown(self):
        self.ori.send("ROOMCREATE #py :purpose=Python", "MODE #py +s")
        self.watcher.take()
        self.client("bob", join="#py").send("PART #py")
        self.ori.send("ROOMMETA #py purpose :Secret", "ROOMARCHIVE #py")
        self.assertEqual(self.shown(), [])

    def test_nor_is_its_last_members_leaving(self):
        bob = self.client("bob", join="#hush")
        bob.send("MODE #hush +s")
        self.watcher.take()
        bob.send("PART #hush")
        self.assertEqual(self.shown(), [])

    def test_a_large_event_still_fits_a_line(self):
        self.ori.send("ROOMCREATE #py :purpose=" + "é" * 100 + ";instructions=" + "é" * 130)
        self.ori.send("ROOMMETA #py instructions :" + "\x7f😀" * 80, "ROOMARCHIVE #py")
        fires = dict.fromkeys("abcd", "{{ body }}")
        self.write_bot("ci", str({"output": {"fires_event": {"type": "big", "data": fires}}}))
        self.post("/ci", "x" * 2000)
        lines = self.watcher.take()
        self.assertEqual(events(lines)[-1]["data"], {"truncated": True})
        for line in lines:
            tags, rest = line.encode().split(b" ", 1)
            self.assertTrue(len(tags) <= 4094 and len(rest) <= 510)

    def test_a_reason_for_leaving_mentions_no_agent(self):
        self.client("bob").send("QUIT :@a do this")
        [text] = texts(self.watcher.take())
        self.assertIn("do this", text)
        self.assertFalse(Addressing("spark", "spark-a", "a").mentions_me(text))

    def test_a_stop_is_announced_and_history_has_the_start(self):
        self.restart()
        self.assertEqual(self.shown(), [("server.sleep", "spark", None)])
        history = self.client("bob", join="#system").ask("HISTORY RECENT #system 3")
        self.assertEqual(
            [line.params[-1] for line in history[:-1]],
            ["spark is stopping", "spark is up", "spark-bob joined #system"],
        )

    def test_nobody_runs_it_or_can_forge_an_event(self):
        self.assertEqual(commands(self.watcher.ask("MODE #system +i")), ["482"])
        self.ori.ask("JOIN #system")
        self.watcher.send("@event=server.sleep PRIVMSG #system :x")
        self.assertNotIn("event", self.ori.take()[-1].tags)

    def test_it_is_no_channel_or_user_until_someone_joins(self):
        self.watcher.send("QUIT")
        self.assertEqual([line.params[1] for line in self.ori.ask("LIST")[:-1]], ["#builds"])
        self.assertIn("There are 1 users", self.ori.ask("LUSERS")[0].params[-1])


class WelcomeTests(BotCase):
    system_bots = ("welcome",)

    def greetings(self, nick, channel, **keywords):
        client = self.client(nick, **keywords)
        lines = client.ask(f"JOIN {channel}")
        client.send(f"PART {channel}", "QUIT")
        return [line for line in lines if line.command in ("PRIVMSG", "NOTICE")]

    def test_a_notice_names_the_agents(self):
        self.agent("b", join="#builds")
        self.agent("a", join="#builds")
        self.write_bot("ci", CI)
        self.assertEqual(texts(self.ori.take()), [])
        [line] = self.greetings("bob", "#builds")
        self.assertEqual((line.command, line.source), ("NOTICE", "system-spark-welcome!bot@spark"))
        self.assertIn(
            "Welcome to #builds, spark-bob. Agents here: spark-a, spark-b.", line.params[1]
        )

    def test_once_for_each_person_and_channel_even_across_a_restart(self):
        for nick, account in (("bob", True), ("guest", False)):
            counts = [
                len(self.greetings(nick, name, account=account)) for name in ("#a", "#A", "#b")
            ]
            self.restart()
            self.assertEqual([*counts, self.greetings(nick, "#a", account=account)], [1, 0, 1, []])

    def test_it_is_a_bot_in_who(self):
        self.assertEqual(self.ori.ask("WHO system-spark-welcome")[0].params[6], "HB")

    def test_no_client_can_take_a_system_nick(self):
        self.serve(nick_policy="open")
        bob = self.client("bob")
        for nick in ("system-spark", "System-Spark-welcome", "system-spark-other"):
            self.assertEqual(commands(bob.ask(f"NICK {nick}")), ["432"])


class DisabledTests(BotCase):
    system_bots = ()

    def test_system_bots_that_are_off_say_nothing(self):
        self.assertEqual(commands(self.ori.ask("JOIN #system,#new")), ["JOIN", "353", "366"] * 2)
        self.assertFalse(self.is_online("system-spark-welcome"))

    def test_a_reload_turns_them_on_and_off(self):
        server = self.network.server
        self.ori.ask("JOIN #system")
        for number, enabled in enumerate((True, True, False, True)):
            bots = dict.fromkeys(("events", "welcome"), SystemBot(enabled=enabled))
            server.reconfigure(replace(self.network.machine, system_bots=bots))
            heard = commands(self.ori.ask(f"JOIN #c{number}"))
            self.assertEqual((heard.count("PRIVMSG"), heard.count("NOTICE")), (enabled, enabled))
            self.assertEqual(self.is_online("system-spark-welcome"), enabled)
