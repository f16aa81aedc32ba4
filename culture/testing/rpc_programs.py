"""How to run Codex, OpenCode and Gemini CLI on the scripted model, and on nothing else."""

import json
from pathlib import Path

from culture.testing.programs import ProgramSetup, scrubbed_environment
from culture.testing.requirements import require_extra, require_program

_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def codex(url: str, home: Path) -> ProgramSetup:
    require_extra("codex")
    environment = {**scrubbed_environment(home), "SCRIPTED_API_KEY": "scripted"}
    _write(home / ".codex" / "config.toml", _CODEX_CONFIG.format(url=url))
    return ProgramSetup("codex", "gpt-5.4", environment)


def opencode(url: str, home: Path) -> ProgramSetup:
    command = [str(require_program("opencode")), "acp"]
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    environment = {
        **scrubbed_environment(home),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in unwanted},
        "npm_config_offline": "true",
    }
    model: dict[str, object] = {
        "limit": {"context": 200_000, "output": 8000},
        "cost": {"input": 1, "output": 2},
    }
    model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "scripted"},
        "models": {"first": model, "chosen": model},
    }
    config = {
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "model": "scripted/first",
    }
    _write(home / ".config" / "opencode" / "opencode.json", json.dumps(config))
    return ProgramSetup("acp", "scripted/chosen", environment, {"acp_command": command})


def gemini(url: str, home: Path) -> ProgramSetup:
    command = [
        str(require_program("node", "apt-get install nodejs")),
        str(require_program("gemini")),
    ]
    environment = {
        **scrubbed_environment(home),
        "GEMINI_API_KEY": "scripted",
        "GOOGLE_GEMINI_BASE_URL": url,
    }
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "maxAttempts": 2,
        },
    }
    _write(home / ".gemini" / "settings.json", json.dumps(settings))
    options = {"acp_command": [*command, "--acp"]}
    return ProgramSetup("acp", "gemini-2.5-pro", environment, options, "GEMINI.md")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
