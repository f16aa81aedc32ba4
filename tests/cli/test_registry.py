import stat

from culture.config.loading import load_agent, load_agents, load_machine
from tests.cli.commands import CommandCase
from tests.config.test_agents import LEGACY, LISTED

COMMENTED = """\
# My machine.
agents:
  # The first one.
  old: /srv/old  # Keep.

# Nights.
sleep_start: 23:00
"""


class RegisterTests(CommandCase):
    def test_several_at_once_keep_comments_order_and_each_other(self):
        config = self.write(self.home / "server.yaml", COMMENTED)
        names = ["a", "b", "no", "d"]
        for name in names:
            self.write(self.root / name / "culture.yaml", f"suffix: {name}\n")
        processes = [self.spawn("agent", "register", name) for name in names]
        self.assertEqual([process.wait(120) for process in processes], [0] * 4)
        self.assertEqual(set(load_machine().agents), {"old", *names})
        kept = [line for line in config.read_text().splitlines() if str(self.root) not in line]
        self.assertEqual(kept, COMMENTED.splitlines())

    def test_unregistering_restores_the_file(self):
        config = self.write(self.home / "server.yaml", COMMENTED)
        self.write(self.project / "culture.yaml", "suffix: a\n")
        out = self.culture("agent", "register", self.project).out
        self.assertEqual(out, f"Registered a → {self.project}\n")
        self.assertIn("Already", self.culture("agent", "register", self.project).out)
        self.culture("agent", "unregister", "culture-a")
        self.assertEqual(config.read_text(), COMMENTED)
        self.assertIn("the agents are old", self.culture("agent", "unregister", "a", status=1).err)

    def test_a_list_is_registered_whole_or_by_suffix(self):
        path = self.write(self.project / "culture.yaml", LISTED)
        self.culture("agent", "register", path, "--suffix", "reviewer")
        self.assertEqual(list(load_machine().agents), ["reviewer"])
        self.culture("agent", "register", self.project)
        self.assertEqual(list(load_machine().agents), ["reviewer", "writer"])

    def test_a_taken_suffix_or_a_broken_file_changes_nothing(self):
        config = self.write(self.home / "server.yaml", COMMENTED)
        for text, cause in {
            "agents:\n- suffix: new\n- suffix: old\n": "already has an agent old",
            "suffix: a\nchannels:\n- #ops\n": "quote the channel",
        }.items():
            self.write(self.project / "culture.yaml", text)
            self.assertIn(cause, self.culture("agent", "register", self.project, status=78).err)
            self.assertEqual(config.read_text(), COMMENTED)

    def test_a_directory_with_no_file_says_how_to_make_one(self):
        self.assertIn("agent create", self.culture("agent", "register", self.project, status=1).err)

    def test_a_linked_config_stays_a_link_with_its_mode(self):
        real = self.write(self.root / "dotfiles" / "server.yaml", COMMENTED)
        real.chmod(0o640)
        self.home.mkdir()
        (self.home / "server.yaml").symlink_to(real)
        self.culture("agent", "unregister", "old")
        self.assertNotIn("old:", real.read_text())
        self.assertEqual(stat.S_IMODE(real.stat().st_mode), 0o640)


class CreateTests(CommandCase):
    def create(self, *words, status=0):
        return self.culture("agent", "create", "--directory", self.project, *words, status=status)

    def test_flags_reach_the_agent_as_typed(self):
        prompt = "Review: fix #12.\n\n  Be brief."
        self.create("no", "--model", "4.10", "--channel", "ops", "--system-prompt", prompt)
        agent = load_agent(load_machine(), "culture-no")
        self.assertEqual((agent.model, agent.channels), ("4.10", ("#ops",)))
        self.assertEqual(agent.system_prompt, prompt)

    def test_the_first_config_is_private_and_changes_no_default(self):
        defaults = load_machine()
        self.create("a")
        machine = load_machine()
        self.assertEqual(
            (machine.server, machine.sleep_start), (defaults.server, defaults.sleep_start)
        )
        self.assertEqual(stat.S_IMODE(machine.path.stat().st_mode), 0o600)

    def test_more_agents_join_the_first_in_its_file(self):
        self.write(self.project / "culture.yaml", "# Ours\nsuffix: a\nmodel: m  # Cheap\n")
        self.create("b", "--backend", "codex")
        self.create("culture-c")
        self.culture("agent", "register", self.project)
        agents = load_agents(load_machine())
        self.assertEqual((agents["culture-a"].model, agents["culture-b"].backend), ("m", "codex"))
        self.assertEqual(agents["culture-c"].suffix, "c")
        self.assertIn("model: m  # Cheap", (self.project / "culture.yaml").read_text())

    def test_bad_requests_write_nothing(self):
        self.assertIn("use one of", self.create("a", "--backend", "clod", status=1).err)
        self.assertIn("no spaces", self.create("a b", status=2).err)
        self.assertIn("shorten", self.create("a" * 45, status=78).err)
        self.assertEqual(list(self.project.iterdir()), [])

    def test_an_agent_cannot_take_the_name_of_the_users_account(self):
        self.write(self.home / "login.json", '{"account": "ori", "password": "x"}')
        created = self.culture("agent", "create", "Ori", "--directory", self.project, status=1)
        self.write(self.project / "culture.yaml", "suffix: ori\n")
        for outcome in (created, self.culture("agent", "register", self.project, status=1)):
            self.assertIn("your own account", outcome.err)

    def test_nor_that_of_a_bot(self):
        self.write(self.home / "bots/ci/bot.yaml", "output: {channels: c}")
        created = self.create("CI", status=1)
        self.write(self.project / "culture.yaml", "suffix: ci\n")
        for outcome in (created, self.culture("agent", "register", self.project, status=1)):
            self.assertIn("already a bot ci", outcome.err)

    def test_an_agent_is_not_overwritten(self):
        self.create("a", "--model", "m")
        self.assertRegex(self.create("A", status=1).err, "declares a already.*`culture reload`")


class ArchiveTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.write(self.project / "culture.yaml", LISTED + "    tags: [night]\n    icon: 🦉\n")
        self.culture("agent", "register", self.project)

    def listed(self, *options):
        return {row["nick"]: row["state"] for row in self.json("status", *options)["agents"]}

    def test_an_archived_agent_is_hidden_and_not_started(self):
        self.culture("agent", "archive", "writer")
        self.assertEqual(self.listed(), {"culture-reviewer": "stopped"})
        self.assertEqual(self.listed("--all")["culture-writer"], "archived")
        self.assertIn("unarchive writer", self.culture("start", "writer", status=1).err)
        self.culture("agent", "unarchive", "culture-writer")
        self.assertEqual(self.listed()["culture-writer"], "stopped")

    def test_tags_filter_the_listing_and_icons_show(self):
        self.assertEqual(list(self.listed("--tag", "night")), ["culture-reviewer"])
        self.assertIn("🦉 culture-reviewer", self.culture("agents", "status").out)

    def test_a_broken_agent_is_listed_with_its_error(self):
        self.write(self.project / "culture.yaml", LISTED + "    max_hops: many\n")
        self.assertEqual(list(self.listed().values()), ["stopped", "misconfigured"])
        self.assertIn("culture.yaml:15: max_hops", self.culture("status").out)


class MigrationTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.text = LEGACY.format(self.project)
        self.legacy = self.write(self.home / "agents.yaml", self.text)

    def test_any_command_migrates_and_nothing_changes_meaning(self):
        before = load_agents(load_machine())
        self.assertIn("Migrated", self.culture("status").err)
        machine = load_machine()
        self.assertEqual((machine.path.name, machine.legacy), ("server.yaml", False))
        self.assertEqual((load_agents(machine), machine.buffer_size), (before, 200))
        self.assertIn("# The start of every nick", machine.path.read_text())
        self.assertEqual((self.home / "agents.yaml.bak").read_text(), self.text)
        self.assertIn("Nothing to migrate", self.culture("agent", "migrate").out)

    def test_an_existing_entry_and_an_older_backup_stand(self):
        self.write(self.project / "culture.yaml", "suffix: copilot\nmodel: mine\n")
        older = self.write(self.home / "agents.yaml.bak", "older")
        self.assertIn("declares copilot already", self.culture("agent", "migrate").out)
        agents = load_agents(load_machine())
        self.assertEqual(agents["spark-copilot"].model, "mine")
        self.assertEqual(agents["spark-copilot2"].channels, ("#experimental",))
        self.assertEqual(older.read_text(), "older")

    def test_a_named_file_is_converted_in_place(self):
        named = self.legacy.rename(self.root / "mine.yaml")
        for _ in range(2):
            self.assertEqual(len(self.json("status", "--config", named)["agents"]), 2)
        self.assertFalse(load_machine(named).legacy)

    def test_an_existing_server_yaml_gains_the_agents(self):
        self.write(self.home / "server.yaml", COMMENTED)
        self.culture("agent", "migrate")
        self.assertEqual(list(load_machine().agents), ["old", "copilot", "copilot2"])

    def test_a_file_that_cannot_be_migrated_is_left_whole_and_still_used(self):
        text = self.text.replace("buffer_size: 200", "  - {nick: spark-c, directory: /no/where}")
        self.write(self.legacy, text)
        self.assertIn("/no/where", self.culture("agent", "migrate", status=78).err)
        self.assertEqual(len(self.json("status")["agents"]), 3)
        self.assertEqual((self.legacy.read_text(), list(self.project.iterdir())), (text, []))
