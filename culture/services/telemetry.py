"""From the config to what a daemon reports to."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from culture.config.daemon import Telemetry
from culture.config.installation import extra_command
from culture.config.machine import MachineConfig
from culture.config.otel_variables import Exports, plan_exports
from culture.config.problems import ConfigError, Problem
from culture.services.daemon import log_warning
from culture.telemetry.recorder import Recorder


def plan_recorder(machine: MachineConfig, role: str, name: str) -> Callable[[], Recorder]:
    """What to call once twistd has forked. Raises `ConfigError`."""
    if not machine.telemetry.enabled:
        return Recorder
    if not _has_extra():
        cure = f"telemetry.enabled needs OpenTelemetry; run: {extra_command('otel')}"
        raise ConfigError([Problem(machine.path or Path("server.yaml"), None, cure)])
    exports = plan_exports(machine.telemetry, os.environ)
    return partial(_open, machine.telemetry, exports, role, name)


def _has_extra() -> bool:
    try:
        return all(map(find_spec, ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.grpc")))
    except ModuleNotFoundError:
        return False


def _open(config: Telemetry, exports: Exports, role: str, name: str) -> Recorder:
    for variable in exports.ignored:
        log_warning(variable)
    # We fork only to exec, and gRPC's handlers would make each fork wait for its threads.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    from culture.telemetry.otlp import OtlpRecorder

    return OtlpRecorder(
        {"service.name": exports.service_name, "service.instance.id": name, "culture.role": role},
        traces_endpoint=exports.traces_endpoint,
        metrics_endpoint=exports.metrics_endpoint,
        timeout=config.otlp_timeout_ms / 1000,
        gzip=config.otlp_compression == "gzip",
        sampler=exports.sampler,
    )
