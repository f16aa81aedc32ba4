"""How to run a real coding program on the scripted model, and on nothing else."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from culture.testing.requirements import require_extra, require_program

_XDG_FOLDERS = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


@dataclass(frozen=True)
class ProgramSetup:
    backend: str
    model: str
    # The program's whole environment. Add nothing of the real one to it.
    environment: Mapping[str, str]
    options: Mapping[str, object] = field(default_factory=dict)
    # Where, in its directory, the program finds the project's instructions.
    instructions_file: str = "AGENTS.md"

    def agent_entry(self, suffix: str, **keys: object) -> dict[str, object]:
        """An agent for a culture.yaml. Start its daemon in a `scrubbed_environment` too."""
        chosen = {"suffix": suffix, "backend": self.backend, "model": self.model}
        return {**chosen, "env": dict(self.environment), **self.options, **keys}


# Takes `ScriptedModel.url` and a throwaway HOME. Skips the test if the program is missing.
Program = Callable[[str, Path], ProgramSetup]


def scrubbed_environment(home: Path) -> dict[str, str]:
    """An environment that holds no login, key or setting of the user's. Creates ``home``."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": os.environ.get("PATH", os.defpath),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "DO_NOT_TRACK": "1",
        **{name: str(home / folder) for name, folder in _XDG_FOLDERS.items()},
    }


def claude_environment(url: str, home: Path) -> dict[str, str]:
    return {
        **scrubbed_environment(home),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
    }


def claude(url: str, home: Path) -> ProgramSetup:
    require_extra("claude")
    environment = {**claude_environment(url, home), "CLAUDE_CODE_MAX_RETRIES": "1"}
    return ProgramSetup("claude", "claude-opus-4-6", environment, instructions_file="CLAUDE.md")


def copilot(url: str, home: Path) -> ProgramSetup:
    require_extra("copilot")
    environment = {
        **scrubbed_environment(home),
        "COPILOT_CLI_PATH": str(require_program("copilot")),
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": "scripted",
    }
    instructions = ".github/copilot-instructions.md"
    return ProgramSetup("copilot", "gpt-4.1", environment, instructions_file=instructions)
