"""Which lines become requests, and how text travels."""

from culture.harness.chat import intake
from culture.protocol.files import linked_ids
from culture.protocol.message import Message
from culture.server.files.long_answers import SHOWN_LINES
from tests.harness.case import FROM_EVE, FROM_ORI, AgentCase, echo
from tests.server.files.case import Exchange

CODE = "".join(f"def f{n}():\n\treturn '\\n' + '漢字🙂'  \n\n    # {n}\n" for n in range(50)) + "."


class AddressingTests(AgentCase):
    def test_each_way_of_naming_the_agent_is_one_request(self):
        agent = self.start_agent(echo)
        lines = ["@spark-a hi", "@a hi", "@Spark-A, hi", "spark-a: hi", "thanks, @a!"]
        for line in lines:
            self.ori.say(line)
        expected = [f"{FROM_ORI}[IRC @mention in #general] <spark-ori> {line}" for line in lines]
        self.assertEqual(agent.prompts, expected)
        self.assertEqual(len(self.ori.answers()), len(lines))

    def test_a_longer_nick_a_notice_and_a_ctcp_query_are_not_requests(self):
        agent = self.start_agent(echo)
        self.ori.say("@spark-a-two hi")
        self.ori.say("@a hi", notice=True)
        self.ori.dm("hi", notice=True)
        self.ori.client.send(Message("PRIVMSG", ("spark-a", "\x01VERSION\x01")))
        self.advance(10)
        self.assertEqual((agent.prompts, self.ori.stored()), ([], []))

    def test_a_dm_is_answered_in_private_with_tags_that_name_it(self):
        agent = self.start_agent(echo)
        asked = self.eve.dm("hello")
        self.assertEqual(agent.prompts, [f"{FROM_EVE}[IRC DM] <spark-eve> hello"])
        self.assertEqual(self.eve.answers("spark-a"), ["re hello"])
        self.assertEqual(self.eve.states(asked), ["done"])
        self.assertEqual(self.ori.stored(), [])

    def test_a_dms_answer_follows_the_account_and_not_the_nick(self):
        agent = self.start_agent()
        self.result(self.ori.client.request(Message("NICK", ("spark-laptop",))))
        self.ori.dm("one")
        self.ori.dm("two")
        for person, nick in ((self.ori, "spark-ori"), (self.eve, "spark-laptop")):
            self.result(person.client.request(Message("NICK", (nick,))))
        self.assertIn('"one"', self.ori.command("!status"))
        agent.finish("secret")
        self.assertEqual(self.ori.answers("spark-a")[-1], "secret")
        self.assertEqual([chat.text for chat in self.eve.chats], [])

    def test_a_command_that_waited_is_answered_to_the_account_too(self):
        agent = self.start_agent()
        agent.stop()
        self.result(self.ori.client.request(Message("NICK", ("spark-laptop",))))
        self.ori.dm("!digest")
        for person, nick in ((self.ori, "spark-ori"), (self.eve, "spark-laptop")):
            self.result(person.client.request(Message("NICK", (nick,))))
        agent.start()
        self.assertOne(self.ori.notices("spark-a"), "0 done")

    def test_a_turn_with_no_text_does_not_misdirect_the_next_answer(self):
        agent = self.start_agent()
        self.ori.say("@a one")
        self.eve.dm("two")
        agent.finish("")
        agent.finish("for Eve")
        self.assertEqual(self.eve.answers("spark-a"), ["for Eve"])
        self.assertEqual(self.ori.answers(), [])
        self.assertOne(self.ori.notices(), "Request 1 is done, with nothing to say.")

    def test_text_that_a_program_would_interpret_is_only_quoted(self):
        agent = self.start_agent(echo)
        self.ori.dm("/clear @note.txt")
        self.assertEqual(agent.prompts, [f"{FROM_ORI}[IRC DM] <spark-ori> /clear @note.txt"])
        self.assertEqual(agent.backend.chores, [])

    def test_an_answer_that_its_channel_refuses_goes_to_the_asker(self):
        agent = self.start_agent()
        self.eve.say("@a go")
        self.result(self.ori.client.request(Message("KICK", ("#general", "spark-a"))))
        agent.finish("the answer")
        self.assertOne(self.eve.answers("spark-a"), "could not post this in #general", "the answer")
        self.assertEqual(agent.status()["channels"], [])


