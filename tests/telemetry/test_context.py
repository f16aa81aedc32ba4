import random

from twisted.trial.unittest import SynchronousTestCase

from culture.config.daemon import Telemetry
from culture.config.installation import extra_command
from culture.config.machine import MachineConfig
from culture.config.otel_variables import Exports, plan_exports
from culture.config.problems import ConfigError
from culture.protocol.extensions import TRACEPARENT, TRACESTATE
from culture.services import telemetry
from culture.telemetry.context import tags_for, trace_in

TRACE_ID, SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PARENT = f"00-{TRACE_ID}-{SPAN_ID}-01"


class ContextTests(SynchronousTestCase):
    def test_a_malformed_parent_is_dropped_with_its_state(self):
        for parent in (
            "",
            PARENT.upper(),
            f"{PARENT}\n",
            f"{PARENT}-00",
            f"ff{PARENT[2:]}",
            PARENT.replace(TRACE_ID, "0" * 32),
            PARENT.replace(SPAN_ID, "0" * 16),
        ):
            self.assertEqual(tags_for(trace_in({TRACEPARENT: parent, TRACESTATE: "a=b"})), {})

    def test_a_malformed_or_long_state_is_dropped_alone(self):
        fits = f"a={'x' * 254}, b={'x' * 252}"
        self.assertEqual(trace_in({TRACEPARENT: PARENT, TRACESTATE: fits}), f"{PARENT} {fits}")
        for state in (f"{fits}x", "a", "A=b", "a=b=c", "a=é", "a=b\n", ",".join(["a=b"] * 33)):
            self.assertEqual(trace_in({TRACEPARENT: PARENT, TRACESTATE: state}), PARENT)

    def test_what_is_kept_is_passed_on_unchanged(self):
        chooser = random.Random(5)
        for _ in range(2000):
            state = "".join(
                chooser.choices(["a=b", ",", " ", ";", "=", "é"], k=chooser.randrange(5))
            )
            tags = {TRACEPARENT: PARENT, TRACESTATE: state}
            self.assertIn(tags_for(trace_in(tags)), (tags, {TRACEPARENT: PARENT}))


class SettingTests(SynchronousTestCase):
    def test_variables_override_the_file_unless_they_are_empty(self):
        written = Telemetry(service_name="file", traces_sampler="always_off")
        given = {"OTEL_SERVICE_NAME": "variable", "OTEL_EXPORTER_OTLP_ENDPOINT": "http://c:1"}
        self.assertEqual(
            plan_exports(written, given | {"OTEL_TRACES_SAMPLER": " "}),
            Exports("variable", "http://c:1", "http://c:1", "always_off"),
        )

    def test_a_ratio_follows_a_colon_or_has_its_own_variable(self):
        for sampler, expected in [
            ("parentbased_traceidratio:0.1", "parentbased_traceidratio:0.1"),
            ("traceidratio", "traceidratio:0.5"),
            ("ALWAYS_ON", "always_on"),
        ]:
            given = {"OTEL_TRACES_SAMPLER": sampler, "OTEL_TRACES_SAMPLER_ARG": "0.5"}
            self.assertEqual(plan_exports(Telemetry(), given).sampler, expected)

    def test_a_bad_sampler_is_named_and_the_files_is_used(self):
        for sampler in ("sometimes", "traceidratio:2", "traceidratio:nan", "traceidratio:x"):
            exports = plan_exports(Telemetry(), {"OTEL_TRACES_SAMPLER": sampler})
            self.assertEqual(exports.sampler, Telemetry().traces_sampler)
            self.assertIn("OTEL_TRACES_SAMPLER: is ignored", str(*exports.ignored))

    def test_a_signals_own_variables_come_first(self):
        given = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://c:1",
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://t:1",
            "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL": "grpc",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "GRPC",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        }
        exports = plan_exports(Telemetry(), given)
        self.assertEqual(
            (exports.traces_endpoint, exports.metrics_endpoint), ("http://t:1", "http://c:1")
        )

    def test_an_endpoint_for_http_is_not_sent_grpc(self):
        given = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://c:4318",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        }
        exports = plan_exports(Telemetry(otlp_endpoint="http://file:1"), given)
        self.assertEqual({exports.traces_endpoint, exports.metrics_endpoint}, {"http://file:1"})
        self.assertIn("only grpc", str(*exports.ignored))

    def test_an_endpoint_that_cannot_be_read_is_named(self):
        given = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://[::1:4317"}
        error = self.assertRaises(ConfigError, plan_exports, Telemetry(), given)
        self.assertIn("OTEL_EXPORTER_OTLP_ENDPOINT: must be an address", str(error))

    def test_a_missing_extra_names_its_install_command(self):
        self.patch(telemetry, "find_spec", lambda name: None)
        machine = MachineConfig(telemetry=Telemetry(enabled=True))
        error = self.assertRaises(ConfigError, telemetry.plan_recorder, machine, "server", "spark")
        self.assertIn(extra_command("otel"), str(error))
