import json
import random

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common import jsonrpc
from culture.backends.common.jsonrpc import FrameTooLarge, JsonRpc, RpcError, RpcTimeout
from culture.contracts.interfaces import BackendError

ALPHABET = 'ab "\\\n\r\t\x00\x0b\x1c\x85\u2028é日🎉'
NOISE = [b"", b"Welcome!", b"\xff\xfe", b"[1]", b"7", b"{", b'{"id": []}', b"[" * 5000, b"50%\r"]


class Connected(SynchronousTestCase):
    def setUp(self):
        self.clock = Clock()
        self.written = []
        self.heard = []
        self.open = []
        self.rpc = JsonRpc(self.clock, self.written.append)
        self.rpc.listeners["note"] = self.heard.append
        self.rpc.responders["ask"] = self.respond

    async def respond(self, params):
        self.open.append(Deferred())
        return await self.open[-1]

    def request(self, **options):
        return Deferred.fromCoroutine(self.rpc.request("do", {}, **options))

    def receive(self, **message):
        self.rpc.receive(json.dumps(message).encode() + b"\n")

    def last_sent(self):
        return json.loads(self.written[-1])


class FramingTests(Connected):
    def test_messages_arrive_whole_however_they_are_cut_and_whatever_is_between(self):
        chance = random.Random(1)
        for _ in range(200):
            notes = [{"text": "".join(chance.choices(ALPHABET, k=20))} for _ in range(4)]
            stream = b""
            for note in notes:
                self.rpc.notify("note", note)
                ending = chance.choice([b"\n", b"\r\n"])
                stream += chance.choice(NOISE) + ending + self.written.pop()[:-1] + ending
            cuts = sorted(chance.choices(range(len(stream)), k=30))
            for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                self.rpc.receive(stream[start:end])
            self.assertEqual(self.heard, notes)
            self.heard.clear()

    def test_no_shape_of_message_breaks_the_connection(self):
        chance = random.Random(2)
        values = [None, 1, 1.5, "1", "note", "ask", [], {}, {"code": []}]
        for _ in range(2000):
            self.request().addErrback(lambda failure: failure.trap(RpcError))
            keys = chance.sample(["id", "method", "params", "result", "error"], chance.randrange(6))
            self.receive(**{key: chance.choice(values) for key in keys})
        answer = self.request()
        self.receive(id=self.last_sent()["id"], result={"still": "here"})
        self.assertEqual(self.successResultOf(answer), {"still": "here"})

    def test_half_a_character_is_not_sent(self):
        self.rpc.notify("note", {"text": "a\ud83db"})
        self.assertEqual(self.last_sent()["params"], {"text": "a?b"})

    def test_the_limit_is_for_each_line_and_applies_before_it_ends(self):
        self.patch(jsonrpc, "MAX_FRAME_BYTES", 100)
        self.rpc.receive(b'{"method": "note"}\n' * 50)
        self.assertEqual(len(self.heard), 50)
        self.rpc.receive(b"x" * 100)
        self.assertRaises(FrameTooLarge, self.rpc.receive, b"x")

    def test_a_message_too_deep_to_write_out_again_ends_the_connection(self):
        def note(depth):
            inner = "[" * (depth - 2) + "]" * (depth - 2)
            self.rpc.receive(f'{{"method": "note", "params": {{"a": {inner}}}}}\n'.encode())

        note(jsonrpc.MAX_DEPTH)
        for depth in (jsonrpc.MAX_DEPTH + 1, 100_000):
            self.assertIn("nested", str(self.assertRaises(FrameTooLarge, note, depth)))
        self.assertEqual(len(self.heard), 1)

    def test_a_listener_that_fails_loses_only_its_own_message(self):
        self.rpc.listeners["bad"] = lambda params: params["missing"]
        self.rpc.receive(b'{"method": "bad"}\n{"method": "note"}\n')
        self.assertEqual(self.heard, [{}])
        self.assertEqual(len(self.flushLoggedErrors(KeyError)), 1)


class OurRequestTests(Connected):
    def test_answers_may_come_in_any_order(self):
        first, second = self.request(), self.request()
        self.receive(id=2, result={"n": 2})
        self.receive(id=1, result=None)
        self.assertEqual([self.successResultOf(d) for d in (first, second)], [{}, {"n": 2}])
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_the_peers_request_with_the_same_id_is_no_answer(self):
        answer = self.request()
        self.receive(id=1, method="ask")
        self.assertNoResult(answer)
        self.assertEqual(len(self.open), 1)

    def test_an_error_keeps_its_data(self):
        answer = self.request()
        self.receive(id=1, error={"code": -32603, "message": "Internal error", "data": "no key"})
        error = self.failureResultOf(answer, RpcError).value
        self.assertEqual((error.code, str(error)), (-32603, 'Internal error "no key"'))

    def test_a_request_times_out_unless_told_not_to(self):
        bounded, unbounded = self.request(), self.request(timeout=None)
        self.clock.advance(jsonrpc.TIMEOUT_SECONDS)
        self.assertIn("no answer to do", str(self.failureResultOf(bounded, RpcTimeout).value))
        self.receive(id=1, result={})
        self.assertNoResult(unbounded)

    def test_closing_fails_open_and_later_requests_and_ends_all_traffic(self):
        before, reason = self.request(), BackendError("gone")
        self.receive(id=1, method="ask")
        self.written.clear()
        self.rpc.close(reason)
        for answer in (before, self.request()):
            self.assertIs(self.failureResultOf(answer).value, reason)
        self.receive(method="note")
        self.assertTrue(self.open[0].called)
        self.assertEqual((self.written, self.heard, self.clock.getDelayedCalls()), ([], [], []))


class TheirRequestTests(Connected):
    def test_an_id_of_zero_is_answered(self):
        self.receive(id=0, method="ask")
        self.open.pop().callback({"ok": True})
        self.assertEqual(self.last_sent(), {"jsonrpc": "2.0", "id": 0, "result": {"ok": True}})

    def test_an_unknown_method_is_refused(self):
        self.receive(id="a", method="fs/read_text_file")
        self.assertEqual(self.last_sent()["error"]["code"], jsonrpc.METHOD_NOT_FOUND)

    def test_a_failed_or_cancelled_responder_still_answers(self):
        self.receive(id=1, method="ask")
        self.receive(id=2, method="ask")
        self.open[0].errback(ZeroDivisionError())
        self.rpc.cancel_responders()
        self.assertEqual(
            [(m["id"], m["error"]["code"]) for m in map(json.loads, self.written)],
            [(1, jsonrpc.INTERNAL_ERROR), (2, jsonrpc.INTERNAL_ERROR)],
        )
        self.assertEqual(len(self.flushLoggedErrors()), 1)

    def test_only_so_many_are_open_at_once(self):
        for number in range(jsonrpc.MAX_OPEN_REQUESTS + 1):
            self.receive(id=number, method="ask")
        self.assertEqual(len(self.open), jsonrpc.MAX_OPEN_REQUESTS)
        self.assertIn("too many", self.last_sent()["error"]["message"])
        self.open.pop().callback({})
        self.receive(id="next", method="ask")
        self.assertEqual(len(self.open), jsonrpc.MAX_OPEN_REQUESTS)
