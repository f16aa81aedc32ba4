"""Copilot as people have it: on GitHub's service, in a home with settings of their own."""

import json
import subprocess
import sys
from dataclasses import replace

from twisted.internet.threads import deferToThread
from twisted.trial.unittest import TestCase

from culture.backends.copilot import backend
from culture.backends.copilot.denied_urls import denial_of
from culture.contracts.events import Decision, Outcome, SessionStarted, Usage
from culture.contracts.interfaces import BackendError
from culture.contracts.optional import Choice, ModelQuestion
from culture.contracts.settings import McpServer
from culture.scripted_model import wire
from culture.testing import programs
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Fail, Say, Shell
from tests.programs import impatient_copilot
from tests.programs.mock_github import TOKEN, MockGitHub
from tests.programs.test_copilot import CopilotContract

OWN_DEFAULT = "claude-sonnet-5"
MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "orchard", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "pick", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["FRUIT"]}]},
    }.get(call.get("method"))
    if "id" in call:
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"""


class LivedIn(RunnerCase):
    program = staticmethod(programs.copilot)
    project_under_home = True

    def setUp(self):
        super().setUp()
        self.github = MockGitHub(self.reactor, self.model, [OWN_DEFAULT, "gpt-5-mini"])
        self.addCleanup(self.github.stop)
        self.setup = replace(self.setup, model=OWN_DEFAULT)
        self.settings = replace(
            self.settings,
            environment=self.github.environment(self.settings.environment),
            model=self.backend.default_model,
            model_is_default=True,
        )
        self.denied = self.model.url
        self.users_files = {
            ".copilot/settings.json": f'// Mine.\n{{"deniedUrls": ["{self.denied}",]}}\n',
            ".copilot/copilot-instructions.md": "The user's word is rowan.",
            ".gitconfig": "[include]\npath = ~/.identity\n[alias]\nmine = status\n",
            ".identity": '[user]\nname = Mona \\"Ö\\" Lisa\nemail = mona@example.org\n',
        }
        for name, text in self.users_files.items():
            self.write_users(name, text)
        self.addCleanup(self.check_the_users_files_are_unchanged)

    def check_the_users_files_are_unchanged(self):
        found = {name: (self.home / name).read_text() for name in self.users_files}
        self.assertEqual(found, self.users_files)

    def session(self):
        return self.host.reported(SessionStarted)[-1]


class LivedInContractTests(LivedIn, CopilotContract, TestCase):
    async def check_a_usage_limit_is_not_retried_for_long(self):
        """On GitHub's service, the program would wait out the whole hour inside the turn."""
        await self.runner.stop()
        self.patch(backend, "SESSION_FACTORY", impatient_copilot.FACTORY)
        await self.start()
        details = {"code": "user_weekly_rate_limited", "type": "rate_limit_error"}
        limit = Fail(
            429, "You've reached your weekly rate limit.", {"retry-after": "3600"}, details
        )
        end = await self._fail(limit)
        self.assertEqual(end.outcome, Outcome.USAGE_LIMIT, end)
        await self.complete("Try once more.")


class DenialTests(TestCase):
    def test_a_pattern_denies_its_own_addresses_and_no_others(self):
        for pattern, denied, allowed in [
            ("example.org", "curl HTTP://Example.org:80/a", "curl example.org.uk myexample.org"),
            ("https://example.org/", "git clone git@example.org:a", "curl www.example.org"),
            ("*.example.org", "curl 'https://a.b.example.org./'", "curl https://example.org"),
            ("example.org/a/*", "https://example.org:443/a/b", "https://example.org/about"),
        ]:
            self.assertEqual(denial_of(denied, ["", pattern]), pattern)
            self.assertIsNone(denial_of(allowed, ["", pattern]))


