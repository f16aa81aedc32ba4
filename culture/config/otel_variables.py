"""OpenTelemetry's standard variables, which override the ``telemetry`` block."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from culture.config.daemon import Telemetry
from culture.config.problems import ConfigError, Problem
from culture.config.values import grpc_address

_SAMPLER = "OTEL_TRACES_SAMPLER"
_SAMPLERS = ("always_on", "always_off", "traceidratio")


@dataclass(frozen=True)
class Exports:
    """What is sent and where, once the variables have had their say."""

    service_name: str
    traces_endpoint: str
    metrics_endpoint: str
    sampler: str | None  # None if no traces are sent.
    ignored: tuple[Problem, ...] = ()  # Variables that are not followed, for the log.


def plan_exports(telemetry: Telemetry, environment: Mapping[str, str]) -> Exports:
    """Raises `ConfigError`. An empty variable counts as unset, as the standard says."""
    given = {name: value.strip() for name, value in environment.items() if value.strip()}
    ignored: list[Problem] = []
    sampler = telemetry.traces_sampler
    if telemetry.traces_enabled and _SAMPLER in given:
        try:
            sampler = _sampler(given[_SAMPLER], given.get(f"{_SAMPLER}_ARG", "1"))
        except ValueError as error:  # The standard says to log it and go on.
            ignored.append(Problem(Path(_SAMPLER), None, f"is ignored: {error}"))
    return Exports(
        given.get("OTEL_SERVICE_NAME", telemetry.service_name),
        _endpoint("TRACES", given, ignored) or telemetry.otlp_endpoint,
        _endpoint("METRICS", given, ignored) or telemetry.otlp_endpoint,
        sampler if telemetry.traces_enabled else None,
        tuple(dict.fromkeys(ignored)),
    )


def _endpoint(signal: str, given: Mapping[str, str], ignored: list[Problem]) -> str | None:
    """A signal's own variable comes before the general one."""

    def variable(setting: str) -> str | None:
        names = (f"OTEL_EXPORTER_OTLP_{signal}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}")
        return next((name for name in names if name in given), None)

    endpoint, protocol = variable("ENDPOINT"), variable("PROTOCOL")
    if endpoint is None:
        return None
    if protocol is not None and given[protocol].lower() != "grpc":
        why = f"is ignored: {protocol} is {given[protocol]!r}, and Culture speaks only grpc"
        ignored.append(Problem(Path(endpoint), None, why))
        return None
    try:
        return grpc_address(given[endpoint])
    except ValueError as error:
        raise ConfigError([Problem(Path(endpoint), None, str(error))]) from None


def _sampler(text: str, argument: str) -> str:
    """Any of the standard's own, with a ratio in its second variable or after a colon."""
    name, _, ratio = text.lower().partition(":")
    if name.removeprefix("parentbased_") not in _SAMPLERS:
        raise ValueError(
            f"{text!r} must be one of {', '.join(_SAMPLERS)}, with or without parentbased_"
        )
    if not name.endswith("ratio"):
        return name
    with suppress(ValueError):
        if 0 <= float(ratio or argument) <= 1:
            return f"{name}:{ratio or argument}"
    raise ValueError(f"its ratio must be from 0 to 1, not {ratio or argument!r}")
