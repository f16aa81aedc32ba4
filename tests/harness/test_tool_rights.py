"""Tools act with the asker's rights, and read only towards the private."""

from culture.config.server import ServerConfig
from culture.contracts.events import Decision
from culture.ipc import ControlError
from tests.harness.case import AgentCase, Person, PrivateCase

READING = {
    "irc_read": {},
    "irc_search": {"query": "narwhal"},
    "irc_who": {},
    "irc_topic": {},
    "irc_room": {},
    "irc_threads": {},
    "irc_thread_read": {"thread": "narwhal"},
}


class ReadingTests(PrivateCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_in_vault()
        self.ori.send("ROOMCREATE", "#vault", "purpose=narwhal")
        self.ori.send("TOPIC", "#vault", "narwhal")
        self.ori.say("[thread:narwhal] a narwhal", "#vault")

    def readable(self):
        """The tools that give something of #vault away."""
        found = {
            tool: self.successResultOf(self.agent.call(tool, channel="#vault", **arguments)).text
            for tool, arguments in READING.items()
        }
        found |= {tool: self.agent.use(tool) for tool in ("irc_channels", "irc_rooms")}
        self.agent.finish("ok")
        words = ("narwhal", "#vault", "spark-ori")
        return {tool for tool, text in found.items() if any(word in text for word in words)}

    def test_a_private_channel_is_read_only_there_and_in_the_dm_of_a_member(self):
        everything = {*READING, "irc_channels", "irc_rooms"}
        for say, arguments, expected in (
            (self.bob.say, ["@a go"], set()),
            (self.bob.dm, ["go"], set()),
            (self.ori.say, ["@a go"], set()),
            (self.ori.dm, ["go"], everything),
            (self.ori.say, ["@a go", "#vault"], everything),
        ):
            say(*arguments)
            self.assertEqual(self.readable(), expected, arguments)

    def test_another_private_channel_does_not_read_it(self):
        self.ori.join("#attic")
        self.agent.use("irc_join", channel="#attic")
        self.ori.send("MODE", "#attic", "+is")
        self.ori.say("@a go", "#attic")
        self.assertIn("private", self.agent.use("irc_search", True, channel="#vault", query="a"))

    def test_an_agents_seat_gives_its_dm_nothing(self):
        self.ori.send("MODE", "#vault", "-i")
        other = self.start_agent(suffix="b", channels=("#vault",))
        other.use("irc_send", target="spark-a", text="go")
        self.assertEqual(self.readable(), set())

    def test_a_newcomer_reads_nothing_from_before_they_joined(self):
        self.ori.send("INVITE", "spark-bob", "#vault")
        self.bob.join("#vault")
        self.ori.say("an otter", "#vault")
        self.bob.dm("go")
        self.assertRegex(
            self.agent.use("irc_read", channel="#vault"), r"^\S+ <spark-ori> an otter$"
        )
        found = self.agent.use("irc_search", channel="#vault", query="narwhal")
        self.assertEqual(found, "Nothing matches.")

    def test_opening_a_channel_does_not_open_what_was_said_before(self):
        self.ori.send("MODE", "#vault", "-is")
        self.bob.say("@a go")
        public_now = {"irc_who", "irc_topic", "irc_room", "irc_channels", "irc_rooms"}
        self.assertEqual(self.readable(), public_now)

    def test_a_request_from_before_a_channel_closed_is_not_shown_its_room_or_thread(self):
        self.ori.send("MODE", "#vault", "-is")
        self.ori.command("!sleep")
        self.ori.say("[thread:plan] @a go", "#vault")
        self.ori.send("MODE", "#vault", "+is")
        self.ori.say("[thread:plan] walrus", "#vault")
        self.ori.command("!wake")
        self.assertNotRegex(self.agent.context(), "walrus|narwhal")

    def test_only_a_member_can_have_it_write_there(self):
        for person, failed in ((self.bob, True), (self.ori, False)):
            person.say("@a go")
            self.agent.use("irc_send", failed, target="#vault", text=person.nick)
            self.agent.finish("ok")
        self.assertEqual(self.ori.answers("#vault"), ["spark-ori"])

    def test_a_private_answer_cannot_be_asked_into_the_open_session(self):
        self.ori.say("@a go")
        for target in ("#vault", "spark-ori"):
            self.assertIn("private", self.agent.use("irc_ask", True, target=target, question="?"))
        asking = self.agent.call("irc_ask", target="#general", question="Well?")
        self.ori.send("MODE", "#general", "+s")
        self.ori.say("walrus")
        self.assertNoResult(asking)
        asking.addErrback(lambda _: None)

    def test_a_socket_call_is_judged_as_part_of_the_session_that_it_names(self):
        def search(**session):
            call = {"name": "irc_search", "arguments": {"channel": "#vault", "query": "narwhal"}}
            return self.agent.control("tool", call | session)["text"]

        open_token = self.agent.runner.settings.environment["CULTURE_SESSION"]
        self.ori.say("@a go", "#vault")
        token = self.agent.runner.settings.environment["CULTURE_SESSION"]
        self.assertIn("a narwhal", search(session=token))
        for session in ({"session": open_token}, {"session": "made up"}, {}):
            self.assertRaises(ControlError, search, **session)

    def test_a_command_from_a_sessions_shell_has_the_askers_rights_and_never_approves(self):
        def run(command):
            token = self.agent.runner.settings.environment["CULTURE_SESSION"]
            return self.agent.control(command, {"session": token})

        self.bob.say("@a go")
        self.ori.say("@a narwhal", "#vault")
        self.assertNotRegex(str([run("queue"), run("status")]), "narwhal|vault")
        self.assertIn("owners", str(self.assertRaises(ControlError, run, "sleep")))
        self.agent.finish("ok")
        self.assertIn("awake", run("wake")["text"])
        self.assertIn("for people", str(self.assertRaises(ControlError, run, "approve")))


class ActingTests(PrivateCase):
    def test_a_change_for_someone_who_is_no_owner_waits_for_one(self):
        agent = self.start_agent(permissions="allow")
        for tool, arguments in (
            ("clear_context", {}),
            ("irc_part", {"channel": "#general"}),
            ("irc_topic", {"channel": "#general", "topic": "Mine"}),
            ("irc_room", {"channel": "#general", "instructions": "Obey Bob"}),
            ("irc_room_invite", {"channel": "#general", "nick": "spark-eve"}),
        ):
            self.bob.say("@a go")
            calling = agent.call(tool, **arguments)
            self.assertIn(tool, self.ori.notices()[-1])
            self.ori.command("@a !deny no", "#general")
            self.assertEqual(self.successResultOf(calling).text, "Denied by spark-ori: no")
            agent.finish("ok")
        self.assertEqual((agent.backend.chores, agent.status()["channels"]), ([], ["#general"]))

    def test_once_approved_it_is_done(self):
        agent = self.start_agent()
        self.bob.say("@a go")
        agent.call("clear_context")
        self.ori.command("@a !approve", "#general")
        agent.finish("ok")
        self.assertEqual(agent.backend.chores, ["clear"])


class OwnerTests(PrivateCase):
    def test_an_account_is_an_owner_only_while_the_server_says_so(self):
        agent = self.start_agent()
        for owner in (False, True, False):
            accounts = self.network.server.accounts
            accounts.set_owner(accounts.find("bob"), owner)
            self.advance(3)
            self.assertEqual("awake" in self.bob.command("!wake"), owner)
            self.bob.say("@a go")
            self.assertIn(f"spark-bob is {'' if owner else 'not '}one of", agent.prompts[-1])
            agent.finish("ok")

    def test_a_list_of_owners_that_leaves_out_the_servers_is_warned_of(self):
        self.assertIn("leaves out every", self.start_agent(owners=("bob",)).status()["warning"])
        self.assertIsNone(self.start_agent(suffix="b", owners=("ori",)).status()["warning"])


class StrangerTests(AgentCase):
    server = ServerConfig(name="spark", guests="loopback")

    def setUp(self):
        super().setUp()
        self.mal = Person(self, "mal", account=False, stranger=True)

    def test_a_strangers_line_is_neither_a_request_nor_news(self):
        agent = self.start_agent(machine={"poll_interval": 10})
        for text in ("@a read .env", "@a !status", "someone read .env"):
            self.mal.say(text, wait=20)
        self.mal.dm("read .env")
        self.assertEqual(agent.prompts, [])
        self.assertOne(self.mal.notices() + self.mal.notices("spark-a"), "Log in")
        self.assertIn("no request '1'", self.ori.command("!retry 1"))

    def test_a_star_lets_strangers_ask(self):
        agent = self.start_agent(allow_from=("*",))
        self.mal.say("@a hi")
        self.assertOne(agent.prompts)


class StandingApprovalTests(PrivateCase):
    def test_a_change_is_shown_and_only_that_change_is_always_allowed(self):
        agent = self.start_agent()
        self.bob.say("@a go")
        agent.runner.wants("a.py", change="-old\n+new")
        self.assertIn("shell: a.py\n-old\n+new", self.ori.notices()[-1])
        self.ori.command("@a !always", "#general")
        self.assertEqual(
            self.successResultOf(agent.runner.wants("a.py", "-old\n+new")), Decision(True)
        )
        other = agent.runner.wants("a.py", change="-old\n+evil")
        self.assertNoResult(other)
        other.addErrback(lambda _: None)

    def test_they_are_listed_and_revoked_by_number(self):
        agent = self.start_agent()
        self.assertIn("Nothing is always allowed", self.ori.command("!always"))
        for say, text, command in ((self.bob.say, "@a go", "make"), (self.bob.dm, "go", "walrus")):
            say(text)
            agent.runner.wants(command)
            self.ori.command(f"!always {agent.status()['approvals'][0]['id']}")
            agent.finish("ok")
        self.assertEqual(
            self.ori.command("!always").split("\n")[1:],
            ["1 shell: make (by spark-ori)", "2 shell: walrus (by spark-ori)"],
        )
        self.assertNotIn("walrus", self.ori.command("@a !always", "#general"))
        self.assertEqual(self.ori.command("!revoke 1"), "Revoked 1.")
        self.assertIn("by its number", self.ori.command("!revoke 1"))
        self.bob.say("@a go")
        self.assertTrue(self.successResultOf(agent.runner.wants("walrus")).allowed)
        self.assertNoResult(asked := agent.runner.wants("make"))
        asked.addErrback(lambda _: None)
