"""The real SDK and a real receiver, with the server and an agent in memory."""

import sqlite3
from contextlib import closing
from functools import partial

from culture.config.daemon import Telemetry
from culture.config.machine import MachineConfig
from culture.contracts.events import Outcome, TurnEnd
from culture.protocol.extensions import KEY, TRACEPARENT, TRACESTATE
from culture.services.chat.wiring import make_server
from culture.services.telemetry import plan_recorder
from culture.testing import network
from tests.harness import case as agents
from tests.server.case import MULTILINE, batch
from tests.telemetry.collector import Collector
from tests.telemetry.test_context import PARENT, SPAN_ID, TRACE_ID

CONTEXT = f"@{TRACEPARENT}={PARENT};{TRACESTATE}=a=b"


class RecordingTests(agents.AgentCase):
    def record(self, agent=True, **settings):
        self.collector = Collector(self)
        from culture.telemetry import otlp

        self.patch(otlp, "FAREWELL_SECONDS", 60)  # The machine may be busy.
        config = Telemetry(enabled=True, otlp_endpoint=self.collector.url, **settings)
        plan = partial(plan_recorder, MachineConfig(telemetry=config))
        self.patch(network, "make_server", partial(make_server, make_recorder=plan("server", "s")))
        self.network.stop()
        self.network.start()
        self.advance(60)
        if agent:
            self.patch(agents, "Agent", partial(agents.Agent, make_recorder=plan("agent", "a")))

    def relayed(self, *lines):
        """The tags with which each message comes back."""
        client = self.network.client("bob", account=True, caps=MULTILINE, join="#general")
        return [line.tags for line in client.ask(*lines) if "msgid" in line.tags]

    def exported(self, *running):
        for each in (*running, self.network):
            each.stop()
        return self.collector.spans()

    def test_when_it_is_off_the_tags_are_dropped(self):
        [tags] = self.relayed(f"{CONTEXT} PRIVMSG #general :hi")
        self.assertEqual({TRACEPARENT, TRACESTATE} & tags.keys(), set())

    def test_with_traces_off_there_are_only_metrics(self):
        self.record(traces_enabled=False)
        [tags] = self.relayed(f"{CONTEXT} PRIVMSG spark-ori :hi")
        self.assertNotIn(TRACEPARENT, tags)
        self.assertEqual(self.exported(), [])
        self.assertIn(
            (1, {"culture.verb": "PRIVMSG", "culture.place": "dm"}),
            self.collector.points("culture.messages"),
        )

    def test_a_clients_trace_is_continued_however_it_speaks(self):
        self.record()
        *continued, fresh = self.relayed(
            f"{CONTEXT} PRIVMSG #general :hi",
            *batch("#general", ["two", "lines"], CONTEXT),
            f"{CONTEXT} THREAD CREATE #general t :hi",
            f"@{TRACEPARENT}=nonsense;{TRACESTATE}=a=b PRIVMSG #general :hi",
        )
        self.assertEqual(
            [(tags[TRACEPARENT], tags[TRACESTATE]) for tags in continued],
            [(f"00-{TRACE_ID}-{s.id}-01", "a=b") for s in self.exported() if s.parent == SPAN_ID],
        )
        self.assertEqual(len(continued), 3)
        self.assertRegex(fresh[TRACEPARENT], rf"00-(?!{TRACE_ID})")
        self.assertNotIn(TRACESTATE, fresh)

    def test_the_agent_follows_the_servers_sampling(self):
        self.record(traces_sampler="parentbased_traceidratio:0")
        agent = self.start_agent(agents.echo)
        self.ori.say("@a not sampled")
        self.relayed(f"{CONTEXT} PRIVMSG #general :@a sampled")
        self.advance(5)
        spans = self.exported(agent)
        self.assertEqual(len(agent.prompts), 2)
        self.assertEqual([span.trace for span in spans], [TRACE_ID] * 4)

    def test_an_agent_with_it_off_passes_nothing_on(self):
        self.record(agent=False)
        agent = self.start_agent(agents.echo)
        self.ori.say("@a hi")
        spans = self.exported(agent)
        self.assertEqual([span.parent for span in spans if span.name == "irc.privmsg"], ["", ""])

    def test_a_message_that_is_not_stored_still_ends_its_span(self):
        self.record()
        client = self.network.client("bob", account=True, join="#general")
        client.send(*[f"@{KEY}=k PRIVMSG #general :twice"] * 2)
        self.network.server.database._wait_for_locks(0)
        with closing(sqlite3.connect(self.network.server.database.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            client.send("PRIVMSG #general :locked out")
        self.assertEqual(
            [(span.facts.get("culture.outcome"), span.failed) for span in self.exported()],
            [(None, False), ("resent", False), ("refused", True)],
        )

    def test_a_trace_waits_in_the_queue_and_a_failure_quotes_nothing(self):
        self.record()
        agent = self.start_agent()
        self.ori.say("@a first rowan")
        second = self.ori.say("@a second rowan")
        self.ori.say("@a third rowan")
        agent.stop()
        agent.start()
        agent.use("irc_send", target="spark-ori", text="rowan")
        agent.finish(TurnEnd(Outcome.FAILED, error="cannot read rowan"))
        trace = second.tags[TRACEPARENT].split("-")[1]
        spans = [span for span in self.exported(agent) if span.trace == trace]
        [turn] = [span for span in spans if span.name == "agent.turn"]
        self.assertEqual((turn.facts["culture.outcome"], turn.failed), ("failed", True))
        self.assertEqual(
            [span.name for span in spans if span.parent == turn.id], ["irc.privmsg", "irc.notice"]
        )
        self.assertNotIn("rowan", str(self.collector.traces + self.collector.metrics))
        self.assertEqual(self.collector.points("culture.queue.depth")[0], (2, {}))
