"""Resuming, compacting, clearing and stopping."""

from contextlib import suppress
from uuid import uuid4

import psutil

from culture.contracts.events import Exited, Outcome, SessionStarted, Text, ToolCall, Usage
from culture.contracts.interfaces import BackendError
from culture.scripted_model import wire
from culture.testing.contract.case import TOOL, RunnerCase
from culture.testing.model import CallTool, Hang, Say, Shell, steps


class SessionContract(RunnerCase):
    # If not, `compact` must fail and say so.
    can_compact = True
    # Whether CULTURE_SESSION reaches the model's commands and the tool server.
    passes_session_token = False

    async def test_resuming_compacting_and_clearing(self) -> None:
        await self.start_with_tool(
            system_prompt="Your own word is medlar.", environment=self._with_token("first")
        )
        [session] = self.host.reported(SessionStarted)
        await self.complete("The first word is damson.", Shell("touch first"), Say("Kept."))
        session_id = (self.host.reported(SessionStarted) or [session])[-1].session_id
        await self.runner.stop()
        await self.check_resume(session_id)
        if self.passes_session_token:
            await self.check_the_new_token_reaches_commands_and_the_tool_server()
        await self.check_compact()
        await self.check_clear(session_id)

    async def check_resume(self, session_id: str) -> None:
        self.host.forget()
        await self.start_with_tool(
            resume=session_id,
            system_prompt="Your own word is now loquat.",
            environment=self._with_token("second"),
        )
        await self.pause(0.5)
        [session] = self.host.reported(SessionStarted)
        self.assertEqual(self.host.events, [session])
        self.assertEqual((session.session_id, session.resumed), (session_id, True))
        request = await self.complete("What was it?", Say("A fruit."))
        self.assertIn("damson", request.text)
        self.assertIn("loquat", request.text)
        self.assertEqual(request.model, self.setup.model.rpartition("/")[2])
        self.assertEqual(self.host.reported(Text), [Text("A fruit.")])
        self.assertEqual(self.host.reported(ToolCall), [])
        spent = sum(usage.output_tokens for usage in self.host.reported(Usage))
        self.assertEqual(spent, wire.OUTPUT_TOKENS)
        await self._check_the_tool_works()

    def _with_token(self, token: str) -> dict[str, str]:
        return {**self.settings.environment, "CULTURE_SESSION": token}

    async def check_the_new_token_reaches_commands_and_the_tool_server(self) -> None:
        request = await self.complete("Show.", Shell('echo "[$CULTURE_SESSION]"'), Say("Shown."))
        self.assertIn("[second]", request.results[0])
        for process in self.processes():
            with suppress(psutil.Error):
                if process.cmdline()[-2:] == ["culture", "mcp"]:
                    self.assertEqual(process.environ().get("CULTURE_SESSION"), "second")

    async def check_compact(self) -> None:
        self.host.forget()
        self.model.script = steps(Say("In short, the talk was of plums."))
        if not self.can_compact:
            await self.assertFailure(self.runner.compact(), BackendError)
            return
        await self.runner.compact()
        self.assertEqual(self.host.reported(Text), [])
        request = await self.complete("And now?")
        self.assertIn("the talk was of plums", request.text)
        self.assertIn("loquat", request.text)

    async def check_clear(self, old_id: str) -> None:
        self.host.forget()
        await self.runner.clear()
        self.assertEqual(self.host.reported(Text), [])
        session = self.host.reported(SessionStarted)[-1]
        self.assertNotEqual(session.session_id, old_id)
        request = await self.complete("Who am I?")
        self.assertNotIn("damson", request.text)
        self.assertNotIn("plums", request.text)
        self.assertIn("loquat", request.text)
        await self._check_the_tool_works()

    async def _check_the_tool_works(self) -> None:
        arguments = {"target": "#general", "text": "hello"}
        await self.complete("Send it.", CallTool(TOOL.name, arguments), Say("Sent."))
        self.assertEqual(self.host.tool_calls, [(TOOL.name, arguments)])

    async def test_a_refused_resume_starts_afresh_and_stop_leaves_nothing(self) -> None:
        unknown = str(uuid4())
        await self.start(resume=unknown)
        [session] = self.host.reported(SessionStarted)
        self.assertFalse(session.resumed)
        self.assertNotEqual(session.session_id, unknown)

        command = "touch waiting; (nohup sleep 600 >/dev/null 2>&1 &); sleep 600"
        turn = self.begin("Wait.", Shell(command), Hang())
        await self.until(lambda: len(self.processes("sleep")) == 2, "the commands to start")
        await self.promptly(self.runner.stop(), "stop to finish")
        self.assertEqual(self.processes(), [])
        end = await self.promptly(turn, "the turn to end")
        self.assertEqual(end.outcome, Outcome.CANCELLED)
        await self.runner.stop()
        self.assertEqual(self.host.reported(Exited), [])

    async def test_stop_during_start_leaves_nothing(self) -> None:
        runner = self.create()
        starting = runner.start().addErrback(lambda failure: failure.trap(BackendError))
        await self.until(lambda: self.processes() or starting.called, "the program to be spawned")
        await self.promptly(runner.stop(), "stop to finish")
        await self.promptly(starting, "start to give up")
        await self.pause(0.5)
        self.assertEqual(self.processes(), [])
        self.assertEqual(self.host.reported(Exited), [])
