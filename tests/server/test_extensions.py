import json

from culture.server.features import read_markers
from tests.server.case import ServerCase, commands


class PresenceTests(ServerCase):
    def listed(self, client):
        *entries, end = client.ask("PRESENCE LIST")
        self.assertEqual(end.command, "PRESENCEEND")
        return [json.loads(entry.params[0]) for entry in entries]

    def test_a_report_may_be_nested_only_so_deep(self):
        agent = self.client("a")
        self.assertEqual(agent.ask(f'PRESENCE :{{"state":"idle","a":{"[" * 31}{"]" * 31}}}'), [])
        self.assertAnswer(agent, f'PRESENCE :{{"state":"idle","a":{"[" * 32}{"]" * 32}}}', "FAIL")

    def test_a_report_is_listed_under_its_senders_own_name(self):
        agent, ori = self.client("a"), self.client("ori")
        agent.send('PRESENCE :{"state":"thinking","tokens_in":5,"nick":"spark-b"}')
        [entry] = self.listed(ori)
        self.assertEqual((entry["nick"], entry["server"]), ("spark-a", "spark"))
        self.assertEqual((entry["state"], entry["tokens_in"]), ("thinking", 5))

    def test_a_long_report_stays_json(self):
        agent = self.client("a")
        agent.send("PRESENCE :" + json.dumps({"state": "idle", "task": "x" * 465}))
        self.assertEqual(self.listed(agent)[0]["state"], "idle")

    def test_anything_else_is_refused(self):
        agent = self.client("a")
        not_numbers = ('{"state":"idle","x":NaN}', '{"state":"idle","x":1e999}')
        for text in ("{", "[]", '{"state":"busy"}', *not_numbers, "[" * 480):
            self.assertAnswer(agent, f"PRESENCE :{text}", "FAIL", "PRESENCE", "INVALID_PARAMS")


class MonitorTests(ServerCase):
    def test_follows_a_nick_as_it_comes_changes_and_goes(self):
        ori = self.client("ori")
        ori.send("MONITOR + spark-bob")
        self.client("bob").send("NICK rob", "NICK bob", "QUIT")
        self.assertEqual(commands(ori.take()), ["731", "730", "731", "730", "731"])


class StoredValueTests(ServerCase):
    def test_an_accounts_markers_and_metadata_outlive_a_restart(self):
        moment = "timestamp=2027-01-01T00:00:00.000Z"
        ori = self.client("ori", account=True)
        ori.send(f"MARKREAD #general {moment}", "METADATA * SET display-name :Ori O.")
        self.restart()
        ori = self.client("ori", account=True)
        self.assertAnswer(ori, "MARKREAD #GENERAL", "MARKREAD", "#GENERAL", moment)
        self.assertEqual(ori.ask("METADATA * GET display-name")[0].params[-1], "Ori O.")

    def test_a_marker_past_the_limit_takes_the_place_of_the_oldest(self):
        self.patch(read_markers, "MAX_MARKERS", 2)
        ori = self.client("ori")
        for name, year in {"#a": 2026, "#b": 2025, "#c": 2024}.items():
            ori.send(f"MARKREAD {name} timestamp={year}-01-01T00:00:00.000Z")
        answers = ori.ask("MARKREAD #a", "MARKREAD #b", "MARKREAD #c")
        self.assertEqual([line.params[1] != "*" for line in answers], [True, False, True])

    def test_a_guests_go_with_the_guest(self):
        self.client("bob").send("METADATA * SET display-name :Bob", "QUIT")
        database = self.network.server.database
        self.assertEqual(database.query("SELECT * FROM records WHERE owner GLOB 'guest-*'"), [])

    def test_empty_values_count_towards_the_limit_on_keys(self):
        ori = self.client("ori")
        ori.send(*(f"METADATA * SET key{number} :" for number in range(50)))
        self.assertAnswer(ori, "METADATA * SET more :", "FAIL", "METADATA", "LIMIT_REACHED")

    def test_only_an_operator_or_its_author_redacts_a_message(self):
        caps = ("message-tags", "echo-message", "draft/message-redaction")
        ori, bob, eve = (self.client(n, caps=caps, join="#general") for n in ("ori", "bob", "eve"))
        msgid = bob.ask("PRIVMSG #general :oops")[0].tags["msgid"]
        self.assertAnswer(eve, f"REDACT #general {msgid}", "FAIL", "REDACT", "REDACT_FORBIDDEN")
        eve.send("JOIN #own")
        self.assertAnswer(eve, f"REDACT #own {msgid}", "FAIL", "REDACT", "UNKNOWN_MSGID")
        self.assertAnswer(ori, f"REDACT #general {msgid}", "REDACT", "#general", msgid)


class OperatorTests(ServerCase):
    settings = {"opers": {"root": "sesame"}}

    def test_only_the_right_password_lets_one_kill(self):
        ori, bob = self.client("ori"), self.client("bob")
        self.assertAnswer(ori, "OPER root wrong", "464")
        self.assertAnswer(ori, "KILL bob :go", "481")
        ori.send("OPER root sesame", "KILL bob :go")
        self.assertEqual(commands(bob.take()), ["KILL", "ERROR"])
