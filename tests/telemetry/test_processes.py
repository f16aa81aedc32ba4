"""A real server and a real agent, each in its own process."""

import json
import os
import socket
import sys
from pathlib import Path

import psutil
import yaml

from culture.protocol.extensions import TRACEPARENT
from tests.cli.daemons import ProcessCase
from tests.net.ports import free_ports
from tests.processes import is_alive
from tests.server.test_process import Blocking
from tests.telemetry.collector import Collector

FAKE_AGENT = Path(__file__).resolve().parent.parent / "backends/fake_acp_agent.py"
PROMPT = "[IRC @mention in #general] <spark-ori> @a say rowan"
USAGE = {"inputTokens": 5, "outputTokens": 2, "totalTokens": 7}
LOGS = ("server-spark.log", "agent-spark-a.log")
# An export may take an hour, so a daemon that waited for one would fail the test.
PATIENT = {"enabled": True, "otlp_timeout_ms": 3_600_000}


class ProcessTests(ProcessCase):
    def up(self, **telemetry):
        steps = [{"say": "rowan"}, {"result": {"stopReason": "end_turn", "usage": USAGE}}]
        self.write(self.root / "script.json", json.dumps({PROMPT: steps}))
        agent = {
            "suffix": "a",
            "backend": "acp",
            "acp_command": [sys.executable, "-S", str(FAKE_AGENT)],
            "env": {"FAKE_ACP_SCRIPT": str(self.root / "script.json")},
        }
        self.write(self.project / "culture.yaml", yaml.safe_dump(agent))
        [self.port] = free_ports(1)  # Only now, as a collector may have taken the earlier one.
        machine = {
            "server": {"name": "spark", "port": self.port, "http_port": 0},
            "agents": {"a": str(self.project)},
            "sleep_start": "off",
            "supervisor": {"enabled": False},
            "telemetry": telemetry,
        }
        self.write(self.home / "server.yaml", yaml.safe_dump(machine))
        self.culture("server", "start")
        self.culture("agent", "start", "a")
        self.ori = Blocking(self, self.port, "ori", "CAP REQ message-tags", "CAP END")
        self.ori.send("JOIN #general")
        while "spark-a" not in str(self.ori.until("353", "JOIN")[-1]):
            pass

    def nowhere(self):
        """A port that is held, so that no other program has it, and refuses every connection."""
        held = self.enterContext(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{held.getsockname()[1]}"

    def ask(self):
        self.ori.send("PRIVMSG #general :@a say rowan")
        answer = self.ori.until("PRIVMSG")[-1]
        self.assertEqual(answer.params[1], "rowan")
        return answer

    def logs(self):
        return [(self.home / "logs" / name).read_text() for name in LOGS]

    def check_both_stop_unforced(self):
        daemons = [
            psutil.Process(int(path.read_text())) for path in (self.home / "pids").glob("*.pid")
        ]
        # The third is the keeper, which ends by itself.
        self.assertEqual((len(daemons), self.culture("down").out.count("Stopped")), (3, 2))
        self.wait_for(lambda: not any(map(is_alive, daemons)))
        self.assertNotIn("Traceback", str(self.logs()))

    def test_one_trace_runs_from_the_message_to_the_answer(self):
        collector = Collector(self)
        os.environ.update(
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
            OTEL_SERVICE_NAME="named",
            OTEL_BSP_SCHEDULE_DELAY="100",
            OTEL_METRIC_EXPORT_INTERVAL="200",
        )
        self.up(enabled=True, otlp_endpoint=self.nowhere())
        _, trace, last, _ = self.ask().tags[TRACEPARENT].split("-")

        def spans():
            return {span.id: span for span in collector.spans() if span.trace == trace}

        self.wait_for(lambda: len(spans()) == 4)
        path = []
        while last:
            span = spans()[last]
            path.insert(0, (span.name, span.facts["service.instance.id"]))
            self.assertEqual(span.facts["service.name"], "named")
            last = span.parent
        self.assertEqual(
            path,
            [
                ("irc.privmsg", "spark"),
                ("agent.request", "spark-a"),
                ("agent.turn", "spark-a"),
                ("irc.privmsg", "spark"),
            ],
        )
        backend = {"culture.backend": "acp", "culture.model": ""}
        for name, point in [
            ("connections", (2, {})),
            ("messages", (2, {"culture.verb": "PRIVMSG", "culture.place": "channel"})),
            ("turns", (1, backend | {"culture.outcome": "completed"})),
            ("turn.duration", (1, backend)),
            ("tokens", (5, {"culture.token.kind": "input"})),
            ("queue.depth", (0, {})),
        ]:
            self.wait_for(
                lambda name=name, point=point: point in collector.points(f"culture.{name}")
            )
        self.assertNotIn("rowan", str(collector.traces + collector.metrics))

    def test_a_collector_that_never_answers_holds_up_no_answer_and_no_stop(self):
        collector = Collector(self, stuck=True)
        os.environ["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        self.up(otlp_endpoint=collector.url, **PATIENT)
        self.ask()
        self.wait_for(lambda: len({span.facts["culture.role"] for span in collector.spans()}) == 2)
        # More spans than the SDK's queue holds.
        self.ori.send(*["NOTICE spark-ori :filler"] * 3000)
        self.ask()
        self.check_both_stop_unforced()

    def test_a_collector_that_is_not_there_is_logged_once(self):
        os.environ["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        self.up(otlp_endpoint=self.nowhere(), **PATIENT)
        self.ask()
        self.wait_for(lambda: all("Telemetry:" in log for log in self.logs()))
        self.ask()
        self.check_both_stop_unforced()
        self.assertEqual([log.count("Telemetry:") for log in self.logs()], [1, 1])

    def test_when_it_is_off_nothing_of_it_is_imported(self):
        # Python runs this first in each daemon; it notes every import to the end.
        noting = (
            "import os, sys\n"
            "def note(event, arguments):\n"
            "    if event == 'import':\n"
            f"        with open({str(self.root / 'imports')!r}, 'a') as file:\n"
            "            print(arguments[0], file=file)\n"
            "sys.addaudithook(note)\n"
        )
        self.write(self.root / "hooks/sitecustomize.py", noting)
        paths = [str(self.root / "hooks"), *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
        self.up(enabled=False)
        self.assertNotIn(TRACEPARENT, self.ask().tags)
        self.culture("down")
        imported = set((self.root / "imports").read_text().split())
        self.assertLessEqual(
            {"culture.services.chat", "culture.harness.oversight.telemetry"}, imported
        )
        self.assertEqual(
            {name.split(".")[0] for name in imported} & {"opentelemetry", "grpc"}, set()
        )
