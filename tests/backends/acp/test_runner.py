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
    SessionStarted,
    Text,
    TurnEnd,
    Usage,
)
from culture.contracts.interfaces import BackendError
from culture.testing.contract.case import TOOL, RunnerCase
from culture.testing.programs import ProgramSetup, scrubbed_environment

AGENT = Path(__file__).resolve().parent.parent / "fake_acp_agent.py"
REMOVAL = {"toolCallId": "1", "kind": "execute", "title": "Tidy", "rawInput": {"command": "rm x"}}
END = {"end": "end_turn"}


def fake(url, home):
    files = {"FAKE_ACP_LOG": str(home / "log"), "FAKE_ACP_SCRIPT": str(home / "script")}
    options = {"acp_command": [sys.executable, "-S", str(AGENT)]}
    return ProgramSetup("acp", "any", {**scrubbed_environment(home), **files}, options)


class OnFakeAgent(RunnerCase):
    program = staticmethod(fake)
    timeout = 60

    async def start(self, script=(), **changes):
        self.write_users("script", json.dumps(dict(script)))
        await super().start(**changes)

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
