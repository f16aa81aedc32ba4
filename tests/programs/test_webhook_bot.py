"""The examples of docs/bots.md, on real daemons."""

import hmac
import json
import re
from pathlib import Path

import yaml
from treq.client import HTTPClient
from twisted.internet import reactor
from twisted.web.client import Agent

from culture.client import actions
from culture.protocol.extensions import REPLY
from culture.testing.model import Say, Shell
from culture.testing.programs import claude
from tests.programs.deployment import DeploymentCase

PAGE = (Path(__file__).resolve().parents[2] / "docs/bots.md").read_text()
DEFINITION = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[0]
HANDLER, PLUGIN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def workflow_run(conclusion):
    run = {
        "name": "Tests",
        "display_title": "Ask @b for help",
        "conclusion": conclusion,
        "html_url": "https://github.com/acme/api/actions/runs/7",
    }
    body = {"action": "completed", "workflow_run": run, "repository": {"full_name": "acme/api"}}
    return json.dumps(body).encode()


async def deliver(url, secret, delivery, body):
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "workflow_run",
        "X-GitHub-Delivery": delivery,
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
    }
    response = await HTTPClient(Agent(reactor)).post(url, data=body, headers=headers)
    await response.content()
    return response.code


def investigate(request):
    if request.results:
        return Say(f"The log says: {request.results[0].strip()}")
    return Shell("cat build.log")


class ExampleTests(DeploymentCase):
    async def create(self, *words):
        made = await self.spark.culture("bot", "create", "ci", "--channel", "#builds", *words)
        await actions.join(self.spark.ori, "#builds")
        return re.search(r"URL: +(\S+)\nSecret: (\S+)", made).groups()

    async def test_a_failed_build_is_posted_and_an_agent_looks_into_it(self):
        spark = self.spark
        spark.add_agent("a", claude, investigate, channels=["#builds"])
        spark.add_agent("b", claude, lambda request: Say("Unasked."), channels=["#builds"])
        (spark.directories["a"] / "build.log").write_text("ImportError in parser.py\n")
        await spark.up(poll_interval=0)
        url, secret = await self.create("--owner", "ori", "--mention", "spark-a")
        placeholder = yaml.safe_load(DEFINITION)["trigger"]["secret"]
        (spark.home.bots / "ci/bot.yaml").write_text(DEFINITION.replace(placeholder, secret))

        failed = workflow_run("failure")
        self.assertEqual(await deliver(url, "a wrong secret", "1", failed), 401)
        self.assertEqual(await deliver(url, secret, "2", workflow_run("success")), 200)
        for _ in range(2):
            self.assertEqual(await deliver(url, secret, "3", failed), 200)
        answer = await spark.hear("a", "The log says: ImportError in parser.py")

        [posted] = [chat for chat in spark.seen.chats if chat.sender == "spark-ci"]
        self.assertTrue(posted.text.startswith("@spark-a Tests failed in acme/api"), posted.text)
        self.assertEqual((answer.target, answer.tags[REPLY]), ("#builds", posted.msgid))
        self.assertIn("actions/runs/7", spark.models["a"].requests[-1].text)
        self.assertEqual(list(spark.models["b"].requests), [])
        welcome = next(c for c in spark.seen.chats if c.text.startswith("Welcome to #builds"))
        self.assertIn("spark-a, spark-b", welcome.text)
        [row] = json.loads(await spark.culture("bot", "list", "--json"))
        self.assertEqual((row["state"], row["runs"]), ("running", 1))
        self.assertNotIn(secret, spark.logs())

    async def test_the_handler_and_the_plugin(self):
        spark = self.spark
        plugins = spark.root / "package/twisted/plugins"
        plugins.mkdir(parents=True)
        (plugins / "echo_bot.py").write_text(PLUGIN)
        spark.environment["PYTHONPATH"] = str(spark.root / "package")
        spark.add_agent("a", claude, investigate)
        await spark.up()
        await spark.ori.say("spark-echo", "Hello?")
        self.assertEqual((await spark.hear("echo", "Hello?")).target, "spark-ori")

        url, secret = await self.create()
        (spark.home.bots / "ci/handler.py").write_text(HANDLER)
        jobs = [{"name": "lint", "ok": False}, {"name": "test", "ok": True}]
        await deliver(url, secret, "1", json.dumps({"jobs": jobs}).encode())
        self.assertEqual((await spark.hear("ci", "Failed")).text, "Failed: lint")