class LivedInTests(LivedIn, TestCase):
    async def test_a_retired_default_gives_way_and_a_chosen_model_is_kept_to(self):
        self.settings = replace(self.settings, model="gpt-5.4")
        self.github.models.append("gpt-5.4")
        await self.start()
        first = self.session()
        self.assertEqual((first.model, first.credential), ("gpt-5.4", "COPILOT_GITHUB_TOKEN"))
        self.assertEqual(set(first.offered_models), {"auto", *self.github.models})
        self.assertEqual((await self.complete("The word is damson.")).model, "gpt-5.4")
        await self.runner.stop()

        self.github.models.remove("gpt-5.4")
        resume = first.session_id
        with self.assertRaises(BackendError) as caught:
            await self.start(resume=resume, model_is_default=False)
        self.assertIn(f"it offers auto, {OWN_DEFAULT}, gpt-5-mini", str(caught.exception))
        for changes, shown, model in [
            ({}, "Copilot's default", OWN_DEFAULT),
            ({"model": "gpt-5-mini", "model_is_default": False}, "gpt-5-mini", "gpt-5-mini"),
        ]:
            await self.start(resume=resume, **changes)
            self.assertEqual(self.session().model, shown)
            request = await self.complete("What was it?")
            self.assertEqual(request.model, model)
            self.assertIn("damson", request.text)
            await self.runner.stop()

    async def test_a_session_outlives_a_failed_resume_and_a_visit_in_the_terminal(self):
        await self.start()
        resume = self.session().session_id
        await self.complete("The word is damson.")
        await self.runner.stop()
        self.host.forget()
        [log] = self.settings.state_directory.rglob("events.jsonl")
        kept = log.rename(self.root / "kept")
        log.mkdir()
        with self.assertRaises(BackendError) as caught:
            await self.start(resume=resume)
        self.assertIn("session.resume failed", str(caught.exception))
        log.rmdir()
        kept.rename(log)
        self.assertEqual(self.host.reported(SessionStarted), [])

        command = self.backend.terminal_command(replace(self.settings, resume=resume))
        visit = await deferToThread(
            subprocess.run,
            [*command.arguments, "--prompt", "The next word is quince."],
            env=command.environment,
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        self.assertEqual(visit.returncode, 0, visit.stderr)
        await self.start(resume=resume)
        request = await self.complete("What were they?")
        self.assertIn("damson", request.text)
        self.assertIn("quince", request.text)

    async def test_what_the_user_and_the_project_have_set_up(self):
        skill = "---\nname: pruning\ndescription: On shears.\nallowed-tools: shell bash\n---\nCut."
        self.write(".github/skills/pruning/SKILL.md", skill)
        server = McpServer((sys.executable, "-c", MCP_SERVER), {"FRUIT": "medlar"})
        await self.start(mcp_servers={"orchard": server})
        await self.check_the_denied_address_is_not_reached()

        commit = "git init -q && git commit -q --allow-empty -m x && git log --format='%an <%ae>'"
        request = await self.complete("Commit.", Shell(commit), Shell("git mine"), Say("Done."))
        self.assertIn('Mona "Ö" Lisa <mona@example.org>', request.results[0])
        self.assertIn("not a git command", request.results[1])
        self.assertIn("On shears.", json.dumps(request.body))

        pick = CallTool("orchard-pick", {})
        self.assertIn("medlar", (await self.complete("Pick.", pick, Say("Done."))).results[0])
        self.host.decision = Decision(allowed=False)
        use_skill = CallTool("skill", {"skill": "pruning"})
        # Not `steps`, which would take the skill's text for a new prompt.
        replies = iter([pick, use_skill, Shell("touch cut"), Say("Done.")])
        self.play(lambda request: next(replies))
        self.assertEqual((await self.begin("Again.")).text, "Done.")
        asked = [request.tool for request in self.host.permission_requests]
        self.assertEqual(asked, ["orchard/pick", "bash"])
        self.assertFalse(self.exists("cut"))

        self.host.answers = [("Pears",), ("neither, thanks",), ()]
        ask = CallTool("ask_user", {"question": "Which?", "choices": ["Plums", "Pears"]})
        request = await self.complete("Ask.", ask, ask, ask, Say("Done."))
        question = ModelQuestion("Which?", (Choice("Plums"), Choice("Pears")))
        self.assertEqual(self.host.questions, [question] * 3)
        for result, words in zip(request.results, ["Pears", "neither", "Nobody"], strict=True):
            self.assertIn(words, result)

        self.host.decision = Decision(allowed=True)
        await self.runner.clear()
        await self.check_the_denied_address_is_not_reached()

    async def test_the_denial_holds_in_the_users_own_home_too(self):
        await self.start(options={"isolate_home": "false"})
        await self.check_the_denied_address_is_not_reached()

    async def check_the_denied_address_is_not_reached(self):
        request = await self.complete(
            "Fetch.",
            CallTool("web_fetch", {"url": f"{self.denied}/page"}),
            Shell(f"curl -so denied {self.denied}/page"),
            Shell(f"curl -so allowed {self.github.url}/page"),
            Say("Done."),
        )
        self.assertEqual((self.exists("denied"), self.exists("allowed")), (False, True))
        self.assertIn("settings deny", request.results[0])

    async def test_credits_are_counted_in_dollars_and_their_end_calls_a_person(self):
        def billed(chunks, **keywords):
            chunks[-1]["copilot_usage"] = {"token_details": [], "total_nano_aiu": 25 * 10**9}
            return as_events(chunks, **keywords)

        as_events = wire.as_events
        self.patch(wire, "as_events", billed)
        await self.start()
        await self.complete("Go.", Shell("true"), Say("Done."))
        self.assertEqual([usage.cost for usage in self.host.reported(Usage)], [0.25, 0.25])
        for failure, cure in [(Fail(402, "You have no quota"), "credit"), (Fail(401, "No"), "log")]:
            end = await self.begin("More.", failure)
            self.assertEqual(end.outcome, Outcome.NEEDS_PERSON, end)
            self.assertIn(cure, end.cure)

    async def test_settings_that_cannot_be_read_stop_the_start(self):
        for text in ("{", "[]", '{"deniedUrls": "example.org"}'):
            self.write(".github/copilot/settings.local.json", text)
            with self.assertRaises(BackendError) as caught:
                await self.start()
            self.assertIn("settings.local.json", str(caught.exception))

    def test_a_classic_token_is_passed_over(self):
        environment = {**self.settings.environment, "COPILOT_GITHUB_TOKEN": "ghp_made_up"}
        readiness = self.backend.check(environment, {})
        self.assertIs(readiness.logged_in, False)
        self.assertIn("COPILOT_GITHUB_TOKEN holds a classic token", readiness.cure)
        readiness = self.backend.check({**environment, "GH_TOKEN": TOKEN}, {})
        self.assertEqual((readiness.logged_in, readiness.credential), (True, "GH_TOKEN"))
