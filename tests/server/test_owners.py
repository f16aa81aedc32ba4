import io
import sqlite3
import sys
from contextlib import closing

from twisted.internet.task import Clock

from culture.cli.account.login import ensure_account
from culture.config.server import Registration, ServerConfig
from culture.server.store.database import FILE_NAME
from culture.server.store.schema import APPLICATION_ID, MIGRATIONS
from culture.testing.lines import PASSWORD
from culture.testing.network import MemoryNetwork
from tests.cli.commands import CommandCase


def lines(messages):
    return [" ".join((message.command, *message.params)) for message in messages]


class OwnerTests(CommandCase):
    def serve(self):
        config = ServerConfig(name="spark", registration=Registration(enabled=True))
        self.network = MemoryNetwork(Clock(), self.root, config)
        self.addCleanup(self.network.stop)
        self.watcher = self.network.client("watcher")

    def user(self, *words, status=0):
        if words[0] == "add":
            self.patch(sys, "stdin", io.TextIOWrapper(io.BytesIO(PASSWORD.encode())))
            words = (*words, "--password-stdin")
        return self.culture("user", *words, "--data-dir", self.root / "data", status=status)

    def owners(self):
        *listed, end = lines(self.watcher.ask("OWNERS"))
        self.assertEqual(end, "OWNERSEND")
        return [line.removeprefix("OWNER + spark-") for line in listed]

    def test_only_an_owner_comes_to_run_the_channel_of_alerts(self):
        self.serve()
        self.network.add_account("ori", owner=True)
        self.network.add_account("kim")
        kim = self.network.client("kim", account=True, join="#alerts")
        for line in ("MODE #alerts +m", "ROOMCREATE #alerts :purpose=mine"):
            self.assertEqual([each.command for each in kim.ask(line)], ["482"])
        ori = self.network.client("ori", account=True, join="#alerts")
        self.assertEqual(lines(ori.ask("MODE #alerts +m")), ["MODE #alerts +m"])

    def test_only_the_first_person_added_is_an_owner_unasked(self):
        self.serve()
        self.user("add", "builder", "--agent")
        self.network.client("eve").ask(f"REGISTER * * :{PASSWORD}")
        self.assertIn("is an owner", self.user("add", "ori").out)
        self.assertIn("culture user grant spark-bob", self.user("add", "bob").out)
        self.user("add", "kim", "--owner")
        self.assertEqual(self.owners(), ["kim", "ori"])
        table = [line.split() for line in self.user("list").out.splitlines()]
        self.assertIn(["spark-eve", "person", "no"], table)
        self.assertIn(["spark-ori", "person", "yes"], table)

    def test_the_account_that_up_makes_is_an_owner_until_it_is_revoked(self):
        self.serve()
        self.home.mkdir(exist_ok=True)
        self.patch(sys, "stdout", io.StringIO())
        mine = ensure_account(self.network.machine, self.root / "data")["account"]
        self.user("add", "bob")
        self.assertEqual(self.owners(), [mine])
        self.user("revoke", mine)
        ensure_account(self.network.machine, self.root / "data")
        self.network.advance(2)
        self.assertEqual(self.owners(), [])

    def test_an_agent_is_never_an_owner(self):
        self.serve()
        self.user("add", "a", "--agent", "--owner", status=2)
        self.user("add", "a", "--agent")
        self.assertIn("only a person", self.user("grant", "a", status=1).err)
        self.assertIn("no account", self.user("grant", "nobody", status=1).err)
        self.assertEqual(self.owners(), [])

    def test_the_last_owner_can_go_with_a_warning_and_nobody_inherits(self):
        self.serve()
        self.user("add", "ori")
        self.user("add", "kim", "--owner")
        self.assertEqual(self.user("revoke", "kim").err, "")
        self.assertIn("no owner", self.user("revoke", "ori").err)
        self.user("grant", "kim")
        self.assertIn("no owner", self.user("remove", "kim").err)
        self.user("add", "bob")
        self.assertEqual(self.owners(), [])

    def test_changes_reach_those_who_asked_within_two_seconds(self):
        self.serve()
        other = self.network.client("other")
        self.owners()
        for words, sign in (("add", "+"), ("revoke", "-"), ("grant", "+"), ("remove", "-")):
            self.user(words, "ori")
            self.network.advance(2)
            self.assertEqual(lines(self.watcher.take()), [f"OWNER {sign} spark-ori"])
        self.assertEqual(other.take(), [])

    def test_a_change_is_told_before_a_later_login_speaks(self):
        self.serve()
        self.owners()
        self.user("add", "ori")
        self.network.client("ori", account=True).send("PRIVMSG watcher :hi")
        self.assertEqual(lines(self.watcher.take())[0], "OWNER + spark-ori")

    def test_whoever_registers_a_removed_owners_name_never_speaks_as_an_owner(self):
        self.serve()
        self.user("add", "ori")
        self.owners()
        self.user("remove", "ori")
        self.network.client("ori").send(f"REGISTER * * :{PASSWORD}", "PRIVMSG watcher :hi")
        self.assertEqual(
            lines(self.watcher.take()), ["OWNER - spark-ori", "PRIVMSG spark-watcher hi"]
        )

    def test_people_in_a_database_of_version_one_stay_owners(self):
        (self.root / "data").mkdir()
        with closing(sqlite3.connect(self.root / "data" / FILE_NAME)) as old, old:
            for statement in MIGRATIONS[0]:
                old.execute(statement)
            old.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            old.execute("PRAGMA user_version = 1")
            old.executemany(
                "INSERT INTO accounts VALUES (?, ?, ?, x'00', x'00', x'00', 4096)",
                [("ori", "account-1", 0), ("kim", "account-2", 0), ("a", "account-3", 1)],
            )
        self.serve()
        self.user("add", "bob")
        self.assertEqual(self.owners(), ["kim", "ori"])
