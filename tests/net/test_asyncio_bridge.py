import asyncio
import threading

from twisted.internet import reactor
from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.trial.unittest import TestCase

from culture.net.asyncio_bridge import AsyncioBridge


class BridgeTests(TestCase):
    timeout = 30

    def setUp(self):
        self.bridge = AsyncioBridge(reactor)
        self.addCleanup(self.bridge.close)

    async def hanging(self, bridge):
        """A job that has begun, and a Deferred that fires once the loop has cancelled it."""
        begun, ended = Deferred(), Deferred()

        async def hang():
            bridge.tell(begun.callback, None)
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                bridge.tell(ended.callback, None)
                raise

        job = bridge.run(hang())
        await begun
        return job, ended

    async def test_a_blocked_loop_leaves_the_reactor_free(self):
        freed = threading.Event()

        async def block():
            self.bridge.tell(freed.set)
            return freed.wait(20)

        self.assertTrue(await self.bridge.run(block()))

    async def test_what_is_told_arrives_in_order_and_before_the_result(self):
        told = []

        async def count():
            for number in range(200):
                self.bridge.tell(told.append, number)

        await self.bridge.run(count())
        self.assertEqual(told, list(range(200)))

    async def test_a_question_is_answered_in_the_reactors_thread(self):
        thread = await self.bridge.run(self.bridge.ask(threading.current_thread))
        self.assertIs(thread, threading.current_thread())

    async def test_an_error_crosses_both_ways(self):
        for function in (lambda: 1 / 0, lambda: fail(ZeroDivisionError())):
            with self.assertRaises(ZeroDivisionError):
                await self.bridge.run(self.bridge.ask(function))

    async def test_cancelling_a_job_cancels_its_task(self):
        job, ended = await self.hanging(self.bridge)
        job.cancel()
        await self.assertFailure(job, CancelledError)
        await ended

    async def test_cancelling_a_job_withdraws_its_question(self):
        asked, withdrawn = Deferred(), Deferred()

        def question():
            reactor.callLater(0, asked.callback, None)
            return Deferred(withdrawn.callback)

        job = self.bridge.run(self.bridge.ask(question))
        await asked
        job.cancel()
        await self.assertFailure(job, CancelledError)
        await withdrawn

    async def test_a_cancelled_answer_is_asyncios_kind_of_cancellation(self):
        async def ask():
            try:
                await self.bridge.ask(lambda: fail(CancelledError()))
            except asyncio.CancelledError:
                return "cancelled"

        self.assertEqual(await self.bridge.run(ask()), "cancelled")

    async def test_closing_cancels_what_runs_and_ends_the_thread(self):
        others = set(threading.enumerate())
        bridge = AsyncioBridge(reactor)
        [thread] = set(threading.enumerate()) - others
        job, ended = await self.hanging(bridge)
        await bridge.close()
        self.assertTrue(ended.called)
        self.failureResultOf(job, CancelledError)
        thread.join(10)
        self.assertFalse(thread.is_alive())
