"""The blocks of server.yaml that apply to every agent on the machine."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from culture.config.values import (
    BackendName,
    Channel,
    GrpcAddress,
    HttpUrl,
    Mark,
    PositiveCount,
    PositiveSeconds,
    Prose,
    Sampler,
    Seconds,
)

AlertEvent = Literal[
    "agent_spiraling", "agent_error", "agent_question", "agent_timeout", "agent_complete"
]


@dataclass(frozen=True)
class Band:
    interval_s: PositiveSeconds | None = None
    hold_s: Seconds | None = None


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
    thread_window_s: Seconds | None = None
    tick_s: Seconds | None = None
    bands: Bands = Bands()


@dataclass(frozen=True)
class Supervisor:
    enabled: bool = True
    backend: BackendName | None = None
    model: str | None = None
    thinking: Literal["low", "medium", "high"] = "medium"
    window_size: PositiveCount = 20
    eval_interval: PositiveCount = 5
    escalation_threshold: PositiveCount = 3
    prompt_override: Prose | None = None


@dataclass(frozen=True)
class Webhooks:
    url: HttpUrl | None = field(default=None, repr=False)
    irc_channel: Channel = "#alerts"
    events: Annotated[tuple[AlertEvent, ...], Mark.WORDS] = get_args(AlertEvent)
    console_url: HttpUrl | None = None  # For links in alerts. By default, the HTTP listener.


@dataclass(frozen=True)
class Telemetry:
    enabled: bool = False
    service_name: str = "culture.agentirc"
    otlp_endpoint: GrpcAddress = "http://localhost:4317"
    otlp_protocol: Literal["grpc"] = "grpc"
    otlp_timeout_ms: PositiveCount = 5000
    otlp_compression: Literal["gzip", "none"] = "gzip"
    traces_enabled: bool = True
    traces_sampler: Sampler = "parentbased_always_on"
