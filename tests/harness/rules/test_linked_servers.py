"""Whose word counts, among the users of other servers."""

from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from culture.config.agent import AgentConfig
from culture.config.server import ServerConfig
from culture.harness.control.authority import Authority
from culture.harness.requests.chains import Chain
from culture.protocol.chat import Chat
from culture.protocol.extensions import AGENT, CHAIN, RESTRICTED


def authority(**settings):
    agent = AgentConfig(suffix="a", nick="spark-a", directory=Path(), **settings)
    return Authority(ServerConfig(name="spark"), agent, {"spark-ori"})


def from_thor(**tags):
    return Chat(
        "thor-bob", "#ops", "@spark-a go", "1.thor", 0, tags={"account": "thor-bob", **tags}
    )


TRUSTED, DISTRUSTED = from_thor(), from_thor(**{RESTRICTED: ""})


class LinkedServerTests(SynchronousTestCase):
    def test_a_trusted_servers_user_may_ask_and_owns_only_if_named(self):
        self.assertTrue(authority().may_ask(TRUSTED))
        self.assertFalse(authority().is_owner(TRUSTED))
        self.assertFalse(authority(owners=("bob",)).is_owner(TRUSTED))
        self.assertTrue(authority(owners=("thor-bob",)).is_owner(TRUSTED))

    def test_a_restricted_servers_user_must_be_named_in_allow_from(self):
        for settings in ({}, {"allow_from": ("*",)}, {"owners": ("thor-bob",)}):
            self.assertFalse(authority(**settings).may_ask(DISTRUSTED))
            self.assertFalse(authority(**settings).is_owner(DISTRUSTED))
        named = authority(allow_from=("thor-bob",), owners=("thor-bob",))
        self.assertTrue(named.may_ask(DISTRUSTED) and named.is_owner(DISTRUSTED))

    def test_a_restricted_servers_agent_cannot_borrow_an_owners_name(self):
        tags = {AGENT: "", CHAIN: "1,spark-ori,root"}
        self.assertTrue(authority().ruling(Chain.of(from_thor(**tags))))
        self.assertIsNone(authority().ruling(Chain.of(from_thor(**tags, **{RESTRICTED: ""}))))
