"""One agent, as culture.yaml declares it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Literal

from culture.config.daemon import Attention
from culture.config.values import (
    DERIVED,
    Amount,
    BackendName,
    Between,
    Channels,
    Count,
    HttpUrl,
    PositiveCount,
    PositiveSeconds,
    Prose,
    Seconds,
    Suffix,
    VariableName,
    Word,
    Words,
    matching,
)

MAX_STOP_GRACE_SECONDS = 600
# Culture's own tools are served under the name that is left out.
McpName = Annotated[
    str,
    matching(r"(?!culture$)[A-Za-z0-9_-]{1,40}", "letters, digits, '-' and '_', and not culture"),
]


@dataclass(frozen=True)
class Budget:
    """The most that an agent may spend in a local day."""

    turns: Count | None = None
    tokens: Count | None = None
    cost: Amount | None = None


@dataclass(frozen=True)
class McpServerConfig:
    """An MCP server, in the form that coding programs commonly take."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[VariableName, str] = field(default_factory=dict, repr=False)
    url: HttpUrl | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    type: Literal["stdio", "http"] | None = None  # Often written, and never needed.

    @property
    def command_line(self) -> tuple[str, ...]:
        """No shell starts it, so ``~`` is expanded here. Empty for a server that has a URL."""
        return tuple(map(expanduser, (self.command, *self.args))) if self.command else ()


@dataclass(frozen=True)
class AgentConfig:
    suffix: Suffix
    nick: str = field(metadata=DERIVED)
    directory: Path = field(metadata=DERIVED)

    backend: BackendName = "claude"
    model: str | None = None
    thinking: Literal["low", "medium", "high"] | None = None
    channels: Channels = ("#general",)
    system_prompt: Prose = ""
    tags: tuple[str, ...] = ()
    icon: str | None = None
    join_rooms: bool = True
    archived: bool = False
    attention: Attention | None = None
    env: Mapping[VariableName, str] = field(default_factory=dict, repr=False)
    mcp_servers: Mapping[McpName, McpServerConfig] = field(default_factory=dict, repr=False)
    password_file: Path | None = None

    permissions: Literal["auto", "ask", "allow", "deny"] = "auto"
    allow_from: Words | None = None
    owners: Words | None = None
    approval_timeout_seconds: PositiveSeconds = 600
    turn_timeout_seconds: Seconds = 600
    sessions: Literal["by_place", "shared"] = "by_place"
    max_programs: PositiveCount = 2
    exclusive_directory: bool = True
    rest_after_seconds: Seconds = 900
    stop_grace_seconds: Annotated[float, Between(0, MAX_STOP_GRACE_SECONDS)] = 30
    max_hops: Count = 12
    max_chain_turns: PositiveCount = 40
    budget: Budget = Budget()

    setup: Prose | None = None
    check: Prose | None = None
    reviewer: Word | None = None
    base_branch: Word | None = None
    task_attempts: Annotated[int, Between(1, 100)] = 3
    task_timeout_seconds: PositiveSeconds = 3600
    parallel_tasks: Annotated[int, Between(0, 16)] = 1

    # Every other key, for the backend.
    options: Mapping[str, object] = field(default_factory=dict, repr=False, metadata=DERIVED)
