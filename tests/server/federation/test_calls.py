"""Commands for an `own` peer."""

import random

from culture.server.federation.work.calls import MAX_WAITING, PATIENCE_SECONDS, CallFailed
from tests.server.federation.memory import MemoryCase


class CallTests(MemoryCase):
    def link(self, spark_gives="own"):
        self.pair(spark_gives, "own")
        self.done = []
        self.spark.server.mesh.replica.procedures["note"] = self.note

    async def note(self, peer, arguments):
        if "wrong" in arguments:
            raise CallFailed("WRONG", "That is wrong")
        self.done.append(arguments["n"])
        return {"from": peer, **arguments}

    def call(self, name="note", **arguments):
        result = self.peer(self.thor, "spark").call(name, arguments)
        self.thor.pump()
        return result

    def lose_frames(self, server, sender, is_lost):
        peer = self.peer(server, sender)
        receive = peer.received
        self.patch(peer, "received", lambda data: is_lost(data) or receive(data))

    def code(self, result):
        return self.failureResultOf(result, CallFailed).value.code

    def test_it_gives_a_result_or_a_refusal(self):
        self.link()
        self.assertEqual(self.successResultOf(self.call(n=1)), {"from": "thor", "n": 1})
        self.assertEqual(self.code(self.call(wrong=True)), "WRONG")
        self.assertEqual(self.code(self.call("unheard-of")), "UNKNOWN_COMMAND")

    def test_whatever_is_lost_each_call_is_carried_out_once_at_most(self):
        self.link()
        chance = random.Random(1)

        def is_lost(data):
            return data.startswith((b'{"type":"call"', b'{"type":"answer"')) and (
                chance.random() < 0.6
            )

        self.lose_frames(self.spark, "thor", is_lost)
        self.lose_frames(self.thor, "spark", is_lost)
        results, failures = [], []
        for number in range(MAX_WAITING):
            self.call(n=number).addCallbacks(results.append, failures.append)
        self.spark.advance(PATIENCE_SECONDS)
        self.assertEqual(len(results) + len(failures), MAX_WAITING)
        self.assertEqual({each.value.code for each in failures}, {"NO_ANSWER"})
        self.assertEqual(len(self.done), len(set(self.done)))
        self.assertTrue(set() < {each["n"] for each in results} <= set(self.done))

    def test_a_repeat_that_reaches_a_restarted_server_is_not_carried_out(self):
        self.link()
        result = self.peer(self.thor, "spark").calls.call("0123", "note", {"n": 1})
        self.thor.pump()
        self.assertEqual((self.code(result), self.done), ("NO_ANSWER", []))

    def test_in_a_split_it_is_refused_and_never_done_later(self):
        self.link()
        with self.split():
            self.assertEqual(self.assertRaises(CallFailed, self.call, n=1).code, "LINK_DOWN")
        self.assertEqual(self.done, [])

    def test_only_so_many_wait(self):
        self.link()
        self.wire.stalled = True
        results = [self.call(n=number) for number in range(MAX_WAITING)]
        self.assertEqual(self.assertRaises(CallFailed, self.call, n=0).code, "LIMIT_EXCEEDED")
        self.spark.advance(PATIENCE_SECONDS)
        self.assertEqual(set(map(self.code, results)), {"NO_ANSWER"})

    def test_a_full_peer_cannot_call(self):
        self.link("full")
        result = self.call(n=1)
        self.spark.advance(PATIENCE_SECONDS)
        self.assertEqual((self.code(result), self.done), ("NO_ANSWER", []))
