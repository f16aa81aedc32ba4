"""OpenTelemetry's standard variables, which override the ``telemetry`` block."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from culture.config.daemon import Telemetry
from culture.config.problems import ConfigError, Problem
from culture.config.values import grpc_address

_SAMPLERS = ("always_on", "always_off", "traceidratio")


def overridden(telemetry: Telemetry, environment: Mapping[str, str]) -> Telemetry:
    """Raises `ConfigError`. An empty variable counts as unset, as the standard says."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    sampler = telemetry.traces_sampler
    if telemetry.traces_enabled and "OTEL_TRACES_SAMPLER" in given:
        sampler = _sampler(given["OTEL_TRACES_SAMPLER"], given.get("OTEL_TRACES_SAMPLER_ARG", "1"))
    return replace(
        telemetry,
        service_name=given.get("OTEL_SERVICE_NAME", telemetry.service_name),
        otlp_endpoint=_endpoint(given.get("OTEL_EXPORTER_OTLP_ENDPOINT", telemetry.otlp_endpoint)),
        traces_sampler=sampler,
    )


def _endpoint(text: str) -> str:
    try:
        return grpc_address(text)
    except ValueError as error:
        raise _bad(str(error), "OTEL_EXPORTER_OTLP_ENDPOINT") from None


def _sampler(text: str, argument: str) -> str:
    """Any of the standard's own, with a ratio in its second variable or after a colon."""
    name, _, ratio = text.lower().partition(":")
    if name.removeprefix("parentbased_") not in _SAMPLERS:
        raise _bad(f"{text!r} must be one of {', '.join(_SAMPLERS)}, with or without parentbased_")
    if not name.endswith("ratio"):
        return name
    with suppress(ValueError):
        if 0 <= float(ratio or argument) <= 1:
            return f"{name}:{ratio or argument}"
    raise _bad(f"its ratio must be from 0 to 1, not {ratio or argument!r}")


def _bad(why: str, variable: str = "OTEL_TRACES_SAMPLER") -> ConfigError:
    return ConfigError([Problem(Path(variable), None, why)])
