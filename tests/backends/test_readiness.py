"""Finding each program, and saying whether it is installed and logged in, on stand-ins."""

import subprocess
import sys
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase
from zope.interface.verify import verifyObject

from culture.backends.claude import program as claude_program
from culture.backends.common.commands import command_option, find_program
from culture.backends.copilot import program as copilot_program
from culture.backends.copilot.provider import provider_from
from culture.config.installation import extra_command
from culture.contracts.discovery import find_backend, installed_backends
from culture.contracts.interfaces import BackendError, IBackend, Readiness
from culture.testing.requirements import require_extra

READY = Readiness(installed=True, logged_in=True)


class InEmptyHome(SynchronousTestCase):
    def setUp(self):
        self.home = Path(self.mktemp()).absolute()
        self.environment = {"HOME": str(self.home), "PATH": str(self.home / "bin")}

    def write(self, name, text=""):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def install(self, name, script=""):
        path = self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    def check(self, backend, variables=(), **options):
        return find_backend(backend).check({**self.environment, **dict(variables)}, options)

    def assertNeeds(self, readiness, installed, logged_in, cure):
        self.assertEqual((readiness.installed, readiness.logged_in), (installed, logged_in))
        self.assertIn(cure, readiness.cure)


class LocatingTests(InEmptyHome):
    def test_a_command_is_a_string_or_a_list(self):
        for written in ["a 'b c'", ["a", "b c"], ("a", "b c")]:
            self.assertEqual(command_option({"key": written}, "key", ["other"]), ["a", "b c"])
        self.assertEqual(command_option({}, "key", ["other"]), ["other"])

    def test_anything_else_is_refused_by_its_key(self):
        for written in ["", " ", "a 'b", [], [["a"]], {"a": "b"}]:
            error = self.assertRaises(BackendError, command_option, {"key": written}, "key", ["a"])
            self.assertIn("key", str(error))

    def test_a_program_is_found_as_the_agents_shell_would_find_it(self):
        path = self.install("tool")
        for name in ["tool", path, "~/bin/tool", "./bin/tool"]:
            self.assertEqual(find_program(name, self.environment, self.home), path)

    def test_only_an_executable_on_the_agents_own_path_counts(self):
        self.write("bin/notes")
        for name in ["sh", "notes", "./bin"]:
            self.assertIsNone(find_program(name, self.environment, self.home), name)


class DiscoveryTests(SynchronousTestCase):
    def test_an_unknown_backend_is_told_the_known_ones(self):
        error = self.assertRaises(BackendError, find_backend, "cluade")
        self.assertIn("acp, claude, codex, copilot", str(error))

    def test_every_backend_provides_the_interface(self):
        for backend in installed_backends().values():
            self.assertTrue(verifyObject(IBackend, backend))

    def test_finding_them_imports_neither_the_reactor_nor_an_sdk(self):
        probe = (
            "import sys; from culture.contracts.discovery import installed_backends;"
            "installed_backends(); print(*sys.modules)"
        )
        loaded = set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())
        self.assertIn("culture.backends.claude.backend", loaded)
        self.assertEqual(
            loaded & {"twisted.internet.reactor", "claude_agent_sdk", "copilot"}, set()
        )


