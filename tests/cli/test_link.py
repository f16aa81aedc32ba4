"""``culture link`` and ``culture mesh``, between two homes on this machine."""

import json
import os
from pathlib import Path
from unittest import mock

import psutil

from culture.cli.daemons.processes import polling
from culture.cli.link.invitation import Invitation
from culture.client.mesh import missing_links
from culture.config.loading import load_machine
from culture.config.registry import Manifest
from tests.cli.commands import CommandCase
from tests.net.ports import free_ports


class LinkTests(CommandCase):
    def on(self, machine):
        return mock.patch.dict(os.environ, CULTURE_HOME=str(self.root / machine))

    def invite(self, *more, status=0):
        with self.on("spark"):
            words = ("link", "invite", "thor", "--name", "spark", "--host", "127.0.0.1", *more)
            return self.culture(*words, status=status)

    def start(self, machine, *flags):
        """On free ports, and on loopback alone."""
        with self.on(machine):
            port, http_port = free_ports(2)
            manifest = Manifest.open(self.root / machine / "server.yaml")
            for key, value in (("name", machine), ("port", port), ("http_port", http_port)):
                manifest.put(("server", key), value)
            (self.root / machine).mkdir(exist_ok=True)
            manifest.save()
            self.addCleanup(self.stop, machine)
            self.culture("server", "start", *flags)
            return self.json("server", "status")

    def stop(self, machine):
        with self.on(machine):
            self.culture("server", "stop")

    def ask(self, machine, *words):
        """In a process of its own, since it runs the reactor."""
        with self.on(machine):
            return self.spawn(*words).communicate(timeout=120)[0]

    def peer_once(self, machine, wanted):
        for _ in polling(60):
            [peer] = json.loads(self.ask(machine, "link", "list", "--json"))["peers"]
            if wanted in f"{peer['state']} {peer['reason']}":
                return peer
        return self.fail(peer)

    def test_an_invitation_links_two_servers_over_pinned_tls(self):
        (self.root / "spark").mkdir()
        tls = f"{{host: 127.0.0.1, port: {free_ports(1)[0]}}}"
        (self.root / "spark/server.yaml").write_text(f"server:\n  name: spark\n  tls: {tls}\n")
        [invitation] = self.invite().out.splitlines()
        with self.on("thor"):
            self.culture("link", "join", f" '{invitation[:50]}\r\n  {invitation[50:]}'\n")
        for path in ("spark/links/thor.secret", "thor/links/spark.secret", "spark/tls/key.pem"):
            self.assertEqual((self.root / path).stat().st_mode & 0o777, 0o600)
        self.start("spark")
        self.start("thor")
        self.assertEqual(self.peer_once("thor", "up None")["trust"], "full")
        self.assertRegex(self.ask("spark", "mesh", "overview"), r"thor +up +spark")
        with self.on("spark"):
            self.culture("server", "stop")
            self.culture("tls", "--force")
        self.start("spark")
        self.peer_once("thor", "TLS verification failed")

    def test_running_servers_take_up_an_invitation_with_no_restart(self):
        (self.root / "spark").mkdir()
        tls = f"{{host: 127.0.0.1, port: {free_ports(1)[0]}}}"
        (self.root / "spark/server.yaml").write_text(f"server:\n  name: spark\n  tls: {tls}\n")
        self.start("spark")
        self.start("thor")
        for again in ((), ("--force",)):
            invited = self.invite(*again)
            self.assertIn("spark has taken it up", invited.err)
            with self.on("thor"):
                joined = self.culture("link", "join", invited.out.strip(), *again)
            self.assertIn("thor has taken it up", joined.out)
            self.peer_once("thor", "up None")

    def test_the_flag_links_two_servers_and_keeps_the_password_off_the_command_line(self):
        port = self.start("spark", "--link", "thor:::a-long-password")["port"]
        link = f"spark:127.0.0.1:{port}:a-long-password:restricted"
        thor = self.start("thor", "--link", link)
        self.assertEqual(self.peer_once("thor", "up None")["trust"], "restricted")
        self.assertNotIn("a-long-password", " ".join(psutil.Process(thor["pid"]).cmdline()))

    def test_a_first_invitation_opens_a_tls_listener_and_says_so(self):
        self.assertIn("TLS on 0.0.0.0 port 6697", self.invite("--trust", "restricted").err)
        machine = load_machine(Path(self.root / "spark/server.yaml"))
        self.assertEqual(
            (machine.server.host, machine.links["thor"].trust), ("localhost", "restricted")
        )

    def trusts(self):
        spark, thor = (load_machine(self.root / each / "server.yaml") for each in ("spark", "thor"))
        return spark.links["thor"].trust, thor.links["spark"].trust

    def join(self, invitation, *more):
        with self.on("thor"):
            return self.culture("link", "join", invitation, *more).out

    def test_an_own_invitation_makes_both_sides_own_and_says_so(self):
        invited = self.invite("--own")
        self.assertIn("The owners of thor will be owners here", invited.err)
        self.assertIn("OWN", invited.out.partition(".")[0])
        self.assertIn("The owners of spark will be owners here", self.join(invited.out))
        self.assertEqual(self.trusts(), ("own", "own"))

    def test_whoever_joins_can_decline_own_and_a_later_invitation_does_not_undo_that(self):
        self.join(self.invite("--own").out, "--trust", "full")
        self.assertIn("--own would", self.join(self.invite("--force").out, "--force"))
        self.assertEqual(self.trusts(), ("own", "full"))

    def test_a_link_is_replaced_only_by_force_and_keeps_its_trust(self):
        first = Invitation.parse(self.invite("--trust", "restricted").out)
        self.assertIn("--force", self.invite(status=1).err)
        second = Invitation.parse(self.invite("--force").out)
        self.assertNotEqual(first.secret, second.secret)
        self.assertEqual(first.certificate, second.certificate)
        links = load_machine(self.root / "spark/server.yaml").links
        self.assertEqual(links["thor"].trust, "restricted")

    def test_a_bad_name_or_invitation_changes_nothing(self):
        invitation = self.invite().out.strip()
        self.machine("server: {name: odin}")
        before = (self.home / "server.yaml").read_text()
        for words, why in (
            (("join", invitation), "named odin, not thor"),
            (("join", invitation[:-9]), "cut short"),
            (("join", "hello"), "not an invitation"),
            (("invite", "odin"), "is taken"),
            (("invite", "odin-two"), "overlap"),
        ):
            self.assertIn(why, self.culture("link", *words, status=1).err)
        self.assertEqual((self.home / "server.yaml").read_text(), before)
        self.assertFalse((self.home / "links").exists())

    def test_the_overview_points_out_servers_that_lack_a_link(self):
        def peer(name, *links, trust="full"):
            return {"name": name, "state": "up", "trust": trust, "links": ["spark", *links]}

        self.assertEqual(missing_links("spark", [peer("a", "b"), peer("b", "a")]), [])
        self.assertEqual(missing_links("spark", [peer("a"), peer("b")]), [("a", "b")])
        self.assertEqual(missing_links("spark", [peer("a", "b")]), [("spark", "b")])
        self.assertEqual(missing_links("spark", [peer("a"), peer("b", trust="restricted")]), [])
