"""Cancelling and steering."""

from culture.contracts.events import Decision, Outcome, Text, TurnEnd
from culture.testing.contract.case import RunnerCase
from culture.testing.model import Hang, ModelRequest, Reply, Say, Shell


class InterruptionContract(RunnerCase):
    # Whether `steer` must succeed while a command runs. It must always tell the truth.
    can_steer = False

    async def test_cancelling_and_steering(self) -> None:
        await self.start()
        await self.runner.cancel()
        self.assertFalse(await self.runner.steer("There is no turn."))
        await self.complete("The first word is damson.")
        await self.check_cancel_ends_a_wait_for_the_model()
        await self.check_cancel_ends_a_command()
        await self.check_cancel_withdraws_a_permission_request()
        await self.check_steering_during_a_command()
        await self.check_steering_during_the_last_answer()
        await self.check_cancel_drops_steering()

    async def check_cancel_ends_a_wait_for_the_model(self) -> None:
        hang = Hang()
        turn = self.begin("Think.", hang)
        await self.until(lambda: hang.reached, "the model to be asked")
        await self.cancel(turn)
        await self._check_ready_for_more()

    async def check_cancel_ends_a_command(self) -> None:
        turn = self.begin("Wait.", Shell("touch waiting && sleep 600"), Hang())
        await self.until(lambda: self.processes("sleep"), "the command to start")
        await self.cancel(turn)
        await self.until(lambda: not self.processes("sleep"), "the command to end", timeout=15)
        await self._check_ready_for_more()

    async def check_cancel_withdraws_a_permission_request(self) -> None:
        self.host.decision = None
        turn = self.begin("Ask first.", Shell("touch unasked"), Hang())
        await self.until(lambda: self.host.undecided, "a permission request")
        await self.cancel(turn)
        await self.until(lambda: not self.host.undecided, "its withdrawal", timeout=15)
        self.host.decision = Decision(allowed=True)
        await self._check_ready_for_more()
        self.assertFalse(self.exists("unasked"))

    async def check_steering_during_a_command(self) -> None:
        def script(request: ModelRequest) -> Reply:
            if "sloe" in request.text:
                return Say("Steered.")
            if request.results:
                return Say("Not steered.")
            return Shell("touch ready; while [ ! -e go ]; do sleep 0.1; done")

        self.play(script)
        turn = self.begin("Wait for the signal.")
        await self.until(lambda: self.exists("ready"), "the command to start")
        steering = self.runner.steer("The new word is sloe.")
        await self.pause(0.5)
        self.write("go")
        steered = await steering
        self.assertTrue(steered or not self.can_steer)
        expected = "Steered." if steered else "Not steered."
        self.assertEqual(await turn, TurnEnd(Outcome.COMPLETED, expected))
        await self._check_ready_for_more()

    async def check_steering_during_the_last_answer(self) -> None:
        hang = Hang()
        self.play(lambda request: Say("Steered.") if "mirabelle" in request.text else hang)
        turn = self.begin("Answer slowly.")
        await self.until(lambda: hang.reached, "the model to be asked")
        steering = self.runner.steer("The late word is mirabelle.")
        await self.pause(0.5)
        hang.release(Say("Not steered."))
        expected = "Steered." if await steering else "Not steered."
        self.assertEqual(await turn, TurnEnd(Outcome.COMPLETED, expected))
        await self._check_ready_for_more()

    async def check_cancel_drops_steering(self) -> None:
        hang = Hang()
        turn = self.begin("Think again.", hang)
        await self.until(lambda: hang.reached, "the model to be asked")
        steering = self.runner.steer("This comes too late.")
        await self.pause(0.5)
        await self.cancel(turn)
        await self.promptly(steering, "steer to answer")
        await self._check_ready_for_more()

    async def _check_ready_for_more(self) -> None:
        """No turn runs unasked, and the next one is in the same session."""
        self.host.forget()
        self.model.requests.clear()
        await self.pause(0.7)
        self.assertEqual((self.agent_requests(), self.host.reported(Text)), ([], []))
        request = await self.complete("Are you there?")
        self.assertIn("damson", request.text)
