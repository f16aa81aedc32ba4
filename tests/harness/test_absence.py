"""Nothing is lost or doubled while the agent, the server or the wire is away."""

import shutil
from dataclasses import replace

from culture.config.server import Limits, ServerConfig
from culture.harness.chat import inbox
from culture.harness.chat.rooms import Rooms
from culture.harness.store.requests import RequestTable
from culture.harness.store.spending import SpendingTable
from culture.protocol.message import Message
from culture.sqlite import StorageFault
from tests.harness.case import AgentCase, echo


class StoppedAgentTests(AgentCase):
    def test_a_mention_and_a_dm_each_become_one_turn_later(self):
        agent = self.start_agent(echo)
        for leave in (agent.stop, agent.kill):
            leave()
            self.ori.say("@a one")
            self.ori.dm("two")
            agent.start()
            self.advance(5)
        self.assertEqual(len(agent.prompts), 4)
        self.assertEqual(self.ori.answers(), ["re a one"] * 2)
        self.assertEqual(self.ori.answers("spark-a"), ["re two"] * 2)

    def test_a_fault_while_it_comes_online_is_shown_and_tried_again(self):
        agent = self.start_agent(echo)
        agent.stop()
        self.ori.say("@a one")
        broken = self.patch(Rooms, "arrive", lambda *_: 1 / 0)
        agent.start()
        self.assertIn("see the log", agent.status()["problem"] or "")
        broken.restore()
        self.advance(10)
        self.assertEqual(self.ori.answers(), ["re a one"])
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 1)

    def test_catching_up_pages_to_the_end(self):
        self.patch(inbox, "PAGE_SIZE", 3)
        agent = self.start_agent(echo)
        agent.stop()
        for number in range(10):
            self.ori.say(f"@a {number}", wait=0)
        agent.start()
        self.advance(5)
        self.assertEqual(self.ori.answers(), [f"re a {number}" for number in range(10)])

    def test_a_new_agent_starts_from_now(self):
        self.ori.say("@a too early")
        agent = self.start_agent(echo)
        self.advance(5)
        self.assertEqual(agent.prompts, [])

    def test_what_was_said_before_it_joined_a_channel_is_not_a_request(self):
        agent = self.start_agent(echo)
        agent.stop()
        self.ori.join("#ops")
        self.ori.say("@a too early", "#ops")
        agent.config = replace(agent.config, channels=("#general", "#ops"))
        agent.start()
        self.advance(5)
        self.assertEqual(agent.prompts, [])

    def test_it_leaves_a_channel_that_is_taken_out_of_its_config(self):
        agent = self.start_agent(echo, channels=("#general", "#ops"))
        agent.stop()
        agent.config = replace(agent.config, channels=("#ops",))
        agent.start()
        self.ori.say("@a hi")
        self.assertEqual((agent.prompts, agent.status()["channels"]), ([], ["#ops"]))

    def test_being_put_out_of_a_configured_channel_shows_in_status(self):
        agent = self.start_agent()
        self.result(self.ori.client.request(Message("KICK", ("#general", "spark-a"))))
        self.assertIn("#general: spark-ori kicked", agent.status()["problem"] or "")
        agent.use("irc_join", channel="#general")
        status = agent.status()
        self.assertEqual((status["channels"], status["problem"]), (["#general"], None))

    def test_a_request_that_was_stopped_meanwhile_is_not_run(self):
        agent = self.start_agent(echo)
        agent.stop()
        asked = self.ori.say("@a delete it all")
        self.ori.say("@a !stop")
        agent.start()
        self.advance(5)
        self.assertEqual((agent.prompts, self.ori.states(asked)), ([], ["cancelled"]))

    def test_a_restart_resumes_the_session_and_posts_nothing_again(self):
        agent = self.start_agent(echo)
        self.ori.say("@a one")
        agent.kill()
        agent.start()
        self.advance(5)
        self.assertEqual((len(agent.prompts), agent.runner.settings.resume), (1, "session 0"))
        self.assertEqual([chat.text for chat in self.ori.stored()], ["re a one"])

    def test_a_turn_cut_short_is_reported_and_not_run_again_but_the_queue_is(self):
        agent = self.start_agent()
        for leave in (agent.stop, agent.kill):
            agent.prompts.clear()
            first, second = self.ori.say("@a one"), self.ori.say("@a two")
            leave()
            agent.start()
            agent.finish("second")
            self.assertEqual([prompt[-3:] for prompt in agent.prompts], ["one", "two"])
            self.assertEqual(self.ori.states(first), ["interrupted"])
            self.assertEqual(self.ori.states(second), ["queued", "done"])

    def test_an_answer_that_was_not_sent_before_a_kill_is_sent_after_it(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        agent.runner.end("the answer")
        agent.kill()
        self.assertEqual(self.ori.stored(), [])
        agent.start()
        self.assertEqual([chat.text for chat in self.ori.stored()], ["the answer"])


class AbsentServerTests(AgentCase):
    def test_an_answer_made_while_the_server_is_down_is_posted_once(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        self.network.stop()
        agent.finish("the answer")
        self.advance(60)
        self.assertFalse(agent.status()["connected"])
        self.network.start()
        self.advance(15)
        self.assertEqual([chat.text for chat in self.ori.stored()], ["the answer"])
        self.assertEqual((agent.status()["problem"], len(agent.prompts)), (None, 1))

    def test_an_answer_whose_echo_is_lost_is_not_posted_twice(self):
        agent = self.start_agent()
        self.ori.say("@a go")
        client = agent.connection.client

        def hear_until_the_echo(data, hear=client.dataReceived):
            if b"the answer" in data:
                client.dataReceived = lambda data: None
            else:
                hear(data)

        client.dataReceived = hear_until_the_echo
        agent.finish("the answer")
        self.assertEqual(self.ori.answers(), ["the answer"])
        self.advance(70)
        self.assertEqual(self.ori.answers(), ["the answer"])
        self.assertOne(self.alerts("agent_complete"))

    def test_a_request_that_a_dead_wire_swallowed_is_found(self):
        agent = self.start_agent(echo)
        agent.connection.client.dataReceived = lambda data: None
        self.ori.say("@a go", wait=70)
        self.assertEqual(self.ori.answers(), ["re a go"])

    def test_a_server_that_has_lost_its_data_is_joined_afresh(self):
        agent = self.start_agent(echo)
        self.ori.say("@a one")
        agent.stop()
        self.network.stop()
        shutil.rmtree(self.root / "data")
        self.network.start()
        self.advance(15)
        self.eve.join("#general")
        self.eve.say("@a before it has a seat again")
        agent.start()
        self.advance(5)
        self.eve.say("@a two")
        self.assertEqual(self.eve.answers(), ["re a two"])

    def test_it_still_hears_commands_in_the_alert_channel_after_a_cut(self):
        self.start_agent(echo)
        self.ori.say("@a go")
        self.network.cut()
        self.advance(15)
        self.assertIn("idle", self.ori.command("@a !status", "#alerts"))


class DistantAgentTests(AgentCase):
    """Its lines are rationed, as those from another machine are."""

    server = ServerConfig(name="spark", limits=Limits(exempt_loopback=False))

    def test_an_answer_of_thousands_of_lines_arrives_once(self):
        answer = "\n".join(map(str, range(5000)))
        self.start_agent(lambda prompt: answer)
        self.ori.say("@a go", wait=600)
        self.assertEqual("\n".join(self.ori.answers()), answer)


class FullDiskTests(AgentCase):
    def fail_once(self, table):
        def full(*arguments, **keywords):
            patch.restore()
            raise StorageFault("database or disk is full")

        patch = self.patch(table, "add", full)

    def test_a_request_that_could_not_be_recorded_is_read_again(self):
        agent = self.start_agent(echo)
        self.fail_once(RequestTable)
        self.ori.say("@a go", wait=0)
        self.assertIn("disk is full", agent.status()["problem"])
        self.advance(5)
        self.assertEqual((len(agent.prompts), self.ori.answers()), (1, ["re a go"]))

    def test_a_request_whose_start_could_not_be_recorded_starts_later(self):
        agent = self.start_agent(echo)
        self.fail_once(SpendingTable)
        self.ori.say("@a go")
        self.assertEqual(agent.prompts, [])
        self.advance(5)
        self.assertEqual((len(agent.prompts), self.ori.answers()), (1, ["re a go"]))
        self.assertOne(self.flushLoggedErrors(StorageFault))
