"""The config of links, and the --link flag."""

from twisted.python.usage import UsageError

from culture.config.home import Home
from culture.config.mesh import Link, link_flag
from culture.config.problems import ConfigError
from culture.server.federation.settings import read_plan
from culture.services.server import Options
from culture.testing.requirements import require_extra
from tests.config.files import FilesCase


class PlanTests(FilesCase):
    def plan(self, text, secret="a long enough secret\r\n", mode=0o600):
        home = Home.locate()
        for name in ("thor", "spark-two", "spark", "thor-b", "system"):
            home.create(home.link_secret(name).parent)
            home.link_secret(name).write_text(secret, "utf-8-sig")
            home.link_secret(name).chmod(mode)
        return read_plan(self.machine(f"server: {{name: spark}}\n{text}"), home)

    def assertRefused(self, text, *faults, **file):
        with self.assertRaises(ConfigError) as caught:
            self.plan(text, **file)
        for fault in faults:
            self.assertIn(fault, str(caught.exception))

    def test_a_secret_is_read_as_an_editor_saves_it(self):
        [link] = self.plan("links: {thor: {host: localhost}}").links
        self.assertEqual((link.secret, link.tls), ("a long enough secret", None))

    def test_tls_is_on_beyond_loopback_and_must_be_waived_to_be_off(self):
        self.assertIsNotNone(self.plan("links: {thor: {host: thor.example}}").links[0].tls)
        self.assertRefused("links: {thor: {host: thor.example, tls: off}}", "allow_plaintext")
        waived = "links: {thor: {host: thor.example, tls: off, allow_plaintext: yes}}"
        self.assertIsNone(self.plan(waived).links[0].tls)

    def test_names_that_overlap_are_refused_together(self):
        links = "links: {spark: {}, spark-two: {}, thor: {}, thor-b: {}, system: {}}"
        faults = ("spark is taken", "spark-two and spark overlap", "thor-b and thor", "system is")
        self.assertRefused(links, *faults)

    def test_a_secret_that_is_short_missing_or_readable_is_refused(self):
        self.assertRefused("links: {thor: {}}", "12 characters", secret="short")
        self.assertRefused("links: {thor: {}}", "chmod 600", mode=0o644)
        self.assertRefused("links: {odin: {}}", "odin.secret: No such file")

    def test_nats_needs_tls_beyond_loopback(self):
        require_extra("nats")
        self.assertRefused("mesh: {nats: {servers: 'nats://hub.example:4222'}}", "tls://")
        self.assertRefused("mesh: {nats: {servers: 'tls://a:b@hub.example:1'}}", "no password")
        self.assertIsNotNone(self.plan("mesh: {nats: {servers: 'tls://hub.example:4222'}}").nats)


class FlagTests(FilesCase):
    def test_it_is_repeatable_and_takes_ipv6_and_no_host(self):
        options = Options()
        options.parseOptions(["--link", "thor:[::1]:6667:pw:restricted", "--link=odin:::pw"])
        expected = {
            "thor": Link("::1", 6667, "restricted", secret="pw"),
            "odin": Link(None, 0, secret="pw"),
        }
        self.assertEqual(dict(map(link_flag, options["links"])), expected)

    def test_a_configured_peer_keeps_its_trust_unless_the_flag_gives_one(self):
        configured = {"thor": Link(trust="restricted")}
        for text, trust in (("thor:::pw", "restricted"), ("thor:::pw:full", "full")):
            self.assertEqual(link_flag(text, configured)[1].trust, trust)

    def test_an_error_does_not_quote_the_password(self):
        for text in (
            "thor:hunter2",
            "thor:h:hunter2:x",
            "thor:h:1:hunter2:restrcted",
            "1:h:1:hunter2",
            "thor:h::hunter2",
        ):
            with self.assertRaises(ValueError) as caught:
                link_flag(text)
            self.assertNotIn("hunter2", str(caught.exception))
        self.assertRaises(UsageError, Options().parseOptions, ["--link", "thor"])
