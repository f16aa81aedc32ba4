"""The tables of work, read from another server."""

import json
import shutil
from dataclasses import asdict, replace

from twisted.internet import reactor

from culture.config.mesh import Link
from culture.protocol.work import (
    Activity,
    Kind,
    RequestReport,
    Spending,
    SpendingReport,
    State,
    Verdict,
    data_tag,
)
from culture.server.federation import peer
from culture.server.federation.wire.frames import Batch, Heartbeat, Work, encode
from culture.server.federation.work.offers import RECENT_ROWS
from culture.server.store.backup import back_up
from culture.testing.waiting import wait_until
from tests.server.case import texts
from tests.server.federation.case import SECRET, DirectCase, NatsCase
from tests.server.federation.work_case import LinkedWorkCase
from tests.server.work.case import CAPS, STATUS, line, rows_in

LISTINGS = ("REQUESTS limit=500", "APPROVALS state=all", "AGENTS")


class Case(LinkedWorkCase):
    def tearDown(self):
        self.assertEqual(self.peer(self.spark, "thor").intake.refused, 0)
        self.assertEqual(self.peer(self.thor, "spark").intake.refused, 0)

    def spend(self, turns):
        hour = int(self.clock.seconds()) // 3600 * 3600
        self.report(SpendingReport(hour, "2027-01-15", Spending(turns, cost=0.5)))

    def assertAgree(self, requests):
        """Bob and Lee have the same rights. Each server has its own names for identities."""
        for command in LISTINGS:
            here, there = (
                sorted(
                    json.dumps({**row, "identity": 0, "may": 0}) for row in self.rows(c, command)
                )
                for c in (self.bob, self.lee)
            )
            self.assertEqual(there, here)
        self.assertEqual(len(self.listed(self.lee, "limit=500")), requests)


class CrossingTests(Case):
    def test_a_request_is_read_and_followed_from_the_other_side_with_the_callers_rights(self):
        self.make_owner("thor-kim")
        self.lee.send("SUBSCRIBE WORK")
        request = self.request(self.kim, text="@ada build", detail="why")
        approval = self.approval(request)
        self.assertFields(
            self.row(self.kim), text="@ada build", server="spark", may=["stop", "show"]
        )
        self.assertEqual(self.rows(self.kim, "APPROVALS")[0]["may"], ["approve", "always", "deny"])
        self.report(approval, verdict=Verdict.APPROVED)
        self.spend(2)
        self.end(request)
        pushed = self.lee.take()
        self.assertEqual([row["state"] for row in rows_in(pushed, "REQUEST")], ["queued", "done"])
        self.assertEqual(
            [(row["verdict"], row["action"], row["may"]) for row in rows_in(pushed, "APPROVAL")],
            [("open", "rm -r build", []), ("approved", "rm -r build", [])],
        )
        self.assertFields(self.row(self.lee), answer_text="It is over", may=[])
        self.assertEqual(rows_in(pushed, "AGENT")[-1]["days"][0]["spent"]["turns"], 2)
        self.assertAgree(1)

    def test_the_roster_has_agents_that_are_offline_or_new_and_loses_those_removed(self):
        self.report(replace(STATUS, activity=Activity.BROKEN))
        self.ada.send("QUIT")
        self.spark.add_account("new", agent=True)
        self.spark.advance(2)
        ada, new = self.rows(self.kim, "AGENTS")
        self.assertEqual((ada["online"], ada["status"]["activity"]), (False, "broken"))
        self.assertFields(new, agent="spark-new", last_seen=None, status=None)
        self.assertAgree(0)
        accounts = self.spark.server.accounts
        accounts.remove(accounts.find("new"))
        self.spark.advance(2)
        self.assertEqual([row["agent"] for row in self.rows(self.kim, "AGENTS")], ["spark-ada"])

    def test_a_direct_message_from_the_other_side_is_read_there_by_its_asker_alone(self):
        self.request(self.lee, "spark-ada", "mine", detail="why")
        self.assertFields(self.row(self.lee), text="mine", detail="why", may=["stop", "show"])
        self.assertEqual(self.listed(self.kim), [])

    def test_a_private_channel_that_is_shared_is_read_by_its_members(self):
        self.ori.send("JOIN #inner")
        self.ada.send("JOIN #inner")
        self.kim.send("JOIN #inner")
        self.ori.send("MODE #inner +i")
        self.approval(self.request(self.ori, "#inner", "quiet"))
        self.assertEqual(self.row(self.kim)["text"], "quiet")
        self.assertEqual(self.listed(self.lee) + self.rows(self.lee, "APPROVALS"), [])

    def test_one_who_is_let_in_during_a_split_sees_no_request_that_was_private(self):
        for client in (self.ori, self.ada, self.kim):
            client.send("JOIN #inner")
        self.ori.send("MODE #inner +io thor-kim")
        with self.split():
            self.kim.send("MODE #inner -i")
            self.lee.ask("JOIN #inner", "SUBSCRIBE WORK")
            self.approval(self.request(self.ori, "#inner", "quiet"))
        self.assertEqual(
            {each.command for each in self.lee.take()} & {"REQUEST", "APPROVAL"}, set()
        )
        self.assertEqual(self.row(self.kim)["text"], "quiet")
        self.assertEqual(self.listed(self.lee) + self.rows(self.lee, "APPROVALS"), [])


