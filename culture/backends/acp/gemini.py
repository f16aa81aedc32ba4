"""Gemini CLI."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from culture.backends.acp.dialect import TOOL_SERVER_NAME, Dialect, write_private
from culture.backends.common.jsonrpc import Json
from culture.backends.common.program import Invocation, ShortCommand
from culture.contracts.settings import RunnerSettings

_NO_TOOLS = ("[[rule]]", 'toolName = "*"', 'decision = "deny"', "priority = 999")


class Gemini(Dialect):
    """The dialect of Gemini CLI."""

    install_cure = "run: npm install -g @google/gemini-cli"
    login_cure = "run gemini once to sign in, or set GEMINI_API_KEY"

    def is_logged_in(self, environment: Mapping[str, str]) -> bool | None:
        home = Path(environment.get("GEMINI_CLI_HOME") or environment.get("HOME", "/"), ".gemini")
        if environment.get("GEMINI_API_KEY") or (home / "oauth_creds.json").exists():
            return True
        # Once it has been used, a key may be in the system's keychain.
        return None if home.exists() or "GOOGLE_GENAI_USE_VERTEXAI" in environment else False

    async def prepare(
        self, reactor: Any, invocation: Invocation, settings: RunnerSettings, helper: ShortCommand
    ) -> Invocation:
        environment = {
            # In a folder that it does not trust, it drops our tools without a word.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            # Its launcher is a second Node process, there only to raise the heap's limit.
            "GEMINI_CLI_NO_RELAUNCH": "true",
            **invocation.environment,
        }
        command = list(invocation.command)
        if not any(word.startswith(("--approval-mode", "--yolo", "-y")) for word in command):
            # Named, so that a settings file cannot choose a mode that does not ask.
            command += ["--approval-mode", "default"]
        self.takes_system_prompt = settings.bare and bool(settings.system_prompt)
        if settings.bare:
            policy = write_private(settings.state_directory / "no-tools.toml", _NO_TOOLS)
            command += ["--admin-policy", str(policy)]
        if self.takes_system_prompt:
            prompt = write_private(settings.state_directory / "bare.md", [settings.system_prompt])
            environment["GEMINI_SYSTEM_MD"] = str(prompt)
        return replace(invocation, command=command, environment=environment)

    def host_tool(self, call: Json) -> str | None:
        match call.get("_meta"):
            case {"gemini-cli": {"mcp": {"server_name": server, "tool_name": str(tool)}}}:
                return tool if server == TOOL_SERVER_NAME else None
        return None
