import random

from culture.config.loading import load_agent, load_agents, load_machine
from culture.config.problems import ConfigError
from tests.config.files import FilesCase
from tests.config.test_machine import FULL

FLAT = """\
suffix: a
backend: claude
model: claude-opus-4-6
channels:
  - "#general"
system_prompt: |
  You are a focused agent for this project.
tags:
  - project
"""

LISTED = """\
agents:
  - suffix: writer
    backend: claude
    model: claude-opus-4-6
    channels:
      - "#general"
    system_prompt: You handle documentation.

  - suffix: reviewer
    backend: codex
    model: gpt-5.4
    channels:
      - "#general"
    system_prompt: You review code changes.
"""

LEGACY = """\
server:
  name: spark        # The start of every nick
  host: localhost
  port: 6667

supervisor:
  model: gpt-4.1
  # prompt_override: "Custom supervisor eval prompt..."  # optional

agents:
  - nick: spark-copilot
    agent: copilot
    directory: {0}
    channels:
      - "#general"
      - "#benchmarks"
    model: gpt-4.1
    # system_prompt: "Custom agent system prompt..."  # optional

  - nick: spark-copilot2
    directory: {0}
    channels:
      - "#experimental"

buffer_size: 200
"""


class AgentTests(FilesCase):
    def test_the_flat_form(self):
        agent = self.agent(FLAT)
        self.assertEqual((agent.nick, agent.directory), ("spark-a", self.project))
        self.assertEqual(agent.system_prompt, "You are a focused agent for this project.\n")
        self.assertEqual((agent.tags, self.warnings), (("project",), []))

    def test_the_list_form(self):
        agent = self.agent(LISTED, "reviewer")
        self.assertEqual((agent.backend, agent.model), ("codex", "gpt-5.4"))

    def test_the_model_is_left_to_the_backend(self):
        agent = self.agent("suffix: a")
        self.assertEqual(
            (agent.backend, agent.model, agent.channels), ("claude", None, ("#general",))
        )

    def test_a_nick_finds_the_agent_in_any_case(self):
        self.agent(FLAT)
        self.assertEqual(load_agent(load_machine(), "Spark-A").suffix, "a")

    def test_names_and_models_stay_text(self):
        agent = self.agent("suffix: no\nmodel: 4.10\n", "no")
        self.assertEqual((agent.nick, agent.model), ("spark-no", "4.10"))

    def test_a_backend_may_be_in_capitals(self):
        self.assertEqual(self.agent("suffix: a\nbackend: ACP").backend, "acp")

    def test_channels_as_people_type_them(self):
        for text in ('"#ops"', "[ops]", "ops"):
            self.assertEqual(self.agent(f"suffix: a\nchannels: {text}").channels, ("#ops",))
        self.assertEqual(self.agent('suffix: a\nchannels: "#a, #b"').channels, ("#a", "#b"))

    def test_an_unquoted_channel_is_refused(self):
        for text in (
            'suffix: a\nchannels:\n  - #ops\n  - "#dev"\n',
            "suffix: a\nmodel: m\nchannels: #ops\n",
            "suffix: a\nmodel: m\nchannels: [#ops]\ntags: [x]\n",
            'suffix: a\nmodel: m\nchannels: ["#dev", #ops]\n',
        ):
            with self.subTest(text):
                self.assertProblem(self.agent, text, 3, "quote the channel")

    def test_a_prompt_cut_short_by_a_hash_gets_a_warning(self):
        self.agent("suffix: a\nsystem_prompt: fix bug #12 now\n")
        self.assertIn("ends before #12", self.warnings[0].message)

    def test_unknown_keys_go_to_the_backend_as_typed(self):
        agent = self.agent("suffix: a\nacp_command: [go, 1.10]\nprovider: {type: no}\n")
        self.assertEqual(agent.options, {"acp_command": ["go", "1.10"], "provider": {"type": "no"}})
        self.assertEqual(self.warnings, [])

    def test_a_key_of_the_machine_gets_a_warning_unless_the_backend_has_it_too(self):
        text = "suffix: a\npoll_interval: 0\nsleep_start: off\ntelemetry: no\n"
        self.agent(text, backends={"claude": {"telemetry"}})
        self.assertEqual(
            [(each.line, each.message.rpartition(" ")[2]) for each in self.warnings],
            [(2, "server.yaml"), (3, "server.yaml")],
        )

    def test_a_near_miss_gets_a_warning(self):
        text = "suffix: a\nchanels: x\nacp_comand: y\nmodels: z\nagent: codex\n"
        self.agent(text, backends={"claude": {"acp_command", "models"}})
        self.assertEqual(
            [(each.line, each.message.rpartition(" ")[2]) for each in self.warnings],
            [(2, "channels?"), (3, "acp_command?"), (5, "backend")],
        )

    def test_anchors_share_settings(self):
        text = (
            "common: &c {backend: acp, model: x}\nagents:\n  - <<: *c\n    suffix: a\n    model: y"
        )
        agent = self.agent(text)
        self.assertEqual((agent.backend, agent.model, self.warnings), ("acp", "y", []))

    def test_a_setting_beside_the_list_is_not_dropped_in_silence(self):
        self.agent("permissions: deny\nagents:\n  - suffix: a\n")
        self.assertIn("permissions is ignored", self.warnings[0].message)

    def test_one_broken_agent_stops_no_other(self):
        text = "agents:\n  - suffix: a\n  - suffix: b\n    icon: x\n    icon: y\n"
        self.write(self.project / "culture.yaml", text)
        self.write(self.root / "c" / "culture.yaml", "suffix: [")
        agents = load_agents(
            self.machine("agents: {a: ../project, b: ../project, c: ../c, d: ../gone}")
        )
        self.assertEqual(agents["culture-a"].suffix, "a")
        self.assertIn("line 4 and again on line 5", str(agents["culture-b"]))
        self.assertIn("not valid YAML", str(agents["culture-c"]))
        self.assertIn("does not exist", str(agents["culture-d"]))

    def test_the_file_must_declare_the_registered_suffix(self):
        self.assertProblem(self.agent, "suffix: b", None, "declares b, not a")
        self.assertProblem(self.agent, "model: m", 1, "suffix:")

    def test_a_variable_is_in_no_message(self):
        error = self.assertRaises(ConfigError, self.agent, "suffix: a\nenv: {KEY: \u201chunter2}")
        self.assertNotIn("hunter2", str(error))

    def test_damaged_files_load_or_are_refused(self):
        generator = random.Random(1)
        pieces = [*" \t\n:-#[]{}\"'&*!|>%@,?\\\0", "<<: ", "!!set ", "agents: ", "\n  ", '"\\U9']
        samples = [(self.machine, FULL), (self.machine, LEGACY.format(self.project))]
        samples += [(self.agent, FLAT), (lambda text: self.agent(text, "writer"), LISTED)]
        refused = 0
        for load, text in samples * 50:
            for _ in range(2):
                at = generator.randrange(len(text))
                text = text[:at] + generator.choice(pieces) + text[at + generator.randrange(9) :]
            try:
                load(text.encode())
            except ConfigError:
                refused += 1
        self.assertTrue(0 < refused < 200)


class LegacyTests(FilesCase):
    def test_agents_yaml_loads_as_it_is(self):
        self.write(self.home / "agents.yaml", LEGACY.format(self.project))
        first, second = load_agents(load_machine(), self.warnings.append).values()
        self.assertEqual((first.suffix, first.channels), ("copilot", ("#general", "#benchmarks")))
        self.assertEqual((second.nick, second.backend), ("spark-copilot2", "copilot"))
        self.assertEqual((second.model, second.options), (None, {}))
        (warning,) = self.warnings
        self.assertIn("copilot2 names no backend, so it runs on copilot", warning.message)

    def test_an_agent_needs_a_nick_and_a_directory(self):
        problems = self.problems(self.machine, "agents:\n  - nick: culture-a\n  - directory: /\n")
        self.assertEqual([line for line, _ in problems], [2, 3])
