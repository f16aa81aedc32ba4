"""What an agent tells clients that draw it: its figures, and how each approval ended."""

import json

from twisted.internet.defer import Deferred

from culture.config.server import Limits, ServerConfig
from culture.contracts.events import Usage
from culture.harness.chat.presence import PROMPT_SECONDS
from culture.harness.requests.claims import Claims
from culture.protocol.extensions import APPROVAL, KEY, REQUEST, VERDICT
from culture.protocol.message import Message
from tests.harness.case import HOUR, AgentCase


class FigureTests(AgentCase):
    def shown(self, *keys):
        self.network.pump()
        listed, _ = self.result(self.ori.client.request(Message("PRESENCE", ("LIST",))))
        return [json.loads(listed.params[0])[key] for key in keys]

    def test_the_queue_and_sleep_are_shown_as_they_change(self):
        self.start_agent()
        self.ori.say("@a one")
        [since] = self.shown("since")
        self.ori.say("@a two")
        self.assertEqual(self.shown("queued", "asleep", "since"), [1, None, since])
        self.ori.command("!sleep")
        self.assertEqual(self.shown("asleep"), ["asleep until woken"])

    def test_the_status_waits_for_a_prompt_that_is_on_its_way_but_not_for_long(self):
        agent = self.start_agent(lambda prompt: "Done.")
        self.ori.say("@a one")
        claimed = Deferred()
        self.patch(Claims, "claim", lambda *_: claimed)
        self.ori.say("@a two", wait=0, tags={KEY: "two"})
        self.assertEqual(self.shown("queued"), [0])
        self.advance(PROMPT_SECONDS)
        self.assertEqual(self.shown("queued"), [1])
        claimed.callback(True)
        self.assertEqual((self.shown("queued"), len(agent.prompts)), ([0], 2))

    def test_spending_is_shown_by_the_hour_until_midnight(self):
        agent = self.start_agent()
        runner = agent.runner
        runner.host.report(Usage(1500, 600, cost=0.25))
        self.skip_to(self.clock.seconds() + 2 * HOUR)
        runner.host.report(Usage(10, 0, cost=0.5))
        self.assertEqual(self.shown("cost", "hours"), [0.75, [0] * 12 + [3, 0, 1]])
        self.skip_to(self.clock.seconds() + 11 * HOUR)
        self.assertEqual(self.shown("cost", "hours", "tokens_in"), [0, [], 0])


class VerdictTests(AgentCase):
    def test_each_approval_is_tagged_and_so_is_its_end(self):
        agent = self.start_agent()
        self.eve.say("@a go")
        for end in ("!approve", "!deny", None, "!stop"):
            agent.runner.wants("make").addErrback(lambda cancelled: None)
            self.network.pump()
            if end:
                self.ori.command(f"@a {end}", "#general")
            else:
                self.advance(601)
        asked = [chat.tags for chat in self.ori.stored() if APPROVAL in chat.tags]
        ended = {m.tags[APPROVAL]: m.tags[VERDICT] for m in self.ori.lines if VERDICT in m.tags}
        self.assertEqual(
            [(tags[REQUEST], ended[tags[APPROVAL]]) for tags in asked],
            [("1", verdict) for verdict in ("approved", "denied", "expired", "withdrawn")],
        )


class CardTests(AgentCase):
    server = ServerConfig(name="spark", limits=Limits(message_lines=16))

    def test_no_part_of_an_action_that_takes_two_messages_passes_for_all_of_it(self):
        agent = self.start_agent()
        self.eve.say("@a go")
        deciding = agent.runner.wants("ls" + "\n" * 20 + "rm x")
        parts = [chat for chat in self.eve.stored() if chat.sender == "spark-a"]
        self.assertEqual([APPROVAL in chat.tags for chat in parts], [False, False])
        self.ori.say("@a !approve")
        self.assertTrue(self.successResultOf(deciding).allowed)
