import json
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.acp.dialect import Dialect
from culture.backends.acp.dialects import dialect_of
from culture.backends.acp.gemini import Gemini
from culture.backends.acp.opencode import OpenCode, _make_ask
from culture.contracts.interfaces import BackendError
from culture.contracts.settings import RunnerSettings


class DialectTests(SynchronousTestCase):
    def test_a_program_is_known_by_its_name_even_behind_a_launcher(self):
        for command, dialect in {
            "opencode acp": OpenCode,
            "/opt/bin/opencode --log-level WARN acp": OpenCode,
            "npx -y opencode-ai@1.19.5 acp": OpenCode,
            "gemini --acp": Gemini,
            "npx @google/gemini-cli --acp": Gemini,
            "node /opt/bundle/gemini.js --acp": Gemini,
            "other acp --model gemini": Dialect,
        }.items():
            self.assertIs(type(dialect_of(command.split())), dialect, command)


class InHome(SynchronousTestCase):
    def setUp(self):
        self.home = Path(self.mktemp()).resolve()
        self.environment = {
            "HOME": str(self.home),
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(self.home / "system.json"),
        }
        self.settings = RunnerSettings(self.home / "a/b", self.home / "state", self.environment)

    def write(self, name, value):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(json.dumps(value))


class GeminiTests(InHome):
    def test_a_leftover_google_login_does_not_count(self):
        self.assertIs(Gemini().is_logged_in(self.environment), False)
        self.write(".gemini/oauth_creds.json", {})
        self.assertIsNone(Gemini().is_logged_in(self.environment))
        self.environment["GEMINI_API_KEY"] = "secret"
        self.assertIs(Gemini().is_logged_in(self.environment), True)
        self.assertEqual(Gemini().credential(self.environment), "GEMINI_API_KEY")

    def test_the_selected_login_outranks_a_key_and_is_never_replaced(self):
        self.environment["GEMINI_API_KEY"] = "secret"
        self.assertEqual(Gemini().authentication_method([], self.settings), "gemini-api-key")
        auth = {"selectedType": "oauth-personal"}
        self.write(".gemini/settings.json", {"security": {"auth": auth}})
        self.assertIsNone(Gemini().authentication_method([], self.settings))
        self.assertIsNone(Gemini().is_logged_in(self.environment))
        self.assertEqual(Gemini().credential(self.environment), "a Google login")

    def test_a_folder_that_the_user_distrusts_is_not_trusted_for_them(self):
        rules = {str(self.home): "TRUST_FOLDER", str(self.home / "a"): "DO_NOT_TRUST"}
        self.write(".gemini/trustedFolders.json", rules)
        with self.assertRaisesRegex(BackendError, "told not to trust"):
            Gemini().terminal_command(["gemini"], self.settings)
        self.write(".gemini/trustedFolders.json", {**rules, str(self.home / "a/b"): "TRUST_FOLDER"})
        command = Gemini().terminal_command(["gemini"], self.settings)
        self.assertEqual(command.environment["GEMINI_CLI_TRUST_WORKSPACE"], "true")


class OpenCodeTests(InHome):
    def test_the_credential_is_that_of_the_models_provider(self):
        self.write(".local/share/opencode/auth.json", {"openai": {"key": "secret"}})
        self.environment["GROQ_API_KEY"] = "secret"
        self.assertEqual(
            [OpenCode().credential(self.environment, m) for m in ["openai/a", "groq/a", "c/a"]],
            ["OpenCode's login for openai", "GROQ_API_KEY", ""],
        )

    def test_a_denial_of_outside_folders_does_not_become_a_question(self):
        overlay = {}
        _make_ask(overlay, {"permission": {"external_directory": "deny"}}, self.settings)
        rules = overlay["agent"]["build"]["permission"]["external_directory**"]
        self.assertEqual(set(rules.values()), {"deny"})
