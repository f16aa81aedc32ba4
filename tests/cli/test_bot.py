import stat

import yaml

from tests.cli.commands import CommandCase

CREATE = ("bot", "create", "ci", "--channel", "builds", "--template", "{body.repo}: {body.status}")
BUILD = '{"repo": "api", "status": "@b failed"}'


class BotCommandTests(CommandCase):
    def setUp(self):
        super().setUp()
        self.write(self.home / "server.yaml", "server: {name: spark, http_port: 7999}\n")
        self.file = self.home / "bots/ci/bot.yaml"

    def trial(self, *words, status=0):
        """In a process of its own, as it runs the reactor."""
        process = self.spawn("bot", "test", *words)
        output, _ = process.communicate(timeout=120)
        self.assertEqual(process.returncode, status, output)
        return output

    def test_create_makes_a_secret_that_only_it_shows(self):
        made = self.culture(*CREATE).out
        secret = yaml.safe_load(self.file.read_text())["trigger"]["secret"]
        self.assertIn(f"URL:    http://localhost:7999/ci\nSecret: {secret}\n", made)
        self.assertEqual(stat.S_IMODE(self.file.stat().st_mode), 0o600)
        self.assertNotIn(secret, self.culture("bot", "inspect", "spark-ci").out)
        row = self.json("bot", "inspect", "ci")
        self.assertEqual(
            (row["state"], row["secret"], row["channels"]), ("stopped", True, ["#builds"])
        )

    def test_create_writes_nothing_that_would_not_load(self):
        error = self.culture(*CREATE, "--filter", "body.x = 1", status=2).err
        self.assertIn("compare with ==", error)
        self.assertIn("needs channels", self.culture("bot", "create", "ci", status=2).err)
        self.assertFalse(self.file.parent.exists())

    def test_create_makes_a_nightly_task_only_on_a_schedule(self):
        words = "bot", "create", "ci", "--owner", "ori", "--task-to", "a", "--template", "Lint"
        self.assertIn("never gets", self.culture(*words, status=2).err)
        self.culture(*words, "--every", "1d")
        self.assertEqual(self.json("bot", "inspect", "ci")["task_to"], "a")
        out = self.spawn("bot", "test", "ci").communicate()[0]
        self.assertIn("It would add a task for a: Lint", out)

    def test_create_takes_no_name_that_is_in_use(self):
        self.culture(*CREATE)
        self.write(
            self.home / "server.yaml", f"server: {{name: spark}}\nagents: {{a: {self.project}}}"
        )
        self.write(self.home / "login.json", '{"account": "ori", "password": "x"}')
        taken = {"spark-CI": "already a bot ci", "a": "is an agent", "ori": "your own account"}
        for name, words in taken.items():
            self.assertIn(
                words, self.culture("bot", "create", name, "--channel", "c", status=1).err
            )

    def test_list_shows_broken_bots_and_hides_archived_ones(self):
        self.assertIn("No bots", self.culture("bot", "list").out)
        self.culture("bot", "create", "tick", "--every", "5m", "--channel", "c")
        self.write(self.file, "output: {channels: c, dm_owner: maybe}")
        self.assertRegex(
            self.culture("bot", "list").out, r"ci +broken\ntick +stopped +schedule +#c"
        )
        self.assertIn(f"{self.file}:1: output.dm_owner", self.culture("bot", "inspect", "ci").out)
        self.culture("bot", "archive", "ci")
        self.assertEqual([row["name"] for row in self.json("bot", "list")], ["tick"])
        self.assertEqual(self.json("bot", "list", "--all")[0]["state"], "archived")
        self.culture("bot", "unarchive", "ci")
        self.assertEqual(len(self.json("bot", "list")), 2)

    def test_an_unknown_bot_gets_the_known_ones(self):
        self.culture(*CREATE)
        self.assertIn("the bots are ci", self.culture("bot", "archive", "../cd", status=1).err)

    def test_a_trial_shows_what_would_be_posted(self):
        self.culture(*CREATE, "--mention", "a", "--filter", "headers.x-kind == 'run'")
        self.assertIn("filter is false", self.culture("bot", "test", "ci", "--data", BUILD).out)
        shown = self.trial("ci", "--data", BUILD, "--header", "X-Kind: run")
        self.assertEqual(shown, "#builds: @a api: @\u2060b failed\n")

    def test_a_trial_runs_an_async_handler_on_an_event(self):
        self.culture("bot", "create", "ci", "--trigger", "event", "--filter", "type == 'message'")
        handler = """
            from twisted.internet import reactor, task

            async def handle(fields):
                await task.deferLater(reactor, 0)
                return fields["event"]["nick"]
        """
        self.write(self.file.with_name("handler.py"), handler)
        sample = self.write(self.root / "event.json", '\ufeff{"type": "message", "channel": "#c"}')
        self.assertEqual(self.trial("ci", "--file", sample), "#c: someone\n")

    def test_a_bad_sample_is_told_why(self):
        self.culture(*CREATE)
        self.assertIn("--data or --file", self.culture("bot", "test", "ci", status=2).err)
        self.assertIn("not JSON", self.culture("bot", "test", "ci", "--data", "{x}", status=1).err)
