"""The ACP runner, on an agent that can misbehave in ways that the real ones rarely do."""

import json
import sys
from pathlib import Path

from twisted.trial.unittest import TestCase

from culture.backends.acp import runner as acp_runner
from culture.backends.acp.dialect import Dialect
from culture.backends.acp.preamble import SUMMARISE
from culture.backends.common import jsonrpc, program, runner
from culture.contracts.events import (
    Decision,
    Exited,
    LateText,
    Outcome,
    PermissionRequest,
    Plan,
    PlanItem,
    Progress,
    SessionStarted,
    Text,
    ToolCall,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import McpServer
from culture.testing.contract.case import TOOL, RunnerCase
from culture.testing.programs import ProgramSetup, scrubbed_environment

AGENT = Path(__file__).resolve().parent.parent / "fake_acp_agent.py"
REMOVAL = {"toolCallId": "1", "kind": "execute", "title": "Tidy", "rawInput": {"command": "rm x"}}
END = {"end": "end_turn"}
WHO = [{"error": {"code": -32000, "message": "Who?"}}]


def hello(methods=(), **abilities):
    abilities = {"loadSession": True, **abilities}
    result = {"protocolVersion": 1, "agentCapabilities": abilities, "authMethods": methods}
    return {"initialize": [{"result": result}]}


def fake(url, home):
    files = {"FAKE_ACP_LOG": str(home / "log"), "FAKE_ACP_SCRIPT": str(home / "script")}
    files["FAKE_ACP_CALLS"] = str(home / "calls")
    options = {"acp_command": [sys.executable, "-S", str(AGENT)]}
    return ProgramSetup("acp", "any", {**scrubbed_environment(home), **files}, options)


class OnFakeAgent(RunnerCase):
    program = staticmethod(fake)
    timeout = 60

    async def start(self, script=(), **changes):
        self.write_users("script", json.dumps(dict(script)))
        self.write_users("calls", "")
        self.host.forget()
        await super().start(**changes)

    def calls(self, method):
        calls = map(json.loads, (self.root / "home/calls").read_text().splitlines())
        return [params for name, params in calls if name == method]

    async def turn(self, *steps):
        await self.start({"Go.": steps})
        return await self.begin("Go.")

    def prompts(self):
        return [json.loads(line) for line in (self.root / "home/log").read_text().splitlines()]


class TurnTests(OnFakeAgent, TestCase):
    async def test_chunks_make_one_message_even_amid_noise_and_across_a_character(self):
        end = await self.turn({"say": "a\ud83c"}, {"raw": "Update now!\n"}, {"say": "\udf89\ud83c"})
        self.assertEqual(end, TurnEnd(Outcome.COMPLETED, "a🎉\ufffd"))
        self.assertEqual(self.host.events, [Text(end.text)])

    async def test_an_answer_past_the_limit_keeps_its_start_and_is_marked(self):
        chunks = [f"{number:04}".ljust(1024, "x") for number in range(4100)]
        end = await self.turn(*({"say": chunk} for chunk in chunks))
        kept, _, mark = end.text.partition("\n")
        self.assertTrue(kept == "".join(chunks[:4096]), kept[:20])
        self.assertEqual(mark, "[Cut here, at 4,194,304 characters.]")
        self.assertEqual(len(self.host.events), 1)

    async def test_a_plan_is_reported_and_does_not_split_the_answer(self):
        entries = [{"content": "Read", "status": "completed"}, {"content": "Write"}, {}, None]
        plan = {"update": {"sessionUpdate": "plan", "entries": entries}}
        await self.turn({"say": "One "}, plan, {"say": "answer."})
        items = PlanItem("Read", Progress.COMPLETED), PlanItem("Write")
        self.assertEqual(self.host.events, [Plan(items), Text("One answer.")])

    async def test_arguments_that_follow_a_request_for_permission_are_in_it_and_in_the_call(self):
        self.patch(Dialect, "asks_early", True)
        call = {"toolCallId": "1", "kind": "fetch", "title": "Get", "rawInput": {}}
        params = {"toolCall": call, "options": []}
        request = {"id": 1, "method": "session/request_permission", "params": params}
        told = {"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "in_progress"}
        told |= {"kind": "fetch", "rawInput": {"page": 7}}
        await self.turn({"raw": json.dumps(request) + "\n"}, {"ignore": 0.1}, {"update": told})
        self.assertEqual(self.host.permission_requests, [PermissionRequest("fetch", '{"page": 7}')])
        self.assertEqual(self.host.events, [ToolCall("1", "fetch", '{"page": 7}')])

    async def test_a_turn_with_no_text_does_not_repeat_the_last_answer(self):
        await self.start({"Hush.": []})
        await self.begin("Speak.")
        self.assertEqual(await self.begin("Hush."), TurnEnd(Outcome.COMPLETED))

    async def test_a_prompt_cannot_be_taken_for_a_command(self):
        await self.start()
        for text in ["/clear", " !rm x", "$skill"]:
            await self.begin(text)
            self.assertEqual(self.prompts()[-1]["prompt"], f"Message:\n{text}")

    async def test_permission_is_chosen_by_kind_and_asked_about_the_exact_command(self):
        end = await self.turn({"permission": REMOVAL}, {"say": "Removed."})
        self.assertEqual(end.text, "Removed.")
        self.assertEqual(self.host.permission_requests, [PermissionRequest("execute", "rm x")])

    async def test_a_turn_that_a_denial_ends_goes_on_with_the_reason(self):
        self.host.decision = Decision(False, "Not today.")
        end = await self.turn({"permission": REMOVAL}, {"say": "Removed."})
        self.assertEqual(end.outcome, Outcome.COMPLETED)
        self.assertIn("denied for execute: rm x (Not today.)", end.text)

    async def test_a_title_does_not_make_a_tool_one_of_ours(self):
        call = {"toolCallId": "1", "title": "culture_irc_send"}
        await self.start({"Go.": [{"permission": call}]}, tools=(TOOL,))
        await self.begin("Go.")
        self.assertEqual(len(self.host.permission_requests), 1)

    async def test_a_title_is_never_the_name_of_a_tool(self):
        call = {"toolCallId": "1", "kind": "other", "title": "read", "rawInput": {"a": 1}}
        await self.turn({"permission": call})
        [request] = self.host.permission_requests
        self.assertEqual((request.tool, request.detail.replace(" ", "")), ("other", 'read{"a":1}'))

    async def test_a_bare_session_is_denied_without_asking(self):
        await self.start({"Go.": [{"permission": REMOVAL}, {"say": "Removed."}]}, bare=True)
        self.assertIn("this session has no tools", (await self.begin("Go.")).text)
        self.assertEqual(self.host.permission_requests, [])

    async def test_cached_tokens_are_counted_once_however_the_program_counts(self):
        def ending(fresh):
            usage = {"inputTokens": fresh, "cachedReadTokens": 40, "outputTokens": 10}
            return [{"result": {"stopReason": "end_turn", "usage": {**usage, "totalTokens": 150}}}]

        await self.start({"Apart.": ending(100), "Among.": ending(140)})
        for text in ["Apart.", "Among."]:
            await self.begin(text)
            self.assertEqual(self.host.events, [Usage(100, 10, 40)])

    async def test_each_way_of_failing_has_its_outcome_and_leaves_the_session_usable(self):
        endings = [
            ({"error": {"code": 429, "message": "Slow down."}}, Outcome.USAGE_LIMIT, "Slow down."),
            ({"error": {"message": "Internal", "data": "bad key"}}, Outcome.FAILED, "bad key"),
            ({"error": {"code": 503, "message": "Later."}}, Outcome.UNAVAILABLE, "Later."),
            (WHO[0], Outcome.NEEDS_PERSON, "Who?"),
            ({"result": {"stopReason": "max_tokens"}}, Outcome.CONTEXT_FULL, "full"),
            ({"result": {"stopReason": "refusal"}}, Outcome.FAILED, "refused"),
            ({"result": {}}, Outcome.FAILED, "not understood"),
        ]
        await self.start({words: [step] for step, _, words in endings})
        for _, outcome, words in endings:
            end = await self.begin(words)
            self.assertEqual(end.outcome, outcome)
            self.assertIn(words, end.error)
        self.assertEqual(len(self.flushLoggedErrors(KeyError)), 1)
        self.assertEqual((await self.begin("Hi.")).text, "echo: Hi.")


class LateTextTests(OnFakeAgent, TestCase):
    LATE = [{"say": "The word"}, END, {"ignore": 0.2}, {"say": " is"}, {"say": " rowan."}]

    async def test_the_end_of_an_answer_is_reported_whole_and_before_the_next_prompt(self):
        self.assertEqual((await self.turn(*self.LATE)).text, "The word")
        self.assertEqual(self.host.events, [Text("The word")])
        self.assertEqual((await self.begin("Hi.")).text, "echo: Hi.")
        self.assertEqual(self.host.events, [LateText(" is rowan."), Text("echo: Hi.")])

    async def test_it_is_reported_with_no_next_prompt_however_late(self):
        await self.turn({"say": "The word"}, END, {"ignore": 1}, {"say": " is rowan."})
        late = await self.until(lambda: self.host.reported(LateText), "the rest")
        self.assertEqual(late, [LateText(" is rowan.")])

    async def test_neither_a_clear_nor_a_stop_loses_it(self):
        await self.start({"Go.": self.LATE})
        for action in [self.runner.clear, self.runner.stop]:
            await self.begin("Go.")
            await action()
            self.assertEqual(self.host.reported(LateText), [LateText(" is rowan.")])

    async def test_an_answer_that_is_late_altogether_is_waited_for(self):
        end = await self.turn(END, {"ignore": 0.2}, {"say": "Rowan."})
        self.assertEqual(end, TurnEnd(Outcome.COMPLETED, "Rowan."))
        self.assertEqual(self.host.events, [Text("Rowan.")])

    async def test_the_end_of_a_summary_joins_the_summary_and_is_not_reported(self):
        await self.start({SUMMARISE: self.LATE})
        await self.runner.compact()
        self.assertEqual(self.host.reported(LateText), [])
        await self.begin("Hi.")
        self.assertIn("The word is rowan.", self.prompts()[-1]["before"][0])

    async def test_a_prompt_that_is_cancelled_while_it_is_held_is_never_sent(self):
        await self.turn(*self.LATE)
        await self.cancel(self.begin("Hi."))
        self.assertEqual([each["prompt"] for each in self.prompts()], ["Go."])

    async def test_a_program_that_never_falls_quiet_is_ended(self):
        self.patch(acp_runner, "LATE_TEXT_SECONDS", 0.3)
        await self.turn({"say": "On"}, END, *[{"ignore": 0.1}, {"say": " and on"}] * 100)
        end = await self.begin("Hi.")
        self.assertEqual((end.outcome, end.text), (Outcome.CRASHED, ""))
        self.assertIn("went on talking", end.error)


class SessionTests(OnFakeAgent, TestCase):
    async def test_a_loaded_sessions_replay_is_not_reported(self):
        await self.start(resume="fake-1")
        self.assertEqual(self.host.events, [SessionStarted("fake-1", resumed=True)])
        self.assertEqual((await self.begin("Hi.")).text, "echo: Hi.")

    async def test_the_role_goes_with_the_first_prompt_of_each_session(self):
        await self.start(system_prompt="You prune.")
        await self.begin("One.")
        await self.begin("Two.")
        await self.runner.clear()
        await self.begin("Three.")
        told = ["You prune." in "".join(prompt["before"]) for prompt in self.prompts()]
        self.assertEqual(told, [True, False, True])

    async def test_the_summary_that_stands_in_for_compaction_outlives_a_restart(self):
        await self.start()
        await self.runner.compact()
        first, second = self.host.events
        self.assertNotEqual(first, second)
        await self.runner.stop()
        await self.start(resume=second.session_id)
        await self.begin("One.")
        await self.begin("Two.")
        told = ["echo: Summarise" in "".join(prompt["before"]) for prompt in self.prompts()]
        self.assertEqual(told, [False, True, False])

    async def test_a_program_that_dies_as_its_start_ends_has_not_started(self):
        async def outlast_the_program(*_):
            await self.until(lambda: self.runner._ended, "the program to end")

        self.patch(Dialect, "tokens", outlast_the_program)
        answer = json.dumps({"id": 3, "result": {}})
        with self.assertRaisesRegex(BackendError, "status 5"):
            await self.start({"session/set_model": [{"raw": f"{answer}\n"}, {"exit": 5}]})

    async def test_a_failed_start_says_why_and_leaves_nothing(self):
        for method, steps, words in [
            (
                "initialize",
                [{"stderr": "\x1b[31mno disk\x1b[0m"}, {"exit": 7}],
                "status 7: no disk",
            ),
            ("initialize", [{"result": {"protocolVersion": 9}}], "ACP version 9"),
            ("session/new", [{"error": {"code": -32000, "message": "Who?"}}], "log in"),
            ("session/set_model", [{"error": {"message": "No."}}], "model any cannot be used"),
        ]:
            with self.assertRaises(BackendError) as caught:
                await self.start({method: steps})
            self.assertIn(words, str(caught.exception))
            self.assertEqual((self.processes(), self.host.events), ([], []))


class ResumeTests(OnFakeAgent, TestCase):
    BROKEN = {"session/load": [{"error": {"code": -32603, "message": "The disk is full."}}]}
    LISTS = {**BROKEN, **hello(sessionCapabilities={"list": {}})}

    def page(self, session_id, cursor=None):
        return [{"result": {"sessions": [{"sessionId": session_id}], "nextCursor": cursor}}]

    async def test_a_session_is_replaced_if_the_program_says_that_it_has_none(self):
        for script in [
            {"session/load": [{"error": {"code": -32002, "message": "No."}}]},
            {"session/load": [{"error": {"message": "Oh", "data": "Session fake-1 not found"}}]},
            {**self.LISTS, "session/list": self.page("fake-2")},
            hello(loadSession=False),
        ]:
            await self.start(script, resume="fake-1")
            [session] = self.host.events
            self.assertFalse(session.resumed)
            self.assertNotEqual(session.session_id, "fake-1")

    async def test_any_other_failure_to_resume_fails_the_start(self):
        first = {"session/list 1": self.page("fake-2", "more")}
        for script in [
            self.BROKEN,
            self.LISTS,
            {**self.LISTS, **first, "session/list": self.page("fake-1")},
            {**self.LISTS, "session/list": self.page("fake-2", "endless")},
            {"session/load": [{"error": {"message": "Session failed: the disk was not found"}}]},
        ]:
            with self.assertRaisesRegex(BackendError, "could not be resumed.*disk"):
                await self.start(script, resume="fake-1")
            self.assertEqual((self.calls("session/new"), self.host.events), ([], []))


class AuthenticationTests(OnFakeAgent, TestCase):
    BROWSER = {"id": "browser"}
    ONCE = {"session/new 1": WHO, "session/load 1": WHO, "authenticate": [{"result": {}}]}

    async def test_a_method_that_needs_nobody_is_tried_when_the_program_asks(self):
        environment = {**self.settings.environment, "OUR_KEY": "secret"}
        by_variable = {"id": "key", "type": "env_var", "vars": [{"name": "OUR_KEY"}]}
        for methods, resume in [
            ([self.BROWSER, {"id": "other-key"}, {"id": "our-key"}], None),
            ([self.BROWSER, by_variable], "fake-1"),
            ([self.BROWSER, {"id": "cached_token"}], None),
            ([{"id": "login", "type": "terminal"}, {"id": "only"}], None),
        ]:
            script = {**hello(methods), **self.ONCE}
            await self.start(script, environment=environment, resume=resume)
            self.assertEqual(self.calls("authenticate"), [{"methodId": methods[-1]["id"]}])
            [session] = self.host.events
            self.assertEqual(session.credential, methods[-1]["id"])
            self.assertEqual(session.resumed, bool(resume))

    async def test_it_is_tried_once_and_one_of_several_is_never_guessed(self):
        for methods, tries in [([self.BROWSER], 1), ([self.BROWSER, {"id": "other"}], 0)]:
            with self.assertRaisesRegex(BackendError, "not logged in: Who"):
                await self.start({**hello(methods), **self.ONCE, "session/new": WHO})
            self.assertEqual(len(self.calls("authenticate")), tries)


class ModelTests(OnFakeAgent, TestCase):
    CHOICES = [{"group": "g", "options": [{"value": "small"}, {"value": "large"}]}]
    OPTION = {"id": "m", "category": "model", "currentValue": "small", "options": CHOICES}
    REFUSES = {
        "session/new": [{"result": {"sessionId": "fake-1", "configOptions": [OPTION]}}],
        "session/set_config_option": [{"error": {"code": -32602, "message": "No."}}],
    }

    async def test_a_refused_model_fails_with_those_on_offer_unless_nobody_chose_it(self):
        with self.assertRaisesRegex(BackendError, "model any cannot.*on offer: small, large"):
            await self.start(self.REFUSES)
        await self.start(self.REFUSES, model_is_default=True)
        expected = SessionStarted("fake-1", False, "small", ("small", "large"))
        self.assertEqual(self.host.events, [expected])

    async def test_an_unlisted_model_is_tried_and_its_refusal_lists_the_others(self):
        models = {"currentModelId": "small", "availableModels": [{"modelId": "small"}]}
        script = {
            "session/load": [{"result": {"models": models}}],
            "session/set_model": [{"result": {}}],
            "Go.": [{"error": {"code": 404, "message": "No."}}],
        }
        await self.start(script, resume="fake-1")
        self.assertEqual(self.host.events, [SessionStarted("fake-1", True, "any", ("small",))])
        end = await self.begin("Go.")
        self.assertEqual(end.error, "the model any cannot be used: No. (on offer: small)")


class McpServerTests(OnFakeAgent, TestCase):
    WEB = {"web": McpServer(url="http://127.0.0.1/mcp", headers={"A": "b"})}

    async def test_servers_are_passed_on_but_not_to_a_bare_session(self):
        servers = {"own": McpServer((sys.executable, "-V"), {"C": "d"}), **self.WEB}
        script = hello(mcpCapabilities={"http": True})
        await self.start(script, mcp_servers=servers, resume="fake-1")
        own, web = self.calls("session/load")[0]["mcpServers"]
        variables = [{"name": "C", "value": "d"}]
        self.assertEqual(
            own, {"name": "own", "command": sys.executable, "args": ["-V"], "env": variables}
        )
        self.assertEqual((web["type"], web["headers"]), ("http", [{"name": "A", "value": "b"}]))
        await self.start(script, mcp_servers=servers, bare=True)
        self.assertEqual(self.calls("session/new")[0]["mcpServers"], [])

    async def test_a_server_that_cannot_work_is_named(self):
        with self.assertRaisesRegex(BackendError, "by url; give web a command"):
            await self.start(mcp_servers=self.WEB)
        with self.assertRaisesRegex(BackendError, "MCP server own, was not found"):
            await self.start(mcp_servers={"own": McpServer(("no-such-program",))})


class TerminalTests(OnFakeAgent, TestCase):
    def test_an_unknown_program_cannot_be_attached_to(self):
        with self.assertRaisesRegex(BackendError, "only OpenCode and Gemini"):
            self.backend.terminal_command(self.settings)


class BreakdownTests(OnFakeAgent, TestCase):
    def assertCrashed(self, end, words):
        self.assertEqual(end.outcome, Outcome.CRASHED)
        self.assertIn(words, end.error)
        self.assertEqual(self.host.reported(Exited), [Exited(end.error)])
        self.assertEqual(self.processes(), [])

    async def test_an_exit_with_status_zero_is_still_a_crash(self):
        self.assertCrashed(await self.turn({"exit": 0}), "exited with status 0")

    async def test_a_program_that_closes_its_output_is_ended(self):
        self.patch(program, "LINGER_SECONDS", 0.05)
        self.assertCrashed(await self.turn({"close": 1}, {"ignore": 600}), "closed its output")

    async def test_a_program_that_sends_an_endless_line_is_ended(self):
        self.patch(jsonrpc, "MAX_FRAME_BYTES", 1000)
        end = await self.turn({"raw": "x" * 2000}, {"ignore": 600})
        self.assertCrashed(end, "sent a message of over")

    async def test_a_program_that_ignores_a_cancel_is_ended(self):
        self.patch(runner, "CANCEL_SECONDS", 0.1)
        await self.start({"Go.": [{"ignore": 600}]})
        turn = self.begin("Go.")
        await self.runner.cancel()
        self.assertEqual((await turn).outcome, Outcome.CANCELLED)
        [exited] = self.host.reported(Exited)
        self.assertIn("did not end its turn", exited.reason)
        self.assertEqual(self.processes(), [])
