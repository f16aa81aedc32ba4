from pathlib import Path

from twisted.internet.defer import CancelledError, Deferred
from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.jsonrpc import JsonRpc
from culture.backends.common.remote_calls import RemoteCalls
from culture.contracts.events import Outcome, Plan, PlanItem, Progress, TurnEnd
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import Choice, ModelQuestion
from culture.contracts.settings import McpServer, RunnerSettings, Tool


class RemoteCallsTests(SynchronousTestCase):
    def call(self, function, *arguments):
        near = JsonRpc(None, lambda data: far.receive(data))
        far = JsonRpc(None, near.receive)
        RemoteCalls(far, {"function": function})
        return Deferred.fromCoroutine(RemoteCalls(near, {}).call("function", *arguments))

    def test_values_come_back_as_they_went(self):
        settings = RunnerSettings(
            Path("/not utf-8 \udcff"),
            Path("/state"),
            {"HALF": "\ud83d"},
            model_is_default=True,
            tools=(Tool("send", "Sends.", {"required": ["text"], "Path": {"tuple": None}}),),
            mcp_servers={"own": McpServer(("run", "it"), {"KEY": "quince"})},
            cost_left=0.5,
        )
        plan = Plan((PlanItem("One", Progress.COMPLETED),))
        question = ModelQuestion("Which?", (Choice("This"),))
        for value in (settings, plan, question, TurnEnd(Outcome.FAILED), None):
            self.assertEqual(self.successResultOf(self.call(lambda each: each, value)), value)
        outcome = self.call(lambda: Outcome.FAILED)
        self.assertIs(self.successResultOf(outcome), Outcome.FAILED)

    def test_a_backend_error_keeps_its_words(self):
        def fail():
            raise BackendError("no login")

        self.assertEqual(str(self.failureResultOf(self.call(fail), BackendError).value), "no login")

    def test_a_cancellation_reaches_the_function(self):
        cancelled = []
        call = self.call(lambda: Deferred(cancelled.append))
        call.cancel()
        self.failureResultOf(call, CancelledError)
        self.assertEqual(len(cancelled), 1)
