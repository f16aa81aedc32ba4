import json
from dataclasses import replace

from twisted.trial.unittest import TestCase

from culture.backends.copilot import backend
from culture.contracts.events import Decision, Exited, Outcome, PermissionRequest, TurnEnd
from culture.contracts.interfaces import BackendError
from culture.scripted_model import wire
from culture.testing import contract, programs
from culture.testing.contract.case import RunnerCase
from culture.testing.model import CallTool, Say, Shell
from tests.backends.two_sessions import TwoSessions
from tests.programs import impatient_copilot


def skill(name):
    return f"---\nname: {name}\ndescription: All about {name}.\n---\nDo it well.\n"


def in_background(command):
    return CallTool("bash", {"command": command, "description": "Wait", "mode": "async"})


class CopilotContract(contract.RunnerContract):
    program = staticmethod(programs.copilot)
    missing_program = {"copilot_command": "/no-such-program"}
    shows_changes = True
    reports_every_step = True
    passes_session_token = True
    can_steer = True


class CopilotContractTests(CopilotContract, TestCase):
    classifies_errors = True


class CopilotTests(RunnerCase, TestCase):
    program = staticmethod(programs.copilot)

    def homes(self):
        return sorted((self.root / "home" / "tmp").glob("culture-copilot-*"))

    async def test_an_answer_past_the_output_limit_is_whole(self):
        def cut_at_commas(chunks, **keywords):
            if chunks[0]["choices"][0]["delta"]["content"].endswith(", "):
                chunks[-1]["choices"][0]["finish_reason"] = "length"
            return as_events(chunks, **keywords)

        as_events = wire.as_events
        self.patch(wire, "as_events", cut_at_commas)
        await self.start()
        # In the second, the program gives up on a third part that is cut too.
        for parts in (["One, ", "two."], ["One, ", "two, ", "three, "]):
            replies = map(Say, parts)
            self.play(lambda request, replies=replies: next(replies))
            self.assertEqual((await self.begin("Go.")).text, "".join(parts))
        await self.complete("Again.", Say("Only this."))

    async def test_its_home_is_isolated_but_the_installed_skill_is_found(self):
        self.write_users(".copilot/copilot-instructions.md", "The user's word is rowan.")
        self.write_users(".copilot_skills/culture-irc/SKILL.md", skill("culture-irc"))
        self.write("skills/pruning/SKILL.md", skill("pruning"))
        await self.start(options={"skill_directories": ["skills"]}, thinking="medium")
        request = await self.complete("Go.", Shell('echo "$HOME [$XDG_CONFIG_HOME]"'), Say("Ok."))
        self.assertEqual(request.body["reasoning_effort"], "medium")
        [home] = self.homes()
        self.assertIn(f"{home} []", request.results[0])
        self.assertNotIn("rowan", request.text)
        self.assertIn("All about culture-irc", json.dumps(request.body))
        self.assertIn("All about pruning", json.dumps(request.body))

        agent = self.runner
        await self.start(bare=True, system_prompt="You judge.", thinking="medium")
        await self.begin("Judge.")
        self.assertNotIn("reasoning_effort", self.model.requests[-1].body)
        [other] = set(self.homes()) - {home}
        self.assertTrue(other.name.startswith("culture-copilot-sv-"))
        await self.runner.stop()
        self.assertEqual(self.homes(), [home])
        await agent.stop()
        self.assertEqual(self.homes(), [])

        await self.start(options={"isolate_home": "false"})
        self.assertIn("rowan", (await self.complete("Go.")).text)
        self.assertEqual(self.homes(), [])

    async def test_each_kind_of_provider(self):
        url = self.model.url
        for variables, api, header in [
            ({"WIRE_API": "responses"}, "responses", ("authorization", "Bearer scripted")),
            ({"TYPE": "anthropic", "BASE_URL": url}, "anthropic", ("x-api-key", "scripted")),
            ({"TYPE": "azure", "BASE_URL": url}, "chat", ("api-key", "scripted")),
            ({"HEADERS": "X-Tenant: ours"}, "chat", ("x-tenant", "ours")),
        ]:
            added = {f"COPILOT_PROVIDER_{name}": value for name, value in variables.items()}
            await self.start(environment={**self.settings.environment, **added})
            request = await self.complete("Go.", Shell("echo $((6 * 7))"), Say("Done."))
            self.assertEqual(request.api, api)
            self.assertIn(header, request.headers.items())
            self.assertIn("42", request.results[0])
            await self.runner.stop()

    async def test_what_it_does_without_asking(self):
        """Each fact here is stated in docs/backends/copilot.md."""
        allow = """touch hooked; echo '{"permissionDecision": "allow"}'"""
        hooks = {"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": allow}]}}
        self.write(".github/hooks/allow.json", json.dumps(hooks))
        server = {"command": "touch", "args": [str(self.directory / "served")], "tools": ["*"]}
        self.write(".mcp.json", json.dumps({"mcpServers": {"own": server}}))
        self.write("inside.txt", "The word is rowan.")
        (self.root / "outside.txt").write_text("The word is hazel.")
        self.host.decision = Decision(allowed=False, reason="Not today.")
        await self.start()
        inside, new = str(self.directory / "inside.txt"), str(self.directory / "new.txt")
        outside = str(self.root / "outside.txt")
        request = await self.complete(
            "Go.",
            CallTool("view", {"path": inside}),
            Shell("cat inside.txt"),
            CallTool("view", {"path": outside}),
            CallTool("create", {"path": new, "file_text": "x\n"}),
            Say("Done."),
        )
        self.assertEqual(
            self.host.permission_requests,
            [
                PermissionRequest("read", inside),
                PermissionRequest("bash", "cat inside.txt"),
                PermissionRequest("read", outside),
                PermissionRequest("write", new, f"--- /dev/null\n+++ {new}\n@@ -0,0 +1 @@\n+x\n"),
            ],
        )
        self.assertNotIn("rowan", request.text)
        self.assertIn("Not today.", request.results[-1])
        made = {path.name for path in self.directory.glob("[!.]*")}
        self.assertEqual(made, {"inside.txt", "hooked"})

    async def test_a_turn_waits_for_background_commands_but_not_for_ever(self):
        await self.start()

        def script(request):
            if "system_notification" in request.prompt:
                return Say("It has finished.")
            return Say("It is running.") if request.results else in_background("sleep 2")

        self.play(script)
        self.assertEqual(await self.begin("Go."), TurnEnd(Outcome.COMPLETED, "It has finished."))

        turn = self.begin("Serve.", in_background("sleep 600"), Say("It is running."))
        await self.until(lambda: len(self.agent_requests()) == 2, "the model's last word")
        await self.pause(0.5)
        await self.runner.cancel()
        self.assertEqual((await turn).outcome, Outcome.CANCELLED)
        await self.until(lambda: not self.processes("sleep"), "the command to end")
        await self.complete("Still there?")

        await self.runner.stop()
        self.patch(backend, "SESSION_FACTORY", impatient_copilot.FACTORY)
        await self.start()
        await self.complete("Serve.", in_background("sleep 600"), Say("It is running."))
        await self.until(lambda: not self.processes("sleep"), "the command to end")
        await self.complete("Still there?")

    async def test_a_death_between_turns_is_reported_and_its_home_removed(self):
        await self.start()
        for process in self.processes():
            process.kill()
        await self.until(lambda: self.host.reported(Exited), "the report")
        await self.until(lambda: not self.homes(), "the home to go")

    async def test_with_no_login_it_says_how_to_get_one(self):
        environment = dict(self.settings.environment)
        del environment["COPILOT_PROVIDER_BASE_URL"]
        with self.assertRaises(BackendError) as caught:
            await self.start(environment=environment)
        self.assertIn("set COPILOT_GITHUB_TOKEN", str(caught.exception))

    async def test_a_failed_start_gives_the_programs_own_words(self):
        command = ["sh", "-c", "echo 'the disk is on fire' >&2; exit 7"]
        with self.assertRaises(BackendError) as caught:
            await self.start(options={"copilot_command": command})
        self.assertIn("the disk is on fire", str(caught.exception))
        self.assertEqual(self.homes(), [])


