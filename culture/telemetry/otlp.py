"""Telemetry that is on: the OpenTelemetry SDK, exporting over gRPC from threads of its own."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from functools import cache
from threading import Thread

from grpc import Compression
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span as SdkSpan
from opentelemetry.trace import StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from twisted.logger import Logger

import culture
from culture.telemetry.recorder import Attributes, Metric, Recorder, Span

FAREWELL_SECONDS = 0.5
COMPLAINT_SECONDS = 600
_ABANDON_SECONDS = 0.1
_HEADERS = ("traceparent", "tracestate")
_DURATION_BOUNDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
_w3c = TraceContextTextMapPropagator()


class _Span(Span):
    def __init__(self, span: SdkSpan) -> None:
        self._span = span
        headers: dict[str, str] = {}
        _w3c.inject(headers, set_span_in_context(span, Context()))
        self.trace = " ".join(headers[name] for name in _HEADERS if name in headers)

    def end(self, attributes: Attributes, failed: bool = False) -> None:
        self._span.set_attributes(attributes)
        if failed:
            self._span.set_status(StatusCode.ERROR)
        self._span.end()


class OtlpRecorder(Recorder):
    """It starts threads, so make it after twistd forks. With no ``sampler``, it only measures."""

    measuring = True

    def __init__(
        self,
        about: Attributes,
        *,
        traces_endpoint: str,
        metrics_endpoint: str,
        timeout: float,
        gzip: bool,
        sampler: str | None,
    ) -> None:
        self._complaints = _Complaints()
        logging.getLogger("opentelemetry").addHandler(self._complaints)
        resource = Resource.create({**about, "service.version": culture.__version__})
        compression = Compression.Gzip if gzip else Compression.NoCompression

        metrics = OTLPMetricExporter(metrics_endpoint, timeout=timeout, compression=compression)
        meters = MeterProvider(
            [PeriodicExportingMetricReader(metrics)], resource, shutdown_on_exit=False
        )
        self._meter = meters.get_meter("culture")
        self._counter = cache(self._meter.create_counter)
        self._histogram = cache(self._meter.create_histogram)
        # For each signal: how to send what is left, and how to stop trying.
        self._endings: list[tuple[Callable[[], object], Callable[[], object]]] = [
            (meters.shutdown, metrics.shutdown)
        ]

        if sampler is not None:
            spans = OTLPSpanExporter(traces_endpoint, timeout=timeout, compression=compression)
            tracers = TracerProvider(_sampler(sampler), resource, shutdown_on_exit=False)
            tracers.add_span_processor(BatchSpanProcessor(spans))
            self._tracer = tracers.get_tracer("culture")
            self._endings.append((tracers.shutdown, spans.shutdown))
            self.tracing = True

    def span(
        self, name: str, parent: str, attributes: Attributes, began: float | None = None
    ) -> Span:
        if not self.tracing:
            return Span()
        context = _w3c.extract(dict(zip(_HEADERS, parent.split(" ", 1), strict=False)), Context())
        start = None if began is None else int(began * 1e9)
        return _Span(
            self._tracer.start_span(name, context, attributes=attributes, start_time=start)
        )

    def count(self, metric: Metric, amount: int, attributes: Attributes) -> None:
        self._counter(*metric).add(amount, attributes)

    def time(self, metric: Metric, seconds: float, attributes: Attributes) -> None:
        histogram = self._histogram(*metric, explicit_bucket_boundaries_advisory=_DURATION_BOUNDS)
        histogram.record(max(0, seconds), attributes)

    def watch(self, metric: Metric, read: Callable[[], int]) -> None:
        self._meter.create_observable_gauge(
            metric.name, [lambda _: [Observation(read())]], metric.unit, metric.description
        )

    def close(self) -> None:
        # The SDK's own shutdown waits out every retry.
        senders = [Thread(target=finish, daemon=True) for finish, _ in self._endings]
        for sender in senders:
            sender.start()
        _wait_for(senders, FAREWELL_SECONDS)
        self._complaints.silence()
        for _, abandon in self._endings:
            abandon()
        _wait_for(senders, _ABANDON_SECONDS)
        logging.getLogger("opentelemetry").removeHandler(self._complaints)


class _Complaints(logging.Handler):
    """The SDK warns of every retry, which would fill the log while a collector is away."""

    _log = Logger()

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._quiet_until = -math.inf

    def silence(self) -> None:
        self._quiet_until = math.inf

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + COMPLAINT_SECONDS
            self._log.warn("Telemetry: {complaint}", complaint=record.getMessage())


def _wait_for(threads: Iterable[Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _sampler(text: str) -> sampling.Sampler:
    name, _, ratio = text.partition(":")
    root = {
        "always_on": sampling.ALWAYS_ON,
        "always_off": sampling.ALWAYS_OFF,
        "traceidratio": sampling.TraceIdRatioBased(float(ratio or 1)),
    }[name.removeprefix("parentbased_")]
    return sampling.ParentBased(root) if name.startswith("parentbased_") else root
