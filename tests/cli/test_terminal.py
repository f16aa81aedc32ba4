import contextlib
import json
import os
import pty
import subprocess
import sys

from culture.testing.requirements import require_program
from tests.cli.daemons import ProcessCase


class TerminalTests(ProcessCase):
    def setUp(self):
        super().setUp()
        self.declare_echo(tags=["[red]\x1b[2J"])
        self.configure(f"a: {self.project}")

    def on_a_terminal(self, *words):
        screen, terminal = pty.openpty()
        command = [sys.executable, "-m", "culture", *words]
        environment = os.environ | {"TERM": "xterm"}
        with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
            os.close(terminal)
            shown = b""
            with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
                while data := file.read(4096):
                    shown += data
        return shown.decode()

    def test_colour_is_only_for_a_terminal_and_text_stays_text(self):
        plain, coloured = self.culture("status").out, self.on_a_terminal("status")
        self.assertRegex(plain, r"AGENT +STATE +BACKEND +TAGS\nspark-a +stopped +acp +\[red\]")
        self.assertNotIn("\x1b", plain)
        self.assertIn("\x1b[2mstopped", coloured)
        self.assertNotIn("\x1b[2J", coloured)

    def test_progress_is_a_spinner_on_a_terminal_and_a_line_elsewhere(self):
        self.assertRegex(
            self.on_a_terminal("server", "start"), r"Starting the server.*(?s:.*)\x1b\[2K"
        )
        self.assertEqual(self.culture("start").err, "Starting spark-a...\n")

    def test_bash_completes_commands_options_and_agents(self):
        script = self.write(self.root / "complete", self.culture("completion", "bash").out)
        program = f"""
            culture() {{ "$PYTHON" -m culture "$@"; }}
            source {script}
            COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            $(complete -p culture | sed 's/.*-F \\([^ ]*\\).*/\\1/')
            echo "${{COMPREPLY[*]}}"
        """
        for line, expected in (
            ("doc", "doctor"),
            ("agents unr", "unregister"),
            ("channel read --fo", "--follow"),
            ("agent logs ", "a"),
        ):
            words = [require_program("bash"), "-c", program, "bash", "culture", *line.split(" ")]
            environment = os.environ | {"PYTHON": sys.executable}
            offered = subprocess.check_output(words, text=True, env=environment)
            self.assertEqual(offered.strip(), expected)

    def test_following_a_channel_misses_nothing_and_repeats_nothing(self):
        self.culture("up")
        for text in ("zero", "one"):
            self.run_culture("channel", "message", "#general", text)
        person = self.spawn("channel", "read", "#general", "--limit", 1, "--follow", "--json")
        self.assertEqual(json.loads(person.stdout.readline())["text"], "one")
        os.environ["CULTURE_NICK"] = "spark-a"
        without_twisted = (
            "import sys, culture.cli; sys.modules['twisted'] = None; culture.cli.main()"
        )
        agent = self.spawn("channel", "read", "#general", "-f", code=without_twisted)
        del os.environ["CULTURE_NICK"]

        self.culture("server", "stop")
        self.assertIn("trying again", person.stdout.readline())
        self.culture("server", "start")
        for text in ("two", "three"):
            self.run_culture("channel", "message", "#general", text)
            self.assertEqual(json.loads(person.stdout.readline())["text"], text)
        lines = (line for line in agent.stdout if "<spark-ori>" in line)
        heard = [next(lines).split()[-1] for _ in range(4)]
        self.assertEqual(heard, ["zero", "one", "two", "three"])
        self.assertIn("does not exist", self.run_culture("channel", "read", "#x", "-f", status=1))