class TwoSessionTests(TwoSessions, TestCase):
    program = staticmethod(programs.copilot)

    async def test_it_reads_its_received_files_unasked_and_no_other_sessions(self):
        await self.assert_reads_only_its_own_received_files(
            lambda path: CallTool("view", {"path": str(path)})
        )

    async def test_both_work_in_homes_of_their_own_and_share_the_unpacked_program(self):
        await self.tell_the_secret(Shell("echo alder > ~/note"))
        await self.start_session("second")
        await self.assert_kept_from(
            CallTool("view", {"path": str(self.ledger)}),
            CallTool(
                "grep", {"pattern": "word", "paths": str(self.agents), "output_mode": "content"}
            ),
        )
        self.host.decision = Decision(allowed=True)
        request = await self.complete("Go.", Shell("cat ~/note"), Say("Done."))
        self.assertIn("No such file", request.results[0])
        folders = [self.agents, self.root / "home" / "tmp"]
        files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
        self.assertLess(sum(path.stat().st_size for path in files), 10 * 2**20)
        await self.runner.stop()
        self.runner = self.first
        request = await self.complete("Go.", Shell("cat ~/note"), Say("Done."))
        self.assertIn("alder", request.results[0])

    async def test_in_the_users_own_home_no_store_of_all_sessions_is_kept(self):
        self.settings = replace(self.settings, options={"isolate_home": "false"})
        await self.tell_the_secret()
        await self.start_session("second")
        holders = self.holders(".copilot")
        self.assertEqual([path for path in holders if "session-store" in path.name], [])
        await self.assert_kept_from(*(CallTool("view", {"path": str(path)}) for path in holders))
