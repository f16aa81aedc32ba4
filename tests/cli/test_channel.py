import json

from culture.cli.chat.channel import VERBS
from culture.ipc.tools import TOOLS
from tests.cli.subprocesses import culture
from tests.ipc.daemon import DaemonCase


class AsAnAgentTests(DaemonCase):
    def test_every_tool_for_chat_has_a_verb_with_all_its_arguments(self):
        self.assertEqual(
            {tool: {name.lstrip("-") for name in names} for tool, names in VERBS.values()},
            {
                tool.name: set(tool.schema["properties"])
                for tool in TOOLS
                if "task_" not in tool.name and tool.name != "irc_send_file"  # That is --file.
            },
        )

    async def test_a_call_imports_nothing_heavy(self):
        self.listen()
        status, output, imports = await culture(
            "channel", "message", "#c", "two", "words", python=("-X", "importtime")
        )
        self.assertEqual((status, output), (0, "two words\n"))
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        self.assertIn("culture.ipc.client", loaded)
        self.assertEqual(loaded & {"twisted", "yaml", "dataclasses", "typing"}, set())

    async def test_code_on_standard_input_arrives_intact_however_it_was_saved(self):
        self.listen()
        saved = "\ufeff\tif 漢:\r\n\r\n  \\n\r\n".encode()
        _, output, _ = await culture("channel", "message", "--json", "#c", "-", stdin=saved)
        self.assertEqual(json.loads(output), {"target": "#c", "text": "\tif 漢:\n\n  \\n"})

    async def test_options_defaults_and_a_channel_without_its_mark(self):
        self.listen()
        for words, arguments in [
            (["read", "c", "--limit", "5"], {"channel": "#c", "limit": 5}),
            (["topic", "#c"], {"channel": "#c"}),
            (["topic", "#c", ""], {"channel": "#c", "topic": ""}),
        ]:
            _, output, _ = await culture("channel", *words, "--json")
            self.assertEqual(json.loads(output), arguments)

    async def test_what_others_wrote_cannot_drive_the_terminal(self):
        self.listen()
        _, output, _ = await culture("channel", "message", "#c", "\x1b[2J\t\x9b")
        self.assertEqual(output, "\u241b[2J\t\ufffd\n")

    async def test_a_failure_says_why(self):
        self.assertIn("spark-a is not running", (await culture("channel", "list"))[2])
        self.listen()
        self.assertEqual(
            await culture("channel", "part", "#c"),
            (1, "", "culture: you are not in that channel\n"),
        )
        self.assertIn("required: '#CHANNEL'", (await culture("channel", "who"))[2])
        _, _, errors = await culture("channel", "message", "#c", "-", stdin=b"\xff")
        self.assertIn("not UTF-8", errors)

    async def test_an_agent_messages_another_as_itself(self):
        self.listen()
        await culture("agent", "message", "spark-b", "hi")
        arguments = {"target": "spark-b", "text": "hi"}
        self.assertEqual(self.calls, [("tool", {"name": "irc_send", "arguments": arguments})])
