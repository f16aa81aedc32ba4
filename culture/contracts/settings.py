"""What a runner is started with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Tool:
    """A tool that the host provides. Calling one needs no permission."""

    name: str
    description: str
    schema: Mapping[str, object]  # JSON Schema of its arguments.


@dataclass(frozen=True)
class ToolReply:
    """What a `Tool` answers to the model."""

    text: str
    failed: bool = False


@dataclass(frozen=True)
class RunnerSettings:
    """All that one run of a program is given by the harness."""

    directory: Path
    # Private to this session and backend, and kept between runs.
    state_directory: Path
    # The program's whole environment.
    environment: Mapping[str, str] = field(repr=False)
    # Added to the program's own coding prompt; replaces it in a bare session.
    system_prompt: str = ""
    model: str | None = None
    thinking: str | None = None
    # The session to continue. If the program refuses, the runner starts a new one.
    resume: str | None = None
    tools: tuple[Tool, ...] = ()
    # Serves the same tools as MCP on stdio, for programs that take them no other way.
    tool_server: tuple[str, ...] = ()
    # For a supervisor: no tools, no project instructions, nothing to resume.
    bare: bool = False
    # Keys of culture.yaml that Culture does not know. Scalars are the text that was typed.
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
    # Files and folders that hold other sessions' words. The model must not read them unasked.
    private_paths: tuple[Path, ...] = ()
