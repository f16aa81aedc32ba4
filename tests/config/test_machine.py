from datetime import time
from pathlib import Path

from culture.config.document import MAX_BYTES
from culture.config.loading import load_machine
from culture.config.machine import MachineConfig
from culture.config.problems import ConfigError
from tests.config.files import FilesCase

FULL = """\
server:
  name: spark
  host: localhost
  port: 6667

supervisor:
  model: claude-sonnet-4-6
  thinking: medium
  window_size: 20
  eval_interval: 5
  escalation_threshold: 3

webhooks:
  url: https://hooks.example.com/culture
  irc_channel: "#alerts"
  events:
    - agent_spiraling
    - agent_error
    - agent_question

buffer_size: 500
poll_interval: 60
sleep_start: "23:00"
sleep_end: "08:00"

system_bots:
  welcome:
    enabled: true

telemetry:
  enabled: true
  otlp_endpoint: http://localhost:4317
  traces_sampler: parentbased_traceidratio:0.1

agents:
  myagent: /home/user/projects/myproject
  culture: /home/user/git/culture
"""


class ReadingTests(FilesCase):
    def test_every_block_loads(self):
        machine = self.machine(FULL)
        self.assertEqual(self.warnings, [])
        self.assertEqual(machine.server.name, "spark")
        self.assertEqual(machine.supervisor.model, "claude-sonnet-4-6")
        self.assertEqual(machine.webhooks.events[2], "agent_question")
        self.assertEqual((machine.poll_interval, machine.sleep_end), (60, time(8)))
        self.assertTrue(machine.system_bots["welcome"].enabled)
        self.assertEqual(machine.telemetry.traces_sampler, "parentbased_traceidratio:0.1")
        self.assertEqual(machine.agents["culture"], Path("/home/user/git/culture"))

    def test_a_home_with_no_file_has_the_defaults(self):
        self.assertEqual(load_machine(), MachineConfig())
        self.assertIsNone(load_machine().supervisor.model)

    def test_a_named_file_must_exist(self):
        self.assertProblem(load_machine, self.root / "typo.yaml", None, "No such file")

    def test_a_dangling_link_is_not_taken_for_no_config(self):
        self.home.mkdir()
        (self.home / "server.yaml").symlink_to(self.root / "gone")
        self.assertRaises(ConfigError, load_machine)

    def test_empty_files_blocks_and_values_are_defaults(self):
        for text in ("", "# nothing\n", "---\n", "webhooks:\n  # url: x\nagents:\nbuffer_size:\n"):
            machine = self.machine(text)
            self.assertEqual(machine, MachineConfig(path=machine.path))

    def test_times_need_no_quotes(self):
        machine = self.machine("sleep_start: 23:00\nsleep_end: 8:00\n")
        self.assertEqual((machine.sleep_start, machine.sleep_end), (time(23), time(8)))

    def test_sleep_can_be_off(self):
        for word in ("off", '"off"', "false", "null", "Off"):
            self.assertIsNone(self.machine(f"sleep_start: {word}").sleep_start)

    def test_values_follow_the_key_not_their_looks(self):
        machine = self.machine(
            'server: {port: "6667"}\nbuffer_size: 0123\nagents: {no: /a, null: /b}'
        )
        self.assertEqual((machine.server.port, machine.buffer_size), (6667, 123))
        self.assertEqual(list(machine.agents), ["no", "null"])

    def test_paths_are_relative_to_the_file(self):
        machine = self.machine("server: {data_dir: db}\nagents: {a: ~/x}")
        self.assertEqual(machine.server.data_dir, self.home / "db")
        self.assertEqual(machine.agents["a"], self.root / "x")

    def test_a_file_saved_on_windows_reads_the_same(self):
        saved = "\ufeff" + FULL.replace("\n", "\r\n")
        self.assertEqual(self.machine(saved.encode()), self.machine(FULL))

    def test_an_unknown_key_gets_a_warning_with_the_nearest(self):
        self.machine("server:\n  prot: 1\nbuffer_sise: 3\nport: 7000\n")
        self.assertEqual(
            [(each.line, each.message.rpartition(" ")[2]) for each in self.warnings],
            [(2, "port?"), (3, "buffer_size?"), (4, "server.port?")],
        )


