"""Files that were written for an older Culture keep their meaning, or say what is unsupported."""

from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.config.mesh import Link
from culture.config.registry import Manifest
from culture.server.federation.settings import read_plan
from tests.cli.commands import CommandCase

LINKS = """\
links:
  - name: thor
    host: 127.0.0.1
    port: 6668
    password: a long enough secret
    trust: restricted
  - {name: odin, password: 000000000012}
"""


class LegacyEntryTests(CommandCase):
    def legacy(self, keys, server="server: {name: spark}\n"):
        text = f"{server}agents:\n  - {{directory: {self.project}, {keys}}}\n"
        return self.write(self.home / "agents.yaml", text)

    def test_with_no_backend_the_other_keys_decide(self):
        for keys, backend in [
            ("model: claude-opus-4-6", "claude"),
            ("model: sonnet", "claude"),
            ("model: claude-opus-4.6", "copilot"),
            ("model: claude-sonnet-4", "copilot"),
            ("model: gpt-4.1", "copilot"),
            ("model: claude-opus-4-6, acp_command: cline", "acp"),
            ("model: claude-opus-4-6, agent: copilot", "copilot"),
            ("model: claude-opus-4-6, backend: codex", "codex"),
        ]:
            self.legacy(f"nick: spark-a, {keys}")
            self.assertEqual(load_agent(load_machine(), "a").backend, backend, keys)

    def test_the_migration_says_which_backend_it_chose(self):
        self.legacy("nick: spark-a, model: claude-opus-4-6")
        said = self.culture("agent", "migrate").out
        self.assertIn("runs on claude, since its model is claude-opus-4-6", said)
        self.assertIn("backend: claude", (self.project / "culture.yaml").read_text())

    def test_a_nick_of_another_server_is_named_and_not_changed(self):
        for server in ("", "server: {name: thor}\n"):
            path = self.legacy("nick: spark-codex, agent: codex", server)
            said = self.culture("agent", "migrate", status=78).err
            self.assertIn("set server.name to spark", said)
            self.assertTrue(path.exists())
        self.legacy("nick: spark-codex, agent: codex")
        self.assertEqual([row["nick"] for row in self.json("status")["agents"]], ["spark-codex"])

    def test_a_move_to_a_server_of_another_name_is_told(self):
        self.legacy("nick: spark-a, agent: codex")
        self.machine("server: {name: thor}")
        self.assertIn("start with thor-, not spark-", self.culture("agent", "migrate").out)


class ListedLinkTests(CommandCase):
    def test_a_list_of_links_is_read(self):
        machine = self.machine(LINKS)
        thor = Link("127.0.0.1", 6668, "restricted", secret="a long enough secret")
        self.assertEqual(machine.links, {"thor": thor, "odin": Link(secret="000000000012")})
        secrets = [link.secret for link in read_plan(machine, Home.locate()).links]
        self.assertEqual((secrets, self.warnings), ([thor.secret, "000000000012"], []))

    def test_an_empty_list_is_an_empty_block(self):
        machine = self.machine("links: []\nsystem_bots: []\nwebhooks: []\nagents: []\n")
        self.assertEqual((machine.links, machine.webhooks.irc_channel), ({}, "#alerts"))
        manifest = Manifest.open(machine.path)
        manifest.put(("links", "thor", "trust"), "own")
        self.assertEqual(manifest.machine.links, {"thor": Link(trust="own")})

    def test_a_faulty_entry_is_named(self):
        self.assertProblem(self.machine, "links:\n  - host: thor\n", 2, "needs name")
        self.assertProblem(self.machine, "links:\n  - name: a\n  - name: a\n", 3, "twice")
        ((_, message),) = self.problems(self.machine, "links: [{name: a, password: \u201chunter2}]")
        self.assertNotIn("hunter2", message)

    def test_a_command_leaves_the_list_alone_and_says_what_to_do(self):
        path = self.machine(LINKS).path
        said = self.culture("link", "invite", "loki", "--host", "localhost", status=78).err
        self.assertIn("make each a block under its name", said)
        self.assertEqual(path.read_text(), LINKS)


class UnsupportedTests(CommandCase):
    def test_a_backend_that_is_not_installed_is_named(self):
        self.agent("suffix: a\nbackend: colleague\n")
        words = "culture.yaml:2: the backend colleague is not installed"
        self.assertIn(words, self.culture("agent", "register", self.project, status=78).err)
        self.assertIn(words, self.culture("status").out)
        self.assertEqual(self.json("status")["agents"][0]["state"], "misconfigured")

    def test_a_key_that_nothing_reads_gets_a_warning(self):
        self.agent("suffix: a\ntoken_budget: 1000\nacp_command: x\nclaude_command: y\nzest: 1\n")
        for words in (["agent", "register", self.project], ["status"]):
            self.assertEqual(
                [line.partition(" reads ")[2] for line in self.culture(*words).err.splitlines()],
                [
                    "token_budget; did you mean budget.tokens?",
                    "acp_command; it is for the backend acp",
                    "zest; it has no effect",
                ],
            )

    def test_a_key_for_the_supervisors_backend_gets_none(self):
        self.agent("suffix: a\nacp_command: x\n")
        self.machine(f"supervisor: {{backend: acp}}\nagents: {{a: {self.project}}}")
        self.assertEqual(self.culture("status").err, "")
