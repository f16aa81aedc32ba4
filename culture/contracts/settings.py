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
class McpServer:
    """One of the user's own MCP servers: a command to run, or else a URL."""

    command: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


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
    # Nobody chose `model`: it is the backend's default, and gives way to the program's own if it
    # is no longer offered. A chosen one that is not offered is an error that lists those that are.
    model_is_default: bool = field(default=False, kw_only=True)
    thinking: str | None = None
    # The session to continue. The runner starts a new one only if the program says that there is no
    # such session. Any other failure to resume fails `start`, which is tried again.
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
    # By name. Calling one of their tools needs permission, like any other action.
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    # What is left of today's budget, in US dollars, for a program that can stop itself there.
    cost_left: float | None = None
    # Where the files that come with this session's requests are saved. It exists, and the model
    # reads it unasked. Its parent is one of `private_paths`, and holds only such folders.
    files_directory: Path | None = None
