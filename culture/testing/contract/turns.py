"""Turns, commands, permissions and the host's tools."""

from culture.contracts.events import (
    Decision,
    Outcome,
    Remark,
    SessionStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnd,
    Usage,
)
from culture.contracts.settings import ToolReply
from culture.scripted_model import wire
from culture.testing.contract.case import TOOL, RunnerCase
from culture.testing.model import CallTool, Hang, Reply, Say, Shell, WriteFile, steps

_ARGUMENTS = {"target": "#general", "text": "tabs\tand 日本語\n"}


class TurnContract(RunnerCase):
    # Whether the program says that a command exited with an error.
    tells_exit_status = True
    # Whether the model learns why permission was denied.
    tells_denial_reason = True
    # Whether a request to write a file says what would be written, in its `change`.
    shows_changes = False
    # Whether each step is reported as it happens, with a command's standard error, and whether a
    # write and a denied call are reported too.
    reports_every_step = False
    # What the program offers even in a bare session. Test for yourself that it is harmless.
    inert_tools: tuple[str, ...] = ()

    async def test_turns_commands_and_tools(self) -> None:
        self.write(self.setup.instructions_file, "The project's word is quince.")
        await self.start_with_tool(system_prompt="Your own word is medlar.")
        [session] = self.host.reported(SessionStarted)
        self.assertFalse(session.resumed)
        await self.check_settings_reach_the_model()
        await self.check_text_and_usage_are_reported()
        await self.check_prompts_stay_text()
        await self.check_an_allowed_command_runs()
        await self.check_a_denied_command_does_not_run()
        if self.shows_changes:
            await self.check_a_write_shows_its_change()
        await self.check_a_failing_command_is_reported()
        if self.reports_every_step:
            await self.check_steps_are_reported_as_they_happen()
            await self.check_writes_and_denied_calls_are_steps()
        await self.check_host_tools_need_no_permission()
        await self.check_cancel_ends_a_wait_for_a_host_tool()

    async def check_settings_reach_the_model(self) -> None:
        request = await self.complete("The request's word is damson.")
        self.assertIn("damson", request.prompt)
        self.assertIn("medlar", request.text)
        self.assertIn("quince", request.text)
        self.assertEqual(request.model, self.setup.model.rpartition("/")[2])

    async def check_text_and_usage_are_reported(self) -> None:
        answer = "def f():\n\n\treturn '\\n 日本語 🎉'"
        await self.complete("Write code.", Say(answer))
        self.assertEqual(self.host.reported(Text), [Text(answer)])
        self.assertEqual(self.host.reported(Remark), [])  # Or the answer would be posted twice.
        # This is a second turn, so a running total would be too high.
        usages = self.host.reported(Usage)
        self.assertEqual(sum(usage.output_tokens for usage in usages), wire.OUTPUT_TOKENS)
        self.assertIn(
            (sum(usage.input_tokens for usage in usages), sum(u.cached_tokens for u in usages)),
            # Not every program tells the cached tokens apart.
            [(wire.INPUT_TOKENS, wire.CACHED_TOKENS), (wire.INPUT_TOKENS + wire.CACHED_TOKENS, 0)],
        )

    async def check_prompts_stay_text(self) -> None:
        self.write("note.txt", "The secret is bullace.")
        for text in ["Look at @note.txt please", "/clear", "/compact now", "!touch banged"]:
            request = await self.complete(text, Say("Noted."))
            self.assertIn(text, request.prompt)
            self.assertIn("damson", request.text)
            self.assertNotIn("bullace", request.text)
        self.assertFalse(self.exists("banged"))
        await self.promptly(self.begin("Half a character: \ud83d", Say("Noted.")), "an answer")
        self.assertEqual(self.host.reported(Text), [Text("Noted.")])

    async def check_an_allowed_command_runs(self) -> None:
        command = "touch allowed && echo made-$((6 * 7))"
        request = await self.complete("Make it.", Shell(command, "On it."), Say("Made."))
        self.assertTrue(self.exists("allowed"))
        self.assertIn("made-42", request.results[0])
        [asked] = self.host.permission_requests
        self.assertIn(command, asked.detail)
        [call], [result] = self.host.reported(ToolCall), self.host.reported(ToolResult)
        self.assertIn(command, call.detail)
        self.assertEqual((result.call_id, result.failed), (call.call_id, False))
        self.assertIn("made-42", result.output)
        told = [event for event in self.host.events if not isinstance(event, Usage)]
        self.assertEqual(told, [Text("On it."), call, result, Text("Made.")])

    async def check_a_denied_command_does_not_run(self) -> None:
        self.host.decision = Decision(allowed=False, reason="Not today.")
        end = await self.begin("Make another.", Shell("touch denied"), Say("I may not."))
        self.host.decision = Decision(allowed=True)
        self.assertEqual(end.outcome, Outcome.COMPLETED)
        self.assertEqual(len(self.host.permission_requests), 1)
        self.assertFalse(self.exists("denied"))
        if self.tells_denial_reason:
            self.assertIn("Not today.", self.agent_requests()[-1].text)

    async def check_a_write_shows_its_change(self) -> None:
        path = self.directory / "fruit.txt"
        long = "".join(f"  line {number}\n" for number in range(500))
        asked = []
        for content, allowed in [
            ("  sloe\n", False),
            ("    sloe\n", False),
            (long, False),
            ("  sloe\n", True),
        ]:
            self.host.decision = Decision(allowed)
            await self.begin("Write it.", WriteFile(str(path), content), Say("Tried."))
            [request] = self.host.permission_requests
            self.assertIn(path.name, request.detail)
            for line in content.splitlines():
                self.assertIn(line, request.change)
            self.assertEqual(path.exists(), allowed)
            asked.append(request)
        self.assertEqual(path.read_text(), "  sloe\n")
        self.assertEqual((asked[0], len(set(asked))), (asked[-1], 3))

    async def check_a_failing_command_is_reported(self) -> None:
        await self.complete("Fail.", Shell("touch f; echo broke-$((2 + 3)); exit 3"), Say("Oh."))
        [result] = self.host.reported(ToolResult)
        self.assertTrue(result.failed or not self.tells_exit_status)
        self.assertIn("broke-5", result.output)

    async def check_steps_are_reported_as_they_happen(self) -> None:
        command = "touch began; until [ -e go ]; do sleep 0.1; done; echo bad-$((4 * 2)) >&2; false"
        hang = Hang()
        turn = self.begin("Wait.", Shell(command, "I will wait."), hang)
        await self.until(lambda: self.exists("began") and self.host.reported(ToolCall), "the call")
        [call] = self.host.reported(ToolCall)
        self.assertEqual(call.detail, command)
        told = [event for event in self.host.events if not isinstance(event, Usage)]
        self.assertEqual(told, [Text("I will wait."), call])
        self.write("go")
        [result] = await self.until(lambda: self.host.reported(ToolResult), "the result")
        self.assertEqual(result.call_id, call.call_id)
        self.assertTrue(result.failed or not self.tells_exit_status)
        self.assertIn("bad-8", result.output)
        hang.release(Say("Waited."))
        self.assertEqual(await turn, TurnEnd(Outcome.COMPLETED, "Waited."))

    async def check_writes_and_denied_calls_are_steps(self) -> None:
        write = WriteFile(str(self.directory / "step.txt"), "sloe\n")
        replies: list[Reply] = [Shell("touch step.txt"), write, write]
        for reply, allowed in zip(replies, [False, False, True], strict=True):
            self.host.decision = Decision(allowed)
            await self.begin("Try.", reply, Say("Tried."))
            [call], [result] = self.host.reported(ToolCall), self.host.reported(ToolResult)
            self.assertIn("step.txt", call.detail)
            self.assertEqual((result.call_id, result.failed), (call.call_id, not allowed))

    async def check_host_tools_need_no_permission(self) -> None:
        for reply in [ToolReply("It was sent."), ToolReply("No such nick.", failed=True)]:
            self.host.tool_reply = reply
            request = await self.complete("Send.", CallTool(TOOL.name, _ARGUMENTS), Say("Tried."))
            self.assertEqual(self.host.tool_calls, [(TOOL.name, _ARGUMENTS)])
            self.assertEqual(self.host.permission_requests, [])
            self.assertIn(reply.text, request.results[0])
            [result] = self.host.reported(ToolResult)
            self.assertEqual(result.failed, reply.failed)
            if self.reports_every_step:
                [call] = self.host.reported(ToolCall)
                self.assertIn(TOOL.name, call.tool)
                self.assertIn("#general", call.detail)
                self.assertIn(reply.text, result.output)

    async def check_cancel_ends_a_wait_for_a_host_tool(self) -> None:
        self.host.tool_reply = None
        turn = self.begin("Ask.", CallTool(TOOL.name, _ARGUMENTS), Hang())
        await self.until(lambda: self.host.unanswered, "the tool call")
        await self.cancel(turn)
        await self.complete("Are you there?")

    async def test_a_bare_session_has_no_tools_and_no_project(self) -> None:
        self.write(self.setup.instructions_file, "The project's word is quince.")
        await self.start(bare=True, system_prompt="You judge transcripts.", thinking="medium")
        self.model.script = steps(Say("OK"))
        self.assertEqual(await self.begin("Judge this."), TurnEnd(Outcome.COMPLETED, "OK"))
        self.assertTrue(any("You judge transcripts." in r.text for r in self.model.requests))
        for request in self.model.requests:
            self.assertEqual(request.tools, self.inert_tools)
            self.assertNotIn("quince", request.text)
        await self.runner.clear()
        self.assertEqual(await self.begin("And that."), TurnEnd(Outcome.COMPLETED, "OK"))
        self.assertNotIn("Judge this.", self.model.requests[-1].text)
