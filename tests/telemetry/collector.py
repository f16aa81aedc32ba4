"""A real OTLP receiver on loopback."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

from culture.testing.requirements import require_extra


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector:
    """While ``stuck``, it takes calls and answers none."""

    def __init__(self, case, stuck=False):
        require_extra("otel")
        import grpc
        from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
        from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as measuring
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as tracing

        self.traces, self.metrics = [], []
        self._released = Event()
        if not stuck:
            self._released.set()
        server = grpc.server(ThreadPoolExecutor(8))
        tracing.add_TraceServiceServicer_to_server(
            self._keeping(self.traces, traces.ExportTraceServiceResponse), server
        )
        measuring.add_MetricsServiceServicer_to_server(
            self._keeping(self.metrics, metrics.ExportMetricsServiceResponse), server
        )
        self.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        case.addCleanup(lambda: server.stop(None).wait())
        case.addCleanup(self._released.set)

    def _keeping(self, requests, response):
        def export(request, context):
            requests.append(request)
            self._released.wait()
            return response()

        return SimpleNamespace(Export=export)

    def spans(self):
        return [
            SimpleNamespace(
                name=span.name,
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                failed=span.status.code == span.status.STATUS_CODE_ERROR,
                facts=_plain(source.resource.attributes) | _plain(span.attributes),
            )
            for request in list(self.traces)
            for source in request.resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]

    def points(self, name):
        """Each value of a metric as it was exported, with its attributes."""
        return [
            (getattr(point, "as_int", None) or getattr(point, "count", 0), _plain(point.attributes))
            for request in list(self.metrics)
            for source in request.resource_metrics
            for scope in source.scope_metrics
            for metric in scope.metrics
            if metric.name == name
            for point in getattr(metric, metric.WhichOneof("data")).data_points
        ]
