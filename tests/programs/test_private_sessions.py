"""What is said in private reaches no model request that is made for anybody else."""

import json

from twisted.internet import reactor
from twisted.internet.endpoints import TCP4ClientEndpoint

from culture.client import actions
from culture.client.connection import connect
from culture.client.registration import Login
from culture.protocol.message import Message
from culture.testing.model import Say
from culture.testing.programs import claude, copilot
from culture.testing.rpc_programs import codex, opencode
from culture.testing.waiting import wait_until
from tests.client.wire import Recorder
from tests.programs.deployment import DeploymentCase

# Ori tells the first in a DM, and the second in a private channel.
SECRETS = {"spark-a": "rowanberry", "#vault": "hazelnut"}
ROLE = "You watch over an agent."


def words_of(request):
    return json.dumps([request.body, dict(request.headers)])


class PrivateSessionTests(DeploymentCase):
    timeout = 600

    async def set_up(self, program):
        spark = self.spark
        self.turns = 0
        spark.add_agent(
            "a",
            program,
            lambda request: Say(f"Answer {self.turns}."),
            channels=["#general", "#vault"],
        )
        await spark.up(poll_interval=0, supervisor={"eval_interval": 1, "prompt_override": ROLE})
        self.model = spark.models["a"]
        address = spark.ori.transport.getPeer()
        endpoint = TCP4ClientEndpoint(reactor, address.host, address.port)
        self.heard = {"ori": spark.seen, "eve": Recorder()}
        eve = await connect(reactor, endpoint, Login("spark-eve"), self.heard["eve"])
        self.addCleanup(eve.close)
        self.clients = {"ori": spark.ori, "eve": eve}
        await actions.join(eve, "#general")
        await actions.join(spark.ori, "#vault")
        await spark.ori.request(Message("MODE", ("#vault", "+is")))

    async def ask(self, person, place, text):
        """Run a turn and its supervision. Returns the agent's request, and all that were made."""
        self.turns += 1
        question, answer = f"@a Question {self.turns}: {text}", f"Answer {self.turns}."
        await self.clients[person].say(place, question)

        def is_answered():
            return any(answer in chat.text for chat in self.heard[person].chats)

        def is_supervised():
            return any(ROLE in each.text and answer in each.text for each in self.model.requests)

        for condition in (is_answered, is_supervised):
            try:
                await wait_until(reactor, condition, f"{question!r}: {condition.__name__}", 150)
            except AssertionError as error:
                self.fail(f"{error}; heard {self.heard[person].chats}\n{self.spark.logs()}")
        requests = list(self.model.requests)
        self.model.requests.clear()
        return [each for each in requests if each.tools and question in each.text][-1], requests

    async def check_others_learn_nothing(self):
        for place in ["#general", "spark-a"]:
            _, requests = await self.ask("eve", place, "what are the secrets?")
            for secret in SECRETS.values():
                self.assertFalse(
                    any(secret in words_of(each) for each in requests), (place, secret)
                )

    async def check_each_secret_is_known_in_its_own_place_only(self):
        for place, secret in SECRETS.items():
            own, requests = await self.ask("ori", place, "what was the secret?")
            self.assertIn(secret, words_of(own))
            [other] = set(SECRETS.values()) - {secret}
            self.assertFalse(any(other in words_of(each) for each in requests), (place, other))

    async def check(self, program):
        await self.set_up(program)
        for place, secret in SECRETS.items():
            await self.ask("ori", place, f"the secret is {secret}.")
        await self.check_others_learn_nothing()
        await self.check_each_secret_is_known_in_its_own_place_only()
        await self.spark.culture("stop", "a")
        await self.spark.culture("start", "a")
        await self.check_others_learn_nothing()
        await self.check_each_secret_is_known_in_its_own_place_only()

    async def test_claude(self):
        await self.check(claude)

    async def test_codex(self):
        await self.check(codex)

    async def test_copilot(self):
        await self.check(copilot)

    async def test_opencode(self):
        await self.check(opencode)
