"""The released version's config files and server database."""

from twisted.internet.task import Clock

from culture.config.home import Home
from culture.config.loading import load_agent, load_machine
from culture.protocol.extensions import AGENT as IS_AGENT
from culture.protocol.extensions import IDENTITY, ONLY_TO, PRIVATE, READER
from culture.testing.network import MemoryNetwork
from tests.config.files import FilesCase
from tests.server.case import HISTORY, commands, texts
from tests.upgrade.home import AGENT, BOB, EVE, NOW, ORI, restore


class ConfigTests(FilesCase):
    def test_both_files_are_read_with_no_warning(self):
        restore(self.home, self.project)
        machine = load_machine(None, self.warnings.append)
        agent = load_agent(machine, "a", self.warnings.append)
        self.assertEqual(self.warnings, [])
        self.assertEqual((machine.server.name, machine.server.guests), ("spark", "loopback"))
        self.assertEqual((machine.sleep_start, machine.supervisor.enabled), (None, False))
        self.assertEqual((agent.nick, agent.directory), ("spark-a", self.project))
        self.assertEqual((agent.channels, agent.tags), (("#general",), ("python",)))
        self.assertIn("You review changes", agent.system_prompt)


class ServerTests(FilesCase):
    def setUp(self):
        super().setUp()
        restore(self.home, self.project)
        clock = Clock()
        clock.advance(NOW)
        self.network = MemoryNetwork(clock, self.home, load_machine(), Home(self.home))
        self.addCleanup(self.network.stop)
        self.ori = self.log_in("ori")

    def log_in(self, name):
        """Unlike `MemoryNetwork.client`, it makes no account that is missing."""
        client = self.network.connection()
        client.log_on(name, account=True, caps=(*HISTORY, IDENTITY))
        self.assertIn("903", commands(client.take()))
        return client

    def history(self, client, target, tags=""):
        lines = client.ask(f"{tags} CHATHISTORY LATEST {target} * 100".strip())
        return {line.params[-1]: line.tags for line in lines if line.command == "PRIVMSG"}

    def period(self, channel):
        lines = self.ori.ask("ACCESS *")
        [period] = [line.params[1] for line in lines if line.params[0] == channel]
        return period

    def test_every_account_logs_in_as_who_it_was_and_has_its_seats(self):
        clients = {ORI: self.ori, BOB: self.log_in("bob"), AGENT: self.log_in("a")}
        for identity, client in clients.items():
            [echo] = client.ask("PRIVMSG #general :back")
            self.assertEqual(echo.tags[IDENTITY], identity)
            self.assertEqual(IS_AGENT in echo.tags, identity == AGENT)
        names = self.ori.ask("NAMES #vault")[0].params[-1]
        self.assertEqual(sorted(names.split()), ["@spark-ori", "spark-a"])

    def test_every_person_is_still_an_owner(self):
        owners = [line.params[1] for line in self.ori.ask("OWNERS") if line.command == "OWNER"]
        self.assertEqual(sorted(owners), ["spark-bob", "spark-ori"])

    def test_an_open_channels_history_is_whole_and_names_each_author(self):
        said = self.history(self.ori, "#general")
        self.assertEqual(
            [(text, tags[IDENTITY]) for text, tags in said.items()],
            [
                ("Good morning", ORI),
                ("Hello from a guest", EVE),
                ("[thread:auth] Tokens expire early", BOB),
                ("[thread:auth] It is clock skew", ORI),
                ("@a build it", EVE),
                ("Built", AGENT),
                ("@a deploy it", ORI),
            ],
        )
        self.assertFalse(any(PRIVATE in tags for tags in said.values()))

    def test_direct_messages_are_read_by_their_two_parties_only(self):
        self.assertEqual(list(self.history(self.log_in("bob"), "ori")), ["Lunch at one?"])
        self.assertIn("My password hint is walrus", self.history(self.log_in("a"), "bob"))
        self.assertNotIn("My password hint is walrus", self.history(self.ori, "*"))

    def test_search_finds_old_and_new_messages_where_one_may_read(self):
        self.ori.send("PRIVMSG #vault :The vault code is 1234")
        self.network.advance(61)
        found = self.ori.ask("HISTORY SEARCH * :code is")
        self.assertEqual([line.params[-1][-4:] for line in found[:-1]], ["4711", "1234"])
        self.assertEqual(commands(self.log_in("bob").ask("HISTORY SEARCH * :code")), ["HISTORYEND"])

    def test_the_room_keeps_its_settings(self):
        lines = self.ori.ask("ROOMMETA #py")
        values = {line.params[1]: line.params[2] for line in lines if line.command == "ROOMMETA"}
        self.assertEqual(
            [values[key] for key in ("purpose", "instructions", "tags", "owner")],
            ["Python help", "Cite lines.", "python", "spark-ori"],
        )

    def test_the_thread_is_listed_and_goes_on(self):
        self.ori.send("THREAD REPLY #general auth :Fixed")
        listed, _ = self.ori.ask("THREADS #general")
        self.assertEqual(
            (listed.params[1], *listed.params[2].split()[:2]), ("auth", "spark-bob", "3")
        )
        self.assertEqual(len(texts(self.ori.ask("THREAD READ #general auth"))), 3)

    def test_the_private_channel_is_still_shut(self):
        bob = self.log_in("bob")
        self.assertEqual(
            commands(bob.ask("JOIN #vault", "HISTORY RECENT #vault 9")), ["473", "442"]
        )
        self.assertEqual(self.ori.ask("TOPIC #vault")[0].params[-1], "Keys")

    def test_old_private_messages_are_in_the_period_that_goes_on(self):
        period = self.period("#vault")
        self.ori.send("MODE #vault +s")
        self.network.stop()
        self.network.start()
        self.ori = self.log_in("ori")
        self.ori.send(f"@{ONLY_TO}={period} PRIVMSG #vault :new")
        said = self.history(self.ori, "#vault", f"@{READER}={period}")
        self.assertEqual(list(said), ["The vault code is 4711", "@a change the vault code", "new"])
        self.assertEqual({(t[PRIVATE], t[IDENTITY]) for t in said.values()}, {(period, ORI)})

    def test_old_private_messages_stay_marked_once_the_channel_is_opened(self):
        self.ori.send("MODE #vault -i")
        self.assertIn(PRIVATE, self.history(self.ori, "#vault")["The vault code is 4711"])
        self.assertEqual(self.history(self.ori, "#vault", f"@{READER}=*"), {})

    def test_what_was_private_before_the_upgrade_is_in_no_later_period(self):
        self.ori.send("MODE #lifted +i")
        said = self.history(self.ori, "#lifted")
        self.assertNotEqual(said["Before it was opened"][PRIVATE], self.period("#lifted"))
        self.assertNotIn(PRIVATE, said["After it was opened"])
