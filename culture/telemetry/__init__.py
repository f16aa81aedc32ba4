"""Traces and metrics. Only `culture.telemetry.otlp` imports OpenTelemetry."""