class PasteTests(AgentCase):
    TRACEBACK = ("Traceback (most recent call last):", '  File "x.py", line 1', "KeyError: 'k'")

    def test_lines_sent_at_once_are_one_request(self):
        agent = self.start_agent(echo)
        for line in ("@a why", *self.TRACEBACK):
            self.ori.say(line, wait=0)
        self.eve.say("unrelated")
        self.assertOne(agent.prompts, "\n".join(["@a why", *self.TRACEBACK]))
        self.assertNotIn("unrelated", agent.prompts[0])

    def test_a_slow_paste_with_a_lead_in_is_waited_for(self):
        agent = self.start_agent(echo)
        for line in ("@a see this:", *self.TRACEBACK):
            self.ori.say(line, wait=2)
        self.advance(1)
        self.assertOne(agent.prompts, "\n".join(self.TRACEBACK))

    def test_the_late_lines_of_a_paste_join_the_running_turn(self):
        agent = self.start_agent()
        for line in ("@a why", *self.TRACEBACK):
            self.ori.say(line, wait=2)
        self.advance(1)
        self.assertOne(agent.prompts[1:], "@a why", "\n".join(self.TRACEBACK))
        agent.finish("because")
        self.assertEqual([chat.text for chat in self.ori.stored()], ["because"])
        self.assertEqual(agent.control("queue")["data"], {"requests": []})

    def test_stopping_a_request_stops_the_rest_of_its_paste(self):
        agent = self.start_agent()
        for line in ("@a why", "rm -r build", "@a !stop"):
            self.ori.say(line, wait=1)
        self.advance(5)
        self.assertOne(agent.prompts)

    def test_late_lines_are_part_of_the_request_when_it_is_retried(self):
        agent = self.start_agent()
        for line in ("@a why", *self.TRACEBACK):
            self.ori.say(line, wait=2)
        self.advance(1)
        agent.runner.die()
        self.ori.dm("!retry")
        self.assertOne(agent.prompts[2:], "\n".join(["@a why", *self.TRACEBACK]))

    def test_code_that_looks_like_a_command_or_a_name_stays_in_the_paste(self):
        agent = self.start_agent(echo)
        notebook = ["fix this", "!pip install x", "import x"]
        fenced = ["@a and this", "```", "@media screen {", "@a !clear", "@a", "```"]
        for target, lines in (("spark-a", notebook), ("#general", fenced)):
            for line in lines:
                self.ori.say(line, target, wait=0)
            self.advance(3)
            self.assertIn("\n".join(lines), agent.prompts[-1])
        self.assertEqual((len(agent.prompts), agent.backend.chores), (2, []))

    def test_a_paste_past_the_limit_goes_on_as_another_request(self):
        self.patch(intake, "MAX_PASTE_CHARACTERS", len("@a see:\none\ntwo"))
        agent = self.start_agent(echo)
        for line in ("@a see:", "one", "two", "three", "four"):
            self.ori.say(line, wait=0)
        self.advance(3)
        texts = [prompt.partition("<spark-ori> ")[2] for prompt in agent.prompts]
        self.assertEqual(texts, ["@a see:\none\ntwo", "three\nfour"])

    def test_two_quick_mentions_are_two_requests(self):
        self.start_agent(echo)
        self.ori.say("@a one", wait=0)
        self.ori.say("@a two")
        self.assertEqual(self.ori.answers(), ["re a one", "re a two"])


class TextTests(AgentCase):
    def answer(self, text):
        self.start_agent(lambda prompt: text)
        self.ori.say("@a go")
        return next(chat.text for chat in self.ori.chats if chat.sender == "spark-a")

    def test_code_reaches_the_model_intact(self):
        agent = self.start_agent()
        self.ori.dm(CODE)
        self.assertEqual(agent.prompts, [f"{FROM_ORI}[IRC DM] <spark-ori> {CODE}"])

    def test_code_arrives_intact_live_in_history_and_for_a_plain_client(self):
        plain = self.network.client("plain", join="#general")
        self.assertEqual(self.answer(CODE), CODE)
        self.assertEqual(self.ori.answers(), [CODE])
        lines = [m.params[1] for m in plain.take() if (m.command, m.nick) == ("PRIVMSG", "spark-a")]
        self.assertEqual(lines[:-1], [line for line in CODE.split("\n") if line][:SHOWN_LINES])
        whole = Exchange(self.network, "GET", f"/files/{linked_ids(lines[-1])[0]}", {})
        self.assertEqual(whole.body.decode(), CODE)

    def test_one_long_line_arrives_whole(self):
        self.assertEqual(self.answer("é" * 9000), "é" * 9000)

    def test_an_answer_cannot_become_a_command(self):
        self.assertEqual(self.answer("\x01ACTION\r\nQUIT :bye\rX"), "␁ACTION\nQUIT :bye␍X")

    def test_an_answer_above_the_servers_limit_comes_in_parts(self):
        lines = [f"{n:099}" for n in range(6000)]
        self.answer("\n".join(lines))
        self.assertEqual(len(parts := self.ori.answers()), 2)
        self.assertEqual("\n".join(parts).split("\n"), lines)