class PrivacyTests(Case):
    def setUp(self):
        super().setUp()
        self.ori.send("JOIN #secret", "MODE #secret +R")
        self.ada.send("JOIN #secret")
        self.frames = self.record_frames()

    def hidden_requests(self):
        made = [
            self.request(self.ori, place, "secret", detail="secret") for place in ("ada", "#secret")
        ]
        return [*made, self.poll("#secret", state=State.WAITING, detail="secret")]

    def resend_all(self):
        self.peer(self.thor, "spark").resynchronise()
        self.spark.advance(2)

    def test_a_server_with_no_owner_is_sent_nothing_of_what_stays_here(self):
        for request in self.hidden_requests():
            self.approval(request)
        self.ori.send("MODE #secret -R")
        self.resend_all()
        works = [json.loads(frame).get("work") for frame in self.frames]
        self.assertEqual({len(w["requests"] + w["approvals"]) for w in works if w}, {0})

    def test_a_server_with_an_owner_is_sent_the_bare_facts_even_of_earlier_requests(self):
        requests = self.hidden_requests()
        self.approval(requests[0])
        self.make_owner("thor-kim")
        self.report(requests[1], state=State.FAILED, heard=requests[0].msgid, answer_key="secret")
        rows = self.rows(self.kim, "REQUESTS")
        self.assertEqual(
            [(row["number"], row["state"], row["readable"]) for row in rows],
            [(2, "failed", False), (3, "waiting", False), (1, "queued", False)],
        )
        [approval] = self.rows(self.kim, "APPROVALS")
        self.assertFields(approval, action="rm -r build", number=1, target=None)
        self.assertEqual(self.listed(self.lee), [])
        for word in ("secret", *(request.msgid for request in requests)):
            self.assertNotIn(word, "".join(self.frames))

    def test_a_request_that_crossed_before_its_channel_was_withheld_ends_there_without_words(self):
        for client in (self.ori, self.ada, self.lee):
            client.send("JOIN #ops")
        request = self.request(self.ori, "#ops")
        self.ori.send("MODE #ops +R")
        self.approval(request)
        self.report(request, state=State.FAILED, detail="secret")
        self.ori.send("MODE #ops -R")
        self.resend_all()
        self.assertFields(self.row(self.lee), state="failed", detail="")
        self.assertNotRegex("".join(self.frames), "secret|rm -r")


class RestrictedTests(Case):
    spark_gives = "restricted"

    def test_it_is_sent_only_the_requests_of_channels_that_are_shared_with_it(self):
        frames = self.record_frames()
        self.spark.add_account("secret", agent=True)
        self.make_owner("thor-kim")
        self.spend(3)
        self.request(detail="secret")
        self.ori.send("JOIN #joint", "MODE #joint +S thor")
        self.ada.send("JOIN #joint")
        self.kim.send("JOIN #joint")
        self.request(self.kim, "spark-ada", detail="secret")
        self.request(self.kim, "#joint", "shared", spent=Spending(1))
        self.assertFields(self.row(self.kim), text="shared", spent=asdict(Spending()))
        [agent] = self.rows(self.kim, "AGENTS")
        self.assertFields(agent, agent="spark-ada", status=None, days=[], open=1)
        self.assertNotIn("secret", "".join(frames))


