"""The provider's errors, a killed program and a missing one."""

import contextlib
from collections.abc import Mapping

import psutil

from culture.contracts.events import Exited, Outcome, Text, TurnEnd
from culture.contracts.interfaces import BackendError
from culture.testing.contract.case import RunnerCase
from culture.testing.model import Fail, Hang, Overflow, Reply, UsageLimit, steps


class FailureContract(RunnerCase):
    # Options that name a program which does not exist, with "no-such-program" in its name.
    missing_program: Mapping[str, object]
    # Whether the program passes on the time at which a usage limit ends.
    tells_reset_time = True
    # Whether an overload, a refused key and an empty account each end in their own `Outcome`.
    classifies_errors = False

    async def test_errors_then_a_killed_program(self) -> None:
        await self.start()
        await self.complete("Hello.")
        await self.check_an_error_keeps_its_words()
        if self.classifies_errors:
            await self.check_an_empty_account_needs_a_person()
            await self.check_an_overload_is_left_to_the_host()
        await self.check_a_usage_limit_is_not_retried_for_long()
        await self.check_a_full_context_is_recognised()
        await self.check_a_killed_program_is_noticed()

    async def check_an_error_keeps_its_words(self) -> None:
        end = await self._fail(Fail(400, "The provider dislikes 400 rhubarb."))
        self.assertEqual(end.outcome, Outcome.FAILED, end)
        self.assertIn("rhubarb", end.error)
        end = await self._fail(Fail(401, "The provider dislikes 401 rhubarb."))
        self.assertIn("401", end.error)
        if self.classifies_errors:
            self._check_a_person_is_called(end)
        else:
            self.assertIn(end.outcome, [Outcome.FAILED, Outcome.NEEDS_PERSON])
        await self.complete("Try again.")

    async def check_an_empty_account_needs_a_person(self) -> None:
        self._check_a_person_is_called(
            await self._fail(Fail(400, "Your credit balance is too low."))
        )

    def _check_a_person_is_called(self, end: TurnEnd) -> None:
        self.assertEqual(end.outcome, Outcome.NEEDS_PERSON, end)
        self.assertNotEqual(end.cure, "")

    async def check_an_overload_is_left_to_the_host(self) -> None:
        end = await self._fail(Fail(529, "Overloaded"))
        self.assertEqual(end.outcome, Outcome.UNAVAILABLE, end)

    async def check_a_usage_limit_is_not_retried_for_long(self) -> None:
        end = await self._fail(UsageLimit(seconds=3600))
        self.assertEqual(end.outcome, Outcome.USAGE_LIMIT, end)
        if self.tells_reset_time or end.retry_at is not None:
            self.assertApproximates(end.retry_at, self.reactor.seconds() + 3600, 180)
        await self.complete("Try once more.")

    async def check_a_full_context_is_recognised(self) -> None:
        end = await self._fail(Overflow())
        self.assertEqual(end.outcome, Outcome.CONTEXT_FULL, end)
        await self.runner.clear()
        await self.complete("Start over.")

    async def _fail(self, reply: Reply) -> TurnEnd:
        self.model.script = steps(reply)
        end = await self.promptly(self.begin("Try this."), f"a turn to end on {reply}", timeout=60)
        self.assertEqual((end.text, self.host.reported(Text)), ("", []))
        self.assertNotEqual(end.error, "")
        return end

    async def check_a_killed_program_is_noticed(self) -> None:
        hang = Hang()
        turn = self.begin("Think.", hang)
        await self.until(lambda: hang.reached, "the model to be asked")
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        end = await self.promptly(turn, "the turn to end")
        self.assertEqual(end.outcome, Outcome.CRASHED)
        [exited] = self.host.reported(Exited)
        self.assertNotEqual(exited.reason, "")
        end = await self.promptly(self.runner.prompt("Anyone?"), "a dead runner to answer")
        self.assertEqual(end.outcome, Outcome.CRASHED)

    async def test_a_missing_program_is_named(self) -> None:
        options = {**self.setup.options, **self.missing_program}
        readiness = self.backend.check(self.settings.environment, options)
        self.assertFalse(readiness.installed)
        self.assertNotEqual(readiness.cure, "")
        with self.assertRaises(BackendError) as caught:
            await self.start(options=options)
        self.assertIn("no-such-program", str(caught.exception))

    def test_check_finds_the_program_without_calling_the_model(self) -> None:
        readiness = self.backend.check(self.settings.environment, self.setup.options)
        self.assertTrue(readiness.installed, readiness)
        self.assertIsNot(readiness.logged_in, False, readiness)
        self.assertEqual(list(self.model.requests), [])
