import tracemalloc
from dataclasses import replace

from culture.testing.lines import PASSWORD
from tests.server.case import ServerCase, commands


class ChannelTests(ServerCase):
    def names(self, client, channel):
        return client.ask(f"NAMES {channel}")[0].params[-1].split()

    def test_a_list_is_several_channels_and_case_makes_no_new_one(self):
        ori = self.client("ori")
        ori.send("JOIN #general,#ops", "JOIN #General")
        self.assertEqual([line.params[0] for line in ori.take("JOIN")], ["#general", "#ops"])

    def test_the_first_person_runs_a_channel_that_an_agent_made(self):
        self.network.add_account("a", agent=True)
        self.client("a", account=True, join="#general")
        self.client("guest", join="#general").send("QUIT")
        ori = self.client("ori", account=True, join="#general")
        self.assertEqual(self.names(ori, "#general"), ["spark-a", "@spark-ori"])

    def test_topic_modes_and_seats_outlive_a_restart(self):
        ori = self.client("ori", account=True, join="#ops")
        ori.send("TOPIC #ops :Deploys", "MODE #ops +ktb sesame eve")
        self.restart()
        self.assertAnswer(self.client("bob"), "JOIN #ops", "475")
        self.assertAnswer(self.client("eve"), "JOIN #ops sesame", "474")
        ori = self.client("ori", account=True)
        self.assertEqual(ori.ask("TOPIC #ops")[0].params[-1], "Deploys")
        self.assertEqual(ori.ask("MODE #ops")[0].params[2:], ("+knt", "sesame"))
        self.assertEqual(self.names(ori, "#ops"), ["@spark-ori"])

    def test_someone_offline_can_be_kicked(self):
        ori = self.client("ori", account=True, join="#ops")
        self.client("kim", account=True, join="#ops").send("QUIT")
        ori.send("MODE #ops +i", "KICK #ops kim")
        self.assertAnswer(self.client("kim", account=True), "JOIN #ops", "473")

    def test_a_ban_by_account_follows_a_change_of_nick(self):
        self.client("ori", join="#ops").send("MODE #ops +b $a:spark-eve")
        eve = self.client("eve", account=True)
        eve.send("NICK other")
        self.assertAnswer(eve, "JOIN #ops", "474")

    def test_only_an_operator_can_invite_past_a_key(self):
        ori, bob = (self.client(nick, join="#ops") for nick in ("ori", "bob"))
        eve = self.client("eve")
        ori.send("MODE #ops +k sesame")
        self.assertAnswer(bob, "INVITE eve #ops", "482")
        ori.send("INVITE eve #ops")
        self.assertEqual(commands(eve.ask("JOIN #ops"))[0], "JOIN")

    def test_an_invitation_from_before_the_door_shut_counts_only_from_an_operator(self):
        ori, bob = (self.client(nick, join="#ops") for nick in ("ori", "bob"))
        eve, kim = self.client("eve"), self.client("kim")
        bob.send("INVITE eve #ops")
        ori.send("INVITE kim #ops", "MODE #ops +kb sesame eve")
        self.assertAnswer(eve, "JOIN #ops", "474")
        self.assertEqual(commands(kim.ask("JOIN #ops"))[0], "JOIN")

    def test_the_last_change_to_a_mode_is_the_one_that_holds(self):
        ori = self.client("ori", join="#ops")
        ori.send("MODE #ops +ikb sesame eve", "MODE #ops -i+i-k+k-b+b+m-m sesame sesame eve EVE")
        modes, _, ban, _ = ori.ask("MODE #ops", "MODE #ops b")
        self.assertEqual(modes.params[2:], ("+ikn", "sesame"))
        self.assertEqual(ban.params[2], "spark-eve!*@*")

    def test_the_longest_names_and_texts_fit_a_line(self):
        self.serve(guests="always")
        name, text, nicks = "#" + "c" * 63, "x" * 300, ["spark-" + each * 42 for each in "ab"]
        clients = []
        for nick in nicks:
            self.network.add_account(nick)
            client = self.network.connection("2001:" + "abcd:" * 6 + "abcd")
            client.send("CAP REQ :extended-join echo-message message-tags draft/message-redaction")
            client.send(f"PASS :{PASSWORD}", f"NICK {nick}", f"USER {nick} 0 * :{text}", "CAP END")
            client.send(f"JOIN {name}")
            clients.append(client)
        first, second = clients
        msgid = first.ask(f"PRIVMSG {name} :oops")[0].tags["msgid"]
        first.send(f"REDACT {name} {msgid} :{text}", f"KICK {name} {nicks[1]} :{text}")
        lines = second.take("JOIN", "REDACT", "KICK")
        self.assertEqual(
            [len(replace(line, tags={}).encode()) <= 510 for line in lines], [True] * 3
        )

    def test_masks_too_long_to_match_are_not_kept(self):
        ori = self.client("ori")
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        ori.ask(*(f"WHO {number}{'*a' * 245}" for number in range(20)))
        self.assertLess(tracemalloc.get_traced_memory()[0], 100_000)

    def test_an_account_can_reclaim_an_abandoned_channel_but_not_its_history(self):
        ori = self.client("ori", join="#ops")
        ori.send("MODE #ops +i", "TOPIC #ops :secret", "PRIVMSG #ops :secret", "QUIT")
        self.assertAnswer(self.client("bob"), "JOIN #ops", "473")
        kim = self.client("kim", account=True)
        lines = kim.ask("JOIN #ops", "HISTORY RECENT #ops 9")
        self.assertEqual(commands(lines), ["JOIN", "353", "366", "HISTORYEND"])

    def test_a_secret_channel_shows_to_its_members_only(self):
        self.client("ori", join="#ops").send("MODE #ops +s", "TOPIC #ops :secret")
        asked = ("LIST", "WHOIS ori", "WHO #ops", "NAMES #ops", "TOPIC #ops", "MODE #ops b")
        lines = self.client("eve").ask(*asked)
        mentions = [line for line in lines if "#ops" in " ".join(line.params)]
        self.assertEqual(commands(mentions), ["315", "366", "403", "403"])

    def test_many_mode_changes_are_relayed_in_lines_that_fit(self):
        ori = self.client("ori", join="#ops")
        masks = [letter * 90 for letter in "abcde"]
        lines = ori.ask(f"MODE #ops +bbbbb {' '.join(masks)}")
        self.assertEqual([line.params[1] for line in lines], ["+bbb", "+bb"])

    def test_an_agent_cannot_pass_for_a_person(self):
        self.network.add_account("a", agent=True)
        lines = self.client("a", account=True).ask("MODE spark-a -AB+Ho", "MODE spark-a")
        self.assertEqual([line.params for line in lines], [("spark-a", "+AB")])
