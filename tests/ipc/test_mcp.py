import json
import os
import sys

from twisted.internet import reactor
from twisted.internet.defer import Deferred, DeferredQueue
from twisted.internet.protocol import ProcessProtocol

from culture.ipc import lines
from culture.ipc.tools import TOOLS
from tests.ipc.daemon import DaemonCase

ASK = {"name": "irc_ask", "arguments": {"target": "ori", "question": "?"}}
PROGRAM = """
import culture.cli, culture.ipc.mcp
culture.ipc.mcp.PROGRESS_INTERVAL = 0.05
raise SystemExit(culture.cli.main(["mcp"]))
"""


class McpClient(ProcessProtocol):
    def __init__(self):
        self.buffer, self.errors, self.messages, self.ended = b"", b"", DeferredQueue(), Deferred()

    def outReceived(self, data):
        *whole, self.buffer = (self.buffer + data).split(b"\n")
        for line in whole:
            self.messages.put(json.loads(line))

    def errReceived(self, data):
        self.errors += data

    def processEnded(self, reason):
        self.ended.callback((reason.value.exitCode, self.errors))

    def send(self, method, params=None, **rest):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **rest}
        self.transport.write(json.dumps(message).encode() + b"\n")

    def ask(self, method, params=None):
        self.send(method, params, id="x")
        return self.messages.get()


class McpTests(DaemonCase):
    def setUp(self):
        super().setUp()
        self.daemon = self.listen()
        self.client = McpClient()
        reactor.spawnProcess(
            self.client, sys.executable, [sys.executable, "-c", PROGRAM], os.environ
        )

    async def tearDown(self):
        self.client.transport.closeStdin()
        self.assertEqual(await self.client.ended, (0, b""))

    async def test_a_client_greets_lists_and_calls(self):
        for wanted, agreed in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")]:
            greeting = await self.client.ask("initialize", {"protocolVersion": wanted})
            self.assertEqual(greeting["result"]["protocolVersion"], agreed)
        self.client.send("notifications/initialized")
        listed = (await self.client.ask("tools/list"))["result"]["tools"]
        self.assertEqual([each["inputSchema"] for each in listed], [each.schema for each in TOOLS])
        call = {"name": "irc_send", "arguments": {"target": "#c", "text": "漢\n\t"}}
        self.assertEqual(
            (await self.client.ask("tools/call", call))["result"],
            {"content": [{"type": "text", "text": "漢\n\t"}], "isError": False},
        )
        self.assertEqual(self.calls, [("tool", call)])

    async def test_a_tool_that_fails_says_why_to_the_model(self):
        async def failure(**arguments):
            reply = await self.client.ask(
                "tools/call", {"name": "irc_part", "arguments": arguments}
            )
            self.assertTrue(reply["result"]["isError"])
            return reply["result"]["content"][0]["text"]

        self.assertEqual(await failure(), "irc_part needs channel")
        self.assertEqual(await failure(channel="#c"), "you are not in that channel")
        await self.daemon.stopService()
        self.assertIn("not running", await failure(channel="#c"))

    async def test_bad_messages_get_errors_and_the_server_goes_on(self):
        self.client.transport.write(b"{\n" + b"x" * (2 * lines.MAX_LINE_BYTES + 5) + b"\n")
        self.client.send("ping", id=[])
        self.client.send("resources/list", id=1)
        self.client.send("tools/call", {"name": "nothing"}, id=2)
        codes = [(await self.client.messages.get())["error"]["code"] for _ in range(5)]
        self.assertEqual(codes, [-32700, -32600, -32600, -32601, -32602])
        self.assertEqual((await self.client.ask("ping"))["result"], {})

    async def test_a_question_holds_up_nothing_and_can_be_cancelled(self):
        self.client.send("tools/call", ASK, id=1)
        await self.waits.get()
        self.assertEqual((await self.client.ask("tools/call", {"name": "irc_channels"}))["id"], "x")
        self.client.send("notifications/cancelled", {"requestId": 1})
        await self.cancellations.get()
        self.assertEqual((await self.client.ask("ping"))["id"], "x")

    async def test_a_wait_reports_progress_and_ends_with_the_input(self):
        progress = await self.client.ask("tools/call", ASK | {"_meta": {"progressToken": 7}})
        self.assertEqual(progress["params"]["progressToken"], 7)
        await self.waits.get()
        self.client.transport.closeStdin()
        await self.cancellations.get()
