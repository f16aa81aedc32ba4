from culture.protocol.threads import CLOSED, THREAD
from culture.server.core.events import RoomCreated
from culture.server.store import threads
from culture.server.store.history import Reader
from tests.server.case import HISTORY, ServerCase, batch, commands, texts
from tests.server.test_rooms import meta, wire


class ThreadTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True, caps=HISTORY, join="#c")
        self.bob = self.client("bob", join="#c")
        self.ori.send("THREAD CREATE #c auth :first")
        self.bob.send("THREAD REPLY #c AUTH :second")

    def listed(self, client):
        return [line.params[1:] for line in client.ask("THREADS #c")[:-1]]

    def test_a_thread_is_tagged_and_readable_in_a_plain_client(self):
        said = ["[thread:auth] first", "[thread:auth] second"]
        self.assertEqual(texts(self.bob.take()), said)
        lines = self.ori.take("PRIVMSG")
        self.assertEqual(
            (texts(lines), [line.tags[THREAD] for line in lines]), (said, ["auth"] * 2)
        )

    def test_threads_are_listed_and_read_after_a_restart(self):
        self.bob.send("PRIVMSG #c :elsewhere", "THREAD CREATE #c other :third")
        self.restart()
        ori = self.client("ori", account=True)
        self.assertEqual(
            wire(ori.ask("THREADS #c")),
            [
                ":spark THREADS #c auth :spark-ori 2 1800000000",
                ":spark THREADS #c other :spark-bob 1 1800000000",
                ":spark THREADSEND #c :End of thread list",
            ],
        )
        self.assertEqual(texts(ori.ask("THREAD READ #c auth 1")), ["[thread:auth] second"])

    def test_the_mark_alone_puts_a_message_in_a_thread(self):
        self.bob.send("PRIVMSG #c :[thread:Auth] typed", "PRIVMSG #c :[thread:new] begun")
        self.ori.send(*batch("#c", ["[thread:auth]", "two", "lines"]))
        self.ori.send(f"@{THREAD}=auth;{CLOSED} NOTICE #c :a client cannot set these tags")
        self.assertEqual(
            [(name, facts.split()[1]) for name, facts in self.listed(self.bob)],
            [("auth", "4"), ("new", "1")],
        )

    def test_a_client_tag_that_quotes_the_servers_does_nothing(self):
        self.bob.ask("CAP REQ message-tags")
        self.bob.send(f"@+x={THREAD} PRIVMSG #c :in no thread")
        self.assertEqual([name for name, _ in self.listed(self.bob)], ["auth"])
        self.bob.send(f"@+x={CLOSED} PRIVMSG #c :hi", f"@+x={CLOSED} THREAD REPLY #c auth :hi")
        self.assertEqual([name for name, _ in self.listed(self.bob)], ["auth"])
        self.assertEqual(self.ori.ask("THREAD REPLY #c auth :on")[-1].tags[THREAD], "auth")

    def test_a_full_line_is_not_cut_by_its_mark(self):
        self.bob.take()
        self.ori.send(f"THREAD REPLY #c auth :{'é' * 240}")
        lines = self.bob.take()
        self.assertEqual("".join(texts(lines)), f"[thread:auth] {'é' * 240}")
        self.assertLessEqual(max(len(line.encode()) for line in lines), 510)

    def test_refusals(self):
        for name in ("Auth", "-a", "a-", "a_b", "é", "x" * 33):
            self.assertAnswer(self.bob, f"THREAD CREATE #c {name} :x", "400")
        for line in ("THREAD REPLY #c no :x", "THREAD READ #c no", "THREADCLOSE #c no"):
            self.assertAnswer(self.bob, line, "404")
        self.assertAnswer(self.bob, "THREAD REPLY #c auth", "412")
        self.assertAnswer(self.bob, "THREAD SING #c auth", "FAIL")
        self.assertAnswer(self.bob, "THREADCLOSE PROMOTE #c", "461")
        eve = self.client("eve")
        for line in ("THREAD READ #c auth", "THREADS #c", "THREADCLOSE #c auth"):
            self.assertAnswer(eve, line, "442")
        eve.send("JOIN #c")
        self.assertAnswer(eve, "THREADCLOSE #c auth", "482")
        self.ori.send("MODE #c +m")
        self.assertAnswer(self.bob, "THREAD REPLY #c auth :x", "404")
        self.assertAnswer(self.bob, "THREADCLOSE #c auth :x", "482")

    def test_a_closed_thread_takes_no_more(self):
        self.assertEqual(
            wire(self.bob.ask("THREADCLOSE #c auth :done")),
            [":spark NOTICE #c :[Thread auth closed] Summary: done (2 participants, 2 messages)"],
        )
        self.restart()
        ori = self.client("ori", account=True, caps=HISTORY)
        self.assertEqual(self.listed(ori), [])
        self.assertAnswer(ori, "THREAD REPLY #c auth :x", "405")
        self.assertAnswer(ori, "THREADCLOSE #c auth", "405")
        self.assertAnswer(ori, "THREAD CREATE #c auth :x", "400")
        self.assertNotIn(THREAD, ori.ask("PRIVMSG #c :[thread:auth] late")[0].tags)

    def test_promotion_makes_a_room_with_the_participants_and_the_thread(self):
        eve = self.client("eve", join="#c")
        self.bob.take()
        self.assertAnswer(self.ori, "THREADCLOSE PROMOTE #c auth #c", "400")
        self.ori.send("THREADCLOSE PROMOTE #c auth")
        ending = "[Thread auth promoted to #c-auth] (2 participants, 2 messages)"
        lines = self.bob.take()
        self.assertEqual(commands(lines)[:3], ["INVITE", "ROOMINVITE", "JOIN"])
        self.assertEqual(texts(lines), ["<spark-ori> first", "<spark-bob> second", ending])
        self.assertNotIn("PRIVMSG", commands(lines))
        self.assertEqual(texts(eve.take()), [ending])
        self.assertEqual(meta(eve, "#c-auth")["owner"], "spark-ori")

    def test_a_private_channels_threads_stay_private(self):
        self.ori.send("MODE #c +s")
        eve = self.client("eve", join="#c")
        self.assertEqual((self.listed(eve), eve.ask("THREAD READ #c auth")), ([], []))
        server, private_when_made = self.network.server, []
        server.log.listen(
            RoomCreated,
            lambda made: private_when_made.append(
                server.network.channel_named(made.target).settings.private
            ),
        )
        self.ori.send("THREADCLOSE PROMOTE #c auth #moved")
        self.assertEqual(private_when_made, [True])
        self.assertAnswer(eve, "JOIN #moved", "473")
        self.assertIn("<spark-ori> first", texts(self.bob.take()))

    def test_a_thread_of_a_channel_that_stays_on_this_server_stays_there_too(self):
        self.ori.send("MODE #c +R", "THREADCLOSE PROMOTE #c auth")
        self.assertIn("R", self.ori.ask("MODE #c-auth")[0].params[2])

    def test_no_question_about_a_thread_reads_the_whole_channel(self):
        server, asked = self.network.server, []
        connection = server.database._connection
        channel, member = (
            server.network.channel_named("#c"),
            server.network.member_named("spark-ori"),
        )
        scope, reader = threads.scope_of(member, channel, "auth"), Reader(connection, 10**6, 10**6)
        connection.set_trace_callback(asked.append)
        threads.StoredThreads(server.database).require_open(channel, "auth")
        threads.messages_by_author(reader, scope)
        threads.open_threads(reader, "#c", threads.readable(member, channel, "*"), 5)
        reader.page([scope], 5, newest=True)
        connection.set_trace_callback(None)
        self.assertEqual(len(asked), 5)
        for query in asked:
            plan = str(server.database.query(f"EXPLAIN QUERY PLAN {query}"))
            self.assertRegex(plan, "by_thread|closed_threads")