class RestrictingTests(Case):
    thor_gives = "restricted"

    def test_it_takes_only_the_requests_of_channels_that_it_shares(self):
        self.make_owner("thor-kim")
        self.spend(3)
        self.request()
        self.assertEqual(self.rows(self.kim, "AGENTS"), [])
        self.kim.send("JOIN #joint", "MODE #joint +S spark")
        self.ada.send("JOIN #joint")
        self.request(self.kim, "#joint", "shared")
        self.assertEqual(self.row(self.kim)["text"], "shared")
        self.assertFields(self.rows(self.kim, "AGENTS")[0], status=None, days=[], open=1)


class RecoveryTests(Case):
    def work_a_little(self):
        self.approval(self.request(state=State.WAITING))
        self.end(self.request())
        self.spend(next(self.serials))

    def restore(self, network, backup):
        network.stop()
        shutil.rmtree(network.server.data_dir)
        network.server.data_dir.mkdir()
        shutil.copy(backup, network.server.data_dir / "culture.db")
        network.start()
        self.relink()

    def backup_of(self, network):
        path = network.server.data_dir.parent / "backup"
        back_up(network.server.data_dir, path)
        return path

    def test_all_that_happened_during_a_split_arrives_however_much_it_is(self):
        early = self.request()
        self.approval(early)
        with self.split():
            self.end(early)
            for _ in range(RECENT_ROWS + 10):
                self.request(state=State.DONE)
            self.work_a_little()
        self.assertEqual(
            sum(map(len, self.pages(self.lee, "REQUESTS limit=500"))), RECENT_ROWS + 13
        )
        self.assertAgree(500)

    def test_a_restart_loses_nothing_and_the_rows_stay_while_their_server_is_down(self):
        self.work_a_little()
        self.wire.stalled = True
        self.work_a_little()
        self.thor.stop()
        self.thor.start()
        self.relink()
        self.assertAgree(4)
        self.spark.stop()
        self.lee = self.visitor("lee")
        self.assertEqual(self.listed(self.lee, "state=open"), [3, 1])

    def test_a_restored_reader_gets_back_what_it_lost(self):
        backup = self.backup_of(self.thor)
        self.work_a_little()
        self.spark.advance(15)
        self.restore(self.thor, backup)
        self.assertAgree(2)

    def test_what_a_restored_server_no_longer_has_is_not_left_open_elsewhere(self):
        first = self.request()
        backup = self.backup_of(self.spark)
        self.end(first)
        self.approval(self.request())
        self.spend(5)
        self.restore(self.spark, backup)
        self.assertFields(self.row(self.lee), number=1, state="queued")
        self.assertEqual(self.rows(self.lee, "APPROVALS"), [])
        self.assertFields(self.rows(self.lee, "AGENTS")[0], open=1, days=[])

    def add_odin(self):
        """Spark and thor are started again, each with a link to it."""
        for network in (self.spark, self.thor):
            network.stop()
            links = {**network.machine.links, "odin": Link(secret=SECRET)}
            network.machine = replace(network.machine, links=links)
            network.start()
        odin = self.another("odin", "spark", "thor")
        self.dial(odin, self.spark)
        self.odin_to_thor = self.dial(odin, self.thor)
        self.relink()
        return odin.client("uma", account=True, caps=CAPS, join="#general")

    def test_a_new_link_gets_the_roster_and_an_owner_there_the_facts_of_what_is_open(self):
        self.make_owner("odin-uma")
        self.work_a_little()
        uma = self.add_odin()
        [row] = self.rows(uma, "REQUESTS state=open")
        self.assertFields(row, number=1, state="waiting", readable=False)
        self.assertEqual(len(self.rows(uma, "APPROVALS")), 1)
        self.assertEqual(len(self.rows(uma, "AGENTS")[0]["days"]), 1)

    def test_a_third_server_reads_a_request_once_it_has_the_message(self):
        uma = self.add_odin()
        self.odin_to_thor.stalled = True
        self.request(self.visitor("kim"), text="@ada go", state=State.DONE, detail="why")
        self.assertEqual(self.listed(uma), [])
        self.odin_to_thor.stalled = False
        self.spark.pump()
        self.assertFields(self.row(uma), text="@ada go", state="done", detail="")

    def test_the_agents_of_a_server_that_is_unlinked_leave_the_roster(self):
        links = self.thor.machine.links
        for machine_links in ({}, links):
            self.thor.stop()
            self.thor.machine = replace(self.thor.machine, links=machine_links)
            self.thor.start()
            self.assertEqual(self.rows(self.visitor("kim"), "AGENTS"), [])


