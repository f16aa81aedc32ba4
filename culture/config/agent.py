"""One agent, as culture.yaml declares it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from culture.config.daemon import Attention


@dataclass(frozen=True)
class Budget:
    """The most that an agent may spend in a local day."""

    turns: int | None = None
    tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True)
class AgentConfig:
    suffix: str
    # These two are worked out by the loader, not written.
    nick: str
    directory: Path

    backend: str = "claude"
    model: str | None = None
    thinking: Literal["low", "medium", "high"] | None = None
    channels: tuple[str, ...] = ("#general",)
    system_prompt: str = ""
    tags: tuple[str, ...] = ()
    icon: str | None = None
    archived: bool = False
    attention: Attention | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    password_file: Path | None = None

    permissions: Literal["auto", "ask", "allow", "deny"] = "auto"
    allow_from: tuple[str, ...] | None = None
    owners: tuple[str, ...] | None = None
    approval_timeout_seconds: float = 600
    turn_timeout_seconds: float = 600
    rest_after_seconds: float = 900
    max_hops: int = 12
    max_chain_turns: int = 40
    budget: Budget = Budget()

    # Every other key, for the backend.
    options: Mapping[str, object] = field(default_factory=dict, repr=False)
