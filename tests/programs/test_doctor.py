"""``culture doctor`` against real daemons."""

import json
import os
import signal

from tests.cli import test_doctor

# `culture doctor`, with less patience.
HASTY = (
    "import sys, culture.cli, culture.cli.doctor.network as network\n"
    "network.PROBE_SECONDS = 0.5\n"
    "sys.exit(culture.cli.main())"
)


class RunningTests(test_doctor.DoctorCase):
    def doctor(self, *words, status):
        return json.loads(self.run_culture("doctor", "--json", *words, status=status))

    def test_only_deep_calls_a_model(self):
        prompts = self.root / "prompts"
        self.declare_echo(env={"FAKE_ACP_LOG": str(prompts)})
        self.culture("up")
        self.assertFinding(self.doctor(status=0), "probe", "ok", "spark-a answered")
        self.assertFalse(prompts.exists())
        self.assertFinding(self.doctor("--deep", status=0), "probe", "ok", "model answered")
        self.assertIn("culture doctor", prompts.read_text())

        self.culture("agent", "sleep", "a")
        self.assertFinding(self.doctor("--deep", status=0), "probe", "warning", "is sleeping")
        self.write(self.home / "login.json", '{"account": "ori", "password": "forgotten"}')
        self.assertFinding(self.doctor(status=1), "probe", "problem", "password", "login.json")

    def test_a_model_that_fails_a_link_that_is_down_and_an_agent_that_hangs(self):
        error = {"error": {"code": -32603, "message": "out of credit"}}
        script = self.write(self.root / "script", json.dumps({"session/prompt": [error]}))
        self.declare_echo(env={"FAKE_ACP_SCRIPT": str(script)})
        self.write(self.home / "links/thor.secret", "long enough to pass").chmod(0o600)
        with (self.home / "server.yaml").open("a") as file:
            file.write("links: {thor: {}}\n")
        self.write(self.home / "bots/b/bot.yaml", "output: {channels: c}")
        self.write(self.home / "bots/b/handler.py", "import no_such_module")
        self.culture("up")
        findings = self.doctor("--deep", status=1)
        self.assertFinding(findings, "bots", "problem", "no_such_module", "bot inspect b")
        self.assertFinding(findings, "probe", "problem", "out of credit")
        self.assertFinding(findings, "links", "problem", "thor is down")

        pid = self.json("status", "a")["pid"]
        os.kill(pid, signal.SIGSTOP)
        self.addCleanup(os.kill, pid, signal.SIGCONT)
        hasty = self.spawn("doctor", "--json", code=HASTY)
        findings = json.loads(hasty.communicate(timeout=240)[0])
        self.assertFinding(findings, "probe", "problem", "spark-a did not answer a message")