class OlderPeerTests(Case):
    def setUp(self):
        self.patch(peer, "Heartbeat", _PulseWithoutWork)
        super().setUp()

    def test_a_peer_that_does_not_ask_for_work_is_sent_none_and_its_agents_are_listed(self):
        frames = self.record_frames()
        self.make_owner("thor-kim")
        self.kim.take()
        self.end(self.request())
        self.assertEqual(texts(self.kim.take()), ["please", "It is over"])
        self.assertNotRegex("".join(frames), '"work"|REPORT')
        self.assertFields(self.rows(self.kim, "AGENTS")[0], agent="spark-ada", status=None)


class _AsPulse(type):
    def __instancecheck__(cls, frame):
        return isinstance(frame, Heartbeat)


class _PulseWithoutWork(metaclass=_AsPulse):
    def __new__(cls, *fields, takes_work, gives_own=False, version):
        return Heartbeat(*fields)


class BadRowTests(LinkedWorkCase):
    def send(self, **lists):
        """As if from thor. Returns how many rows were refused."""
        thor = self.peer(self.spark, "thor")
        before, have = thor.intake.refused, thor.intake.have
        thor.received(encode(Batch(have, have, thor.intake.ticket, work=Work(**lists))))
        return thor.intake.refused - before

    def test_a_peer_speaks_only_for_its_own_agents(self):
        request = self.request()
        ada = self.spark.server.accounts.find("ada").identity
        done = asdict(replace(request, state=State.DONE, serial=99))
        for identity in (ada, f"{ada}@spark", f"{ada}@odin", "guest-1@thor"):
            entry = {"agent": identity, "name": "thor-x"}
            self.assertEqual(self.send(agents=[entry], requests=[{**entry, "report": done}]), 2)
        self.assertEqual(self.send(agents=[{"agent": "account-1@thor", "name": "spark-ada"}]), 1)
        self.assertEqual(self.row()["state"], "queued")
        self.assertEqual([row["agent"] for row in self.rows(self.ori, "AGENTS")], ["spark-ada"])

    def test_a_malformed_row_is_passed_over_and_the_rest_are_taken(self):
        entry = {"agent": "account-1@thor", "name": "thor-x"}
        good = asdict(
            RequestReport(self.say(self.bob, "#general"), 1, Kind.MENTION, "#general", State.QUEUED)
        )
        bad = [
            None,
            [],
            {},
            {**good, "state": "odd"},
            {**good, "number": -1},
            {**good, "msgid": ""},
        ]
        rows = [{**entry, "report": report} for report in (*bad, good)]
        self.assertEqual(self.send(agents=[entry, 5], requests=rows), len(bad) + 1)
        self.assertEqual(self.row()["agent"], "thor-x")


class CarrierTests:
    async def test_a_request_made_during_a_split_and_the_roster_cross(self):
        spark, thor = await self.link()
        spark.add_account("ada", agent=True)
        ada = await spark.client("ada", account=True, caps=CAPS, join="#ops")
        await self.settle()
        kim = await thor.client("kim", account=True, caps=CAPS, join="#ops")
        alice = await self.person(spark, "alice")
        await self.settle()
        self.cut()
        lines = await alice.ask("PRIVMSG #ops :@ada build")
        [msgid] = [each.tags["msgid"] for each in lines if each.command == "PRIVMSG"]
        request = RequestReport(msgid, 1, Kind.MENTION, "#ops", State.WORKING, serial=1)
        await ada.ask(line("REPORT", "REQUEST", tags=data_tag(request)))
        await ada.ask(line("REPORT", "STATUS", tags=data_tag(STATUS)))
        await self.heal()
        roster = thor.server.work.roster
        await wait_until(reactor, lambda: any(a.status for a in roster.all()), "the status")
        [row] = rows_in(await kim.ask("REQUESTS"), "REQUEST")
        self.assertEqual((row["agent"], row["text"]), ("spark-ada", "@ada build"))


class DirectTests(CarrierTests, DirectCase):
    pass


class NatsTests(CarrierTests, NatsCase):
    pass