class ErrorTests(FilesCase):
    def test_all_errors_are_reported_together(self):
        text = "server:\n  port: 70000\nsleep_end: 25:00\nsupervisor:\n  thinking: hihg\n"
        problems = self.problems(self.machine, text)
        self.assertEqual([line for line, _ in problems], [2, 3, 5])
        self.assertIn("did you mean high?", problems[2][1])

    def test_an_unquoted_channel_is_refused(self):
        text = "webhooks:\n  irc_channel: #alerts\n"
        self.assertProblem(self.machine, text, 2, 'quote the channel: "#alerts"')

    def test_a_real_comment_is_not_taken_for_a_channel(self):
        machine = self.machine("webhooks: #later\n  irc_channel: # as usual\nbuffer_size: 9 #few\n")
        self.assertEqual((machine.webhooks.irc_channel, machine.buffer_size), ("#alerts", 9))

    def test_a_duplicate_key_names_both_lines(self):
        text = "server:\n  port: 1\n  name: a\n  port: 2\n"
        self.assertProblem(self.machine, text, 4, "line 2", "line 4")

    def test_two_agents_cannot_share_a_nick(self):
        self.assertProblem(self.machine, "agents:\n  a: /x\n  A: /y\n", 3, "lines 2 and 3")

    def test_bad_values_name_the_cure(self):
        for text, cure in {
            "buffer_size: 0": "at least 1",
            "buffer_size: 1,000": "plain digits",
            "buffer_size: 1.000": "without the point",
            "poll_interval: 60s": "no unit",
            "poll_interval: .inf": "must be a number",
            "sleep_start: 11pm": "24-hour",
            "server: spark": "block",
            "agents: {a b: /x}": "no spaces",
            "agents: {a: }": "needs a value",
            "agents: {a: $HOME/x}": "variables are not",
            "telemetry: {enabled: maybe}": "true or false",
            "telemetry: {traces_sampler: 'parentbased_traceidratio:2'}": "0.0 to 1.0",
            "webhooks: {events: [agent_eror]}": "did you mean agent_error?",
            "webhooks: {irc_channel: \u201cops\u201d}": "curly quotes",
            'buffer_size: "\\ud800"': "not a character",
            "- a list": "key: value",
        }.items():
            with self.subTest(text):
                self.assertProblem(self.machine, text, 1, cure)

    def test_bad_syntax_names_the_cure(self):
        for text, cure in {
            "server:\n\tport: 1\n": "spaces, not tabs",
            "server:\n  name:spark\n  port: 1\n": "space after the colon",
            "supervisor:\n  prompt_override: Note: be brief\n": "in quotes",
            "server:\n\xa0\xa0port: 1\n": "no-break space",
            "server:\n  name:\xa0a\n  port: 1\n": "no-break space",
            "\n```yaml\nbuffer_size: 1\n```\n": "remove the ```",
            b"server:\n  name: caf\xe9\n": "save it as UTF-8",
        }.items():
            with self.subTest(text):
                self.assertProblem(self.machine, text, 2, cure)

    def test_a_webhook_url_is_in_no_message(self):
        for value in ("hooks.example.com/hunter2", '"https://x/hunter2', "#hunter2", "*hunter2"):
            error = self.assertRaises(ConfigError, self.machine, f"webhooks:\n  url: {value}\n")
            self.assertNotIn("hunter2", str(error))
        self.assertNotIn("hunter2", repr(self.machine("webhooks: {url: 'https://x/hunter2'}")))

    def test_size_and_nesting_are_bounded(self):
        doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
        for text, limit in {
            "#" * (MAX_BYTES + 1): "bytes",
            "a: " + "[" * 40 + "]" * 40: "nested",
            "a: " + "[" * 5000: "nested",
            "a: &a [*a]": "nested",
            "a0: &a0 [x]\n" + doubling: "values",
            f"a: &a {'x' * 100_000}\nb: [{'*a,' * 200}]": "aliases",
        }.items():
            with self.subTest(limit):
                self.assertIn(limit, self.problems(self.machine, text)[0][1])
