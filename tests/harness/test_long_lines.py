"""A server that allows the longest lines."""

from dataclasses import replace

from culture.client import actions
from culture.config.server import Limits
from tests.harness.case import AgentCase


class LongLineTests(AgentCase):
    def test_the_longest_line_with_full_tags_is_read_like_any_other(self):
        limits = Limits(line_bytes=16384)
        self.network.machine = replace(
            self.network.machine, server=replace(self.network.machine.server, limits=limits)
        )
        self.network.stop()
        self.network.start()
        agent = self.start_agent(lambda prompt: "read")
        text = "@a " + "x" * 16297
        kim = self.network.client("kim", caps=["message-tags"], join="#general")
        kim.send(f"@+padding={'t' * 4080} PRIVMSG #general :{text}")
        self.advance(60)
        self.assertIn("x" * 16297, agent.prompts[-1])
        self.assertEqual(self.ori.answers()[-2:], [text, "read"])
        rows = self.result(actions.search(self.ori.client, "#general", "xxx"))
        self.assertEqual("".join(row["text"] for row in rows), text)
