"""The blocks of server.yaml that apply to every agent on the machine."""

from dataclasses import dataclass, field
from typing import Literal, get_args

AlertEvent = Literal[
    "agent_spiraling", "agent_error", "agent_question", "agent_timeout", "agent_complete"
]


@dataclass(frozen=True)
class Band:
    interval_s: float | None = None
    hold_s: float | None = None


@dataclass(frozen=True)
class Bands:
    hot: Band | None = None
    warm: Band | None = None
    cool: Band | None = None
    idle: Band | None = None


@dataclass(frozen=True)
class Attention:
    """As written: None is a key that was left out, since an agent's block overlays the daemon's."""

    enabled: bool | None = None
    thread_window_s: float | None = None
    tick_s: float | None = None
    bands: Bands = Bands()


@dataclass(frozen=True)
class Supervisor:
    enabled: bool = True
    backend: str | None = None
    model: str | None = None
    thinking: Literal["low", "medium", "high"] = "medium"
    window_size: int = 20
    eval_interval: int = 5
    escalation_threshold: int = 3
    prompt_override: str | None = None


@dataclass(frozen=True)
class Webhooks:
    url: str | None = field(default=None, repr=False)
    irc_channel: str = "#alerts"
    events: tuple[AlertEvent, ...] = get_args(AlertEvent)


@dataclass(frozen=True)
class Telemetry:
    enabled: bool = False
    service_name: str = "culture.agentirc"
    otlp_endpoint: str = "http://localhost:4317"
    otlp_protocol: Literal["grpc"] = "grpc"
    otlp_timeout_ms: int = 5000
    otlp_compression: Literal["gzip", "none"] = "gzip"
    traces_enabled: bool = True
    traces_sampler: str = "parentbased_always_on"
