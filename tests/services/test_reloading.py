"""Stopping and reloading, in fake time."""

from dataclasses import replace

from culture.config.home import Home
from culture.config.problems import ConfigError, Problem
from culture.services.agent_reload import Plan, ReloadingAgent
from culture.services.server_reload import RELOADABLE, changed_keys, take_up
from tests.config.files import FilesCase
from tests.config.test_documentation import DOCS
from tests.harness.case import AgentCase


class GraceTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent(stop_grace_seconds=30)

    def stop_during_a_turn(self):
        self.request = self.ori.say("@a work")
        stopping = self.agent.service.stopService()
        self.advance(20)
        self.assertNoResult(stopping)
        return stopping

    def assertStopped(self, stopping, state):
        self.advance(1)
        self.successResultOf(stopping)
        self.assertEqual(self.ori.states(self.request), [state])

    def test_an_idle_agent_stops_at_once(self):
        self.result(self.agent.service.stopService())

    def test_a_turn_that_ends_in_time_is_answered_and_no_other_begins(self):
        stopping = self.stop_during_a_turn()
        self.ori.say("@a more")
        self.agent.finish("the answer")
        self.assertStopped(stopping, "done")
        self.assertEqual(len(self.agent.prompts), 1)
        self.agent.start()
        self.advance(1)
        self.assertIn("more", self.agent.prompts[1])
        self.agent.finish("that too")

    def test_a_longer_turn_is_interrupted(self):
        stopping = self.stop_during_a_turn()
        self.advance(10)
        self.assertStopped(stopping, "interrupted")

    def test_hurrying_ends_the_wait(self):
        stopping = self.stop_during_a_turn()
        self.agent.service.hurry()
        self.assertStopped(stopping, "interrupted")

    def test_hurrying_counts_even_just_before_the_stop(self):
        self.request = self.ori.say("@a work")
        self.agent.service.hurry()
        self.assertStopped(self.agent.service.stopService(), "interrupted")


class AgentReloadTests(AgentCase):
    def setUp(self):
        super().setUp()
        self.agent = self.start_agent()
        self.agent.stop()
        self.fault, self.gave_up = None, []
        self.agent.service = ReloadingAgent(self.plan(), self.plan, lambda: self.gave_up.append(1))
        self.agent.service.startService()
        self.advance(1)

    def plan(self):
        if self.fault:
            raise self.fault
        return Plan(self.agent.build(), self.agent.config)

    def reload(self, **changes):
        self.agent.config = replace(self.agent.config, **changes)
        summary = self.agent.service.reload().summary
        self.advance(1)
        return summary

    def test_new_settings_are_taken_up_in_the_same_conversation(self):
        session = self.agent.runner.session
        self.assertIn("now", self.reload(channels=("#ops",), model="small"))
        self.assertEqual(self.agent.status()["channels"], ["#ops"])
        self.assertEqual(self.agent.runner.settings.model, "small")
        self.assertEqual(self.agent.runner.settings.resume, session)

    def test_with_no_change_the_agent_is_left_alone(self):
        runner = self.agent.runner
        self.reload()
        self.assertTrue(runner.running)

    def test_a_turn_finishes_first_and_the_next_has_the_latest_settings(self):
        self.ori.say("@a one")
        self.ori.say("@a two")
        self.assertIn("after this turn", self.reload(system_prompt="Be slow."))
        self.reload(system_prompt="Be brief.")
        self.advance(120)
        self.agent.finish("first")
        self.advance(1)
        self.assertIn("Be brief.", self.agent.runner.settings.system_prompt)
        self.agent.finish("second")
        self.assertEqual(self.ori.answers(), ["first", "second"])

    def test_a_bad_config_leaves_it_running(self):
        self.fault = ConfigError([Problem(self.project, 1, "bad")])
        self.assertRaises(ConfigError, self.reload, model="small")
        self.assertEqual(self.agent.status()["model"], "large")
        self.assertTrue(self.agent.runner.running)

    def test_a_stop_overtakes_a_reload_that_is_waiting(self):
        self.ori.say("@a one")
        self.reload(model="small")
        self.agent.stop()
        self.assertFalse(any(runner.running for runner in self.agent.backend.runners))
        self.assertOne(self.ori.notices(), "interrupted")

    def test_it_gives_up_if_the_new_agent_cannot_start(self):
        self.agent.home = Home(self.write(self.root / "file", ""))
        self.reload(model="small")
        self.assertEqual((self.gave_up, len(self.flushLoggedErrors())), ([1], 1))


class ServerKeyTests(FilesCase):
    def test_only_what_can_be_reloaded_is_taken_up(self):
        old = self.machine("server: {port: 1, motd: old}")
        new = self.machine(
            "server: {port: 2, limits: {burst_lines: 5, line_bytes: 600}}\nbuffer_size: 9"
        )
        taken = take_up(old, new)
        self.assertEqual(changed_keys(old, taken), ("server.motd", "server.limits.burst_lines"))
        self.assertEqual(changed_keys(taken, new), ("server.port", "server.limits.line_bytes"))

    def test_system_bots_and_webhooks_need_no_restart(self):
        old = self.machine("server: {port: 1}")
        new = self.machine(
            "server: {port: 1}\nsystem_bots: {welcome: {enabled: false}}\n"
            "webhooks: {url: 'http://127.0.0.1:1/'}"
        )
        self.assertEqual(changed_keys(old, take_up(old, new)), ("system_bots", "webhooks.url"))
        self.assertEqual(changed_keys(take_up(old, new), new), ())

    def test_the_manual_names_every_such_key(self):
        page = (DOCS / "operations.md").read_text()
        for key in RELOADABLE:
            self.assertIn(f"{key.rpartition('.')[2]}`", page)
