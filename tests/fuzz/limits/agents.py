"""docs/agents.md, docs/tools.md and docs/backends/writing.md"""

from io import BytesIO

from twisted.internet.defer import CancelledError
from twisted.internet.testing import StringTransport

from culture.backends.common.jsonrpc import FrameTooLarge, JsonRpc
from culture.harness.control.socket import _Caller
from culture.ipc.mcp import ToolServer
from tests.fuzz.limits.trying import MIB, limit
from tests.harness.case import AgentCase

_PACKET = 8192


def _packets(start, end, size):
    yield start
    yield from [b"x" * _PACKET] * (size // _PACKET - 1)
    yield end


class Agents(AgentCase):
    def setUp(self):
        super().setUp()
        self.running = self.start_agent(permissions="ask")
        self.plain = self.network.client("pat", account=True, join="#general")

    def heard(self, *words):
        texts = [line.params[1] for line in self.plain.take("PRIVMSG", "NOTICE")]
        return next((text for text in texts if any(word in text for word in words)), None)

    def is_denied(self, action):
        verdict = self.running.runner.wants(action)
        verdict.addErrback(lambda failure: failure.trap(CancelledError))  # As the agent stops.
        return verdict.called

    def answer(self, text):
        self.ori.say("@a go")
        self.running.finish(text)
        return next((text[-50:] for text in self.ori.answers() if "Cut here" in text), None)

    @limit(1_000_000, "Cut here", far=20)
    def answer_in_one_line(self, size):
        return self.answer("x" * size)

    @limit(1_000_000, "Cut here", far=20)
    def answer_in_short_lines(self, size):
        return self.answer(f"{'x' * 19}\n" * (size // 20))

    @limit(1_000_000, "another request", far=2)
    def paste(self, size):
        self.plain.send("PRIVMSG #general :@a see:")
        for _ in range(size // 10_000):
            self.plain.send(*[f"PRIVMSG #general :{'x' * 98}"] * 100)
        self.advance(5)
        prompts = "".join(self.running.prompts)
        self.assertIn("x" * 98, prompts)
        return "another request" if prompts.count("<spark-pat>") > 1 else None

    @limit(500, "500 queued", far=2)
    def open_requests(self, size):
        for _ in range(size):
            self.ori.say("@a go", wait=0)
        return self.heard("queued already")

    @limit(100_000, "denied", far=100)
    def action_for_approval(self, size):
        self.ori.say("@a go")
        denied = self.is_denied("x" * (size - len("shell: ")))
        self.network.pump()
        return "denied" if denied else None

    @limit(20, "denied")
    def open_approvals(self, size):
        self.ori.say("@a go")
        return "denied" if [self.is_denied(f"step {n}") for n in range(size)][-1] else None

    @limit(20, "20 questions")
    def open_questions(self, size):
        calls = [self.running.call("irc_ask", target="#general", question="?") for _ in range(size)]
        replies = []
        for call in calls:
            call.addErrback(lambda failure: failure.trap(CancelledError))
        calls[-1].addCallback(replies.append)
        return replies[0].text if replies else None

    @limit(64, "64 other calls")
    def control_callers(self, size):
        callers = set()
        for _ in range(size):
            transport = StringTransport()
            _Caller(self.running.handler, callers).makeConnection(transport)
        return transport.value().decode()

    @limit(100, "100", far=3)
    def channels_joined(self, size):
        calls = [self.running.call("irc_join", channel=f"#c{n}") for n in range(size)]
        reply = self.successResultOf(calls[-1])
        return reply.text if reply.failed else None

    @limit(300, "300", far=10_000)
    def search(self, size):
        calling = self.running.call("irc_search", channel="#general", query="x" * size)
        reply = self.successResultOf(calling)
        return reply.text if reply.failed else None

    @limit(8 * MIB, "8 MiB")
    def control_line(self, size):
        caller, transport = _Caller(self.running.handler, set()), StringTransport()
        caller.makeConnection(transport)
        for packet in _packets(b'{"command": "status", "x": "', b'"}\n', size):
            if not transport.disconnecting:
                caller.dataReceived(packet)
        return None if transport.value().startswith(b'{"ok": true') else transport.value().decode()

    @limit(8 * MIB, "8 MiB")
    def mcp_line(self, size):
        output, line = BytesIO(), _packets(b'{"id": 1, "method": "ping", "x": "', b'"}\n', size)
        ToolServer("spark-a", output).serve(BytesIO(b"".join(line)))
        return None if b'"result"' in output.getvalue() else output.getvalue().decode()

    @limit(32 * MIB, "32 MiB")
    def program_message(self, size):
        return self.from_program(_packets(b'{"method": "note", "params": {"x": "', b'"}}\n', size))

    @limit(200, "200 deep", far=1000)
    def program_message_depth(self, size):
        inner = b"[" * (size - 1) + b"]" * (size - 1)
        return self.from_program([b'{"method": "note", "x": %s}\n' % inner])

    def from_program(self, packets):
        rpc, heard = JsonRpc(self.clock, print), []
        rpc.listeners["note"] = heard.append
        try:
            for packet in packets:
                rpc.receive(packet)
        except FrameTooLarge as error:
            return str(error)
        return None if heard else "it was not heard"
