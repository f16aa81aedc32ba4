"""How to run a real coding program on the scripted model, and on nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from culture.scripted_model.environment import claude_environment, scrubbed_environment
from culture.testing.requirements import require_extra, require_program

__all__ = [
    "Program",
    "ProgramSetup",
    "claude",
    "claude_environment",
    "copilot",
    "scrubbed_environment",
]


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