class ReadinessTests(InEmptyHome):
    def test_a_missing_sdk_names_its_extra(self):
        for name, module in [("claude", claude_program), ("copilot", copilot_program)]:
            self.patch(module, "find_spec", lambda name: None)
            self.assertNeeds(self.check(name), False, None, extra_command(name))

    def test_a_command_that_cannot_be_read_is_explained(self):
        for name in ["codex", "acp"]:
            readiness = self.check(name, **{f"{name}_command": "a 'b"})
            self.assertNeeds(readiness, False, None, f"{name}_command cannot be split")

    def test_claude(self):
        require_extra("claude")

        def saying(words):
            return self.check("claude", claude_command=self.install("claude", f"echo '{words}'"))

        self.assertEqual(saying('{"loggedIn": true}'), READY)
        self.assertNeeds(saying('{"loggedIn": false}'), True, False, "bin/claude auth login")
        self.assertEqual(saying("Unknown command"), Readiness(True, None))

    def test_codex(self):
        def check():
            return self.check("codex", codex_command="codex")

        self.assertNeeds(check(), False, None, extra_command("codex"))
        self.install("codex", "echo Logged in using ChatGPT >&2")
        self.assertEqual(check(), Readiness(True, True, credential="Codex's ChatGPT login"))
        self.install("codex", "exit 1")
        self.assertNeeds(check(), True, False, "run: codex login")
        self.write(".codex/config.toml", 'model_provider = "ollama"')
        self.assertEqual(check(), Readiness(True, None, credential="the provider ollama"))

    def test_copilot(self):
        require_extra("copilot")
        self.assertNeeds(self.check("copilot"), False, None, "npm install -g @github/copilot")
        self.install("copilot")
        self.assertNeeds(self.check("copilot"), True, False, "COPILOT_GITHUB_TOKEN")
        self.assertNeeds(self.check("copilot", isolate_home="No"), True, None, "copilot login")
        self.assertNeeds(self.check("copilot", isolate_home="maybe"), True, False, "true or false")
        for name in ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "COPILOT_PROVIDER_BASE_URL"]:
            ready = Readiness(True, True, credential=name)
            self.assertEqual(self.check("copilot", {name: "given"}), ready)

    def test_opencode(self):
        self.assertNeeds(self.check("acp"), False, None, "npm install -g opencode-ai")
        self.install("opencode")
        self.write(".local/share/opencode/auth.json", "{}\n")
        self.assertNeeds(self.check("acp"), True, None, "opencode auth login")
        self.write(".local/share/opencode/auth.json", '{"openai": {}}')
        ready = Readiness(True, True, credential="OpenCode's login for openai")
        self.assertEqual(self.check("acp"), ready)

    def test_gemini(self):
        def check(**variables):
            return self.check("acp", variables, acp_command="gemini --acp")

        self.assertNeeds(check(), False, None, "npm install -g @google/gemini-cli")
        self.install("gemini")
        self.assertNeeds(check(), True, False, "GEMINI_API_KEY")
        ready = Readiness(True, True, credential="GEMINI_API_KEY")
        self.assertEqual(check(GEMINI_API_KEY="given"), ready)
        self.write(".gemini/oauth_creds.json")
        self.assertNeeds(check(), True, None, "GEMINI_API_KEY")


class CopilotProviderTests(SynchronousTestCase):
    def provider(self, **given):
        return provider_from({f"COPILOT_PROVIDER_{name}": value for name, value in given.items()})

    def test_there_is_none_without_an_address(self):
        self.assertIsNone(self.provider(BASE_URL=" ", API_KEY="key"))

    def test_the_programs_variables_become_the_sdks_fields(self):
        self.assertEqual(
            self.provider(
                BASE_URL="https://example.com",
                TYPE="Azure",
                API_KEY="key\n",
                AZURE_API_VERSION="2024-10-21",
                MAX_PROMPT_TOKENS="9000",
                HEADERS="A: b:c\\nD: e",
            ),
            {
                "base_url": "https://example.com",
                "type": "azure",
                "api_key": "key",
                "azure": {"api_version": "2024-10-21"},
                "max_prompt_tokens": 9000,
                "headers": {"A": "b:c", "D": "e"},
            },
        )

    def test_a_wrong_value_is_named_but_not_repeated(self):
        for name in ["TYPE", "WIRE_API", "MAX_OUTPUT_TOKENS", "HEADERS"]:
            error = self.assertRaises(BackendError, self.provider, BASE_URL="u", **{name: "secret"})
            self.assertIn(f"COPILOT_PROVIDER_{name} must be", str(error))
            self.assertNotIn("secret", str(error))
