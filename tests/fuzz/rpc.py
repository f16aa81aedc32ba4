"""JSON lines: from a backend's program, on the control socket, and to `culture mcp`."""

import json
from io import BytesIO

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.internet.testing import StringTransport
from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.jsonrpc import FrameTooLarge, JsonRpc, RpcError
from culture.harness.control.socket import _Caller
from culture.ipc.mcp import ToolServer
from culture.ipc.tools import TOOLS
from tests.config.files import FilesCase
from tests.fuzz.mutations import change_json
from tests.fuzz.target import Target
from tests.harness.case import AgentCase

_VALUES = {"channel": "#general", "target": "#general", "nick": "spark-ori", "limit": 5}
_CALLS = [
    {
        "name": tool.name,
        "arguments": {
            key: _VALUES.get(key, each.get("default", "word"))
            for key, each in tool.schema["properties"].items()
        },
    }
    for tool in TOOLS
]
_COMMANDS = ("status", "queue", "digest", "stop", "approve", "deny", "sleep", "wake", "compact")


async def _echo(params):
    return params


class Rpc(Target, SynchronousTestCase):
    """Where the stream is cut changes nothing, we write only JSON, and the connection lives on."""

    mutate = staticmethod(change_json)

    def seeds(self):
        messages = [
            {"id": 1, "result": {"text": "é"}},
            {"id": 1, "error": {"code": -1, "message": "no", "data": {"why": ["because"]}}},
            {"id": "a", "method": "echo", "params": {"a": [1]}},
            {"id": 2, "method": "unknown"},
            {"method": "note", "params": {}},
        ]
        return ["Welcome!\r", *map(json.dumps, messages)]

    def feed(self, data):
        middle = len(data) // 2
        self.assertEqual(self.outcome(data), self.outcome(data[:middle], data[middle:]))

    def outcome(self, *packets):
        written, heard = [], []
        rpc = JsonRpc(Clock(), written.append)
        rpc.listeners["note"], rpc.responders["echo"] = heard.append, _echo
        asked = Deferred.fromCoroutine(rpc.request("do", {}))
        asked.addErrback(lambda failure: failure.trap(RpcError) and str(failure.value).encode())
        asked.addBoth(heard.append)
        try:
            for packet in (*packets, b'\n{"method": "note", "params": {"last": 1}}\n'):
                rpc.receive(packet)
        except FrameTooLarge as error:
            return str(error)
        self.assertEqual(heard[-1], {"last": 1})
        for line in written:
            self.assertEqual((json.loads(line)["jsonrpc"], line.count(b"\n")), ("2.0", 1))
        return repr(heard), written


class Control(Target, AgentCase):
    """A real agent answers each line with one result or refusal, and logs no fault."""

    mutate = staticmethod(change_json)
    lifetime = 200

    def setUp(self):
        super().setUp()
        self.running = self.start_agent()

    def seeds(self):
        tools = [{"command": "tool", "arguments": call} for call in _CALLS]
        others = [{"command": word, "arguments": {"argument": "1"}} for word in _COMMANDS]
        return [json.dumps(request) for request in tools + others]

    def feed(self, data):
        for line in filter(bytes.strip, data.split(b"\n")):
            caller, transport = _Caller(self.running.handler, set()), StringTransport()
            caller.makeConnection(transport)
            caller.dataReceived(line + b"\n")
            self.network.pump()
            if not transport.value() and b"irc_ask" in line:
                caller.dismiss("nobody answers")
            self.assertIn(set(json.loads(transport.value())), ({"ok", "result"}, {"ok", "error"}))


class Mcp(Target, FilesCase):
    """Each line gets at most one well-formed answer, and the next is still served."""

    mutate = staticmethod(change_json)

    def seeds(self):
        messages = [
            {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
            {"id": "a", "method": "tools/list"},
            {"method": "notifications/cancelled", "params": {"requestId": 1}},
            *(
                {"id": 1, "method": "tools/call", "params": {**call, "_meta": {"progressToken": 1}}}
                for call in _CALLS
            ),
        ]
        return [json.dumps(message) for message in messages]

    def feed(self, data):
        output = BytesIO()
        last = b'\n{"id": "the last", "method": "ping"}\n'
        ToolServer("spark-a", output).serve(BytesIO(data + last))
        answers = [json.loads(line) for line in output.getvalue().splitlines()]
        self.assertIn({"jsonrpc": "2.0", "id": "the last", "result": {}}, answers)
        self.assertLessEqual(len(answers), data.count(b"\n") + 2)
        for answer in answers:
            self.assertIn(answer.keys() - {"jsonrpc", "id"}, ({"result"}, {"error"}))
