"""What reports and endings do to the tables."""

import random
from dataclasses import replace

from culture.protocol.extensions import ATTEMPT, DATA, KEY, REPLY, REQUEST, STATE
from culture.protocol.work import (
    OPEN_STATES,
    Kind,
    RequestReport,
    Spending,
    SpendingReport,
    State,
    Verdict,
)
from culture.server.core.events import RequestReported
from culture.server.store.work import agents, requests
from tests.server.case import DAY, commands
from tests.server.work.case import STATUS, WorkCase, line

HOUR = 1_800_000_000


class RequestTests(WorkCase):
    def test_a_row_has_the_report_and_the_start_of_the_message(self):
        request = self.request(text="x" * 400, asker=self.bob, denied=2, heard="h")
        row = self.row()
        self.assertFields(row, msgid=request.msgid, agent="spark-ada", server="spark", denied=2)
        self.assertFields(row, state="queued", readable=True, text="x" * 300, answer=None)
        self.assertNotIn("heard", row)

    def test_an_older_serial_or_attempt_changes_nothing(self):
        request = self.request(state=State.WORKING, attempt=2, serial=5)
        self.report(request, state=State.QUEUED, serial=5)
        self.report(request, state=State.FAILED, attempt=1, serial=9, heard="h")
        self.assertFields(self.row(), state="working", attempt=2, serial=5)
        self.assertFields(self.daemon("first").last_report, serial=9, heard="h")

    def test_an_ending_is_final_until_the_next_attempt(self):
        request = self.request(state=State.FAILED)
        self.report(request, state=State.DONE)
        self.assertFields(self.row(), state="failed", may=["retry", "show"])
        self.report(request, seconds=3)
        self.assertFields(self.row(), state="failed", seconds=3)
        self.report(request, state=State.WORKING, attempt=2)
        self.assertFields(self.row(), state="working", may=["stop", "steer", "show"])

    def test_in_any_order_an_attempt_ends_once(self):
        chance = random.Random(14)
        for _ in range(15):
            request, last = self.request(), (1, "queued")
            for _ in range(12):
                state, attempt = chance.choice(list(State)), chance.randint(1, 3)
                if chance.random() < 0.3:
                    self.end(request, state, attempt)
                else:
                    self.report(request, state=state, attempt=attempt, serial=chance.randint(1, 50))
                [row] = self.rows(self.ori, f"REQUESTS msgid={request.msgid}")
                self.assertGreaterEqual(row["attempt"], last[0])
                if row["attempt"] == last[0] and last[1] not in OPEN_STATES:
                    self.assertEqual(row["state"], last[1])
                last = row["attempt"], row["state"]

    def test_the_answer_itself_ends_the_attempt(self):
        request = self.request(state=State.WAITING, reason="approval")
        answer = self.end(request)
        self.report(request, state=State.INTERRUPTED)
        self.assertFields(self.row(), state="done", reason="", answer=answer)
        self.report(request, state=State.DONE, seconds=4)
        self.assertFields(self.row(), seconds=4, answer=answer, answer_text="It is over")

    def test_a_notice_ends_it_with_no_answer_and_a_retry_has_none(self):
        request = self.request()
        self.end(request, "failed", command="NOTICE")
        self.assertFields(self.row(), state="failed", answer=None)
        self.end(request, attempt=2)
        self.report(request, attempt=3)
        self.assertFields(self.row(), state="queued", answer=None)

    def test_an_ending_that_comes_before_any_report_makes_the_row(self):
        msgid = self.say(self.bob, "#general")
        tags = {REPLY: msgid, STATE: "done", ATTEMPT: "1", REQUEST: "8"}
        answer = self.say(self.ada, "#general", tags=tags)
        self.report(RequestReport(msgid, 8, Kind.MENTION, "#general", State.QUEUED))
        self.assertFields(self.row(), number=8, state="done", asker="spark-bob", answer=answer)

    def test_nobody_else_can_end_it(self):
        request = self.request()
        self.network.add_account("eve", agent=True)
        tags = {REPLY: request.msgid, STATE: "done", ATTEMPT: "1"}
        self.say(self.bob, "#general", tags=tags)
        self.say(self.daemon("e", "eve"), "bob", tags=tags)
        self.assertEqual(self.listed(self.ori, "agent=ada state=open"), [1])

    def test_an_answer_sent_earlier_is_found_by_its_key(self):
        request = self.request()
        answer = self.say(self.ada, "#general", "by tool", tags={KEY: "k"})
        self.report(request, state=State.DONE, answer_key="k")
        self.assertFields(self.row(), answer=answer, answer_text="by tool")

    def test_a_notice_with_the_answers_key_is_no_answer(self):
        request = self.request()
        self.ada.send(f"@{KEY}=k NOTICE #general :It was interrupted.")
        self.report(request, state=State.INTERRUPTED, answer_key="k")
        self.assertFields(self.row(), state="interrupted", answer=None)

    def test_bad_reports_are_refused(self):
        good = '{"msgid":"m","number":1,"kind":"dm","target":"x","state":"done"}'
        for kind, data in [
            ("REQUEST", "[]"),
            ("REQUEST", "{"),
            ("OTHER", good),
            ("STATUS", good),
            ("REQUEST", good.replace("done", "nice")),
            ("REQUEST", good.replace('"m"', '"a b"')),
            ("REQUEST", good.replace("1", "1e400")),
        ]:
            sent = line("REPORT", kind, tags={DATA: data})
            self.assertAnswer(self.ada, sent, "FAIL", "REPORT", "INVALID_PARAMS")
        self.assertEqual(self.send_report(STATUS, self.ori).params[1], "AGENT_REQUIRED")
        self.assertEqual(self.listed(self.ori), [])

    def test_a_report_is_never_chat(self):
        self.ori.ask("CAP REQ draft/event-playback")
        self.client("late", account=True, join="#general").send("QUIT")
        self.poll(detail="needle")
        self.network.advance(120)
        late = self.network.connection()
        late.log_on("late", account=True)
        seen = [*late.take(), *self.ori.take()]
        for client in (self.ori, self.ada):
            seen += client.ask("CHATHISTORY LATEST * * 100", "HISTORY SEARCH * :needle")
        self.assertNotIn("REPORT", commands(seen))
        self.assertNotIn("needle", repr(seen))

    def test_what_is_open_is_bounded(self):
        self.patch(requests, "MAX_OPEN_REQUESTS", 1)
        self.patch(requests, "MAX_OPEN_APPROVALS", 1)
        request = self.request()
        approval = self.approval(request)
        for extra in replace(request, msgid="other"), replace(approval, id="other"):
            self.assertEqual(self.send_report(extra).params[:2], ("REPORT", "LIMIT_EXCEEDED"))
        self.report(request, state=State.WORKING)
        self.report(request, state=State.DONE)
        self.request()


class ApprovalTests(WorkCase):
    def verdicts(self):
        return [row["verdict"] for row in self.rows(self.ori, "APPROVALS state=all")]

    def test_it_is_withdrawn_with_its_request_and_the_true_verdict_may_follow(self):
        request = self.request()
        approval = self.approval(request)
        self.end(request)
        self.assertEqual(self.verdicts(), ["withdrawn"])
        self.report(approval)
        self.assertEqual(self.rows(self.ori, "APPROVALS"), [])
        self.report(approval, verdict=Verdict.APPROVED)
        self.assertEqual(self.verdicts(), ["approved"])

    def test_one_that_comes_after_the_end_is_never_open(self):
        self.approval(self.request(state=State.DONE))
        self.assertEqual(self.verdicts(), ["withdrawn"])

    def test_a_new_daemon_withdraws_them_and_a_new_connection_does_not(self):
        self.approval(self.request())
        self.daemon("first").send("QUIT")
        self.assertEqual(self.verdicts(), ["open"])
        self.daemon("second")
        self.assertEqual(self.verdicts(), ["withdrawn"])


class RosterTests(WorkCase):
    def agent(self):
        [row] = self.rows(self.ori, "AGENTS agent=ada")
        return row

    def test_a_dead_agent_keeps_its_requests_and_spending(self):
        self.request(state=State.FAILED)
        self.request(state=State.WORKING)
        self.report(SpendingReport(HOUR, "2027-01-15", Spending(turns=2, cost=0.5)))
        self.network.advance(10)
        self.ada.wire.cut()
        self.bob.send(*["PRIVMSG #general :chatter"] * 200)
        self.restart()
        self.ori = self.person("ori")
        self.assertEqual(self.listed(self.ori), [2, 1])
        self.assertFields(self.agent(), online=False, last_seen=HOUR + 10, open=1)
        [counts] = self.rows(self.ori, "REQUESTCOUNTS")
        self.assertEqual(counts["states"], {"failed": 1, "working": 1})
        self.assertFields(counts["spent"], turns=2, cost=0.5)

    def test_one_that_never_connected_is_listed_and_a_removed_one_is_not(self):
        self.request()
        self.network.add_account("new", agent=True)
        server = self.network.server
        server.accounts.remove(server.accounts.find("ada"))
        [row] = self.rows(self.ori, "AGENTS")
        self.assertFields(row, agent="spark-new", online=False, last_seen=None, status=None)
        self.assertEqual(self.listed(self.ori), [])
        self.network.advance(61)
        for table in "requests", "agents":
            self.assertEqual(server.database.query(f"SELECT * FROM {table}"), [])

    def test_last_seen_is_stored_each_minute(self):
        self.network.advance(150)
        [stored] = self.network.server.work.roster.all()
        self.assertEqual(stored.last_seen, HOUR + 120)

    def test_spending_only_rises_and_is_summed_by_day(self):
        self.report(SpendingReport(HOUR - 9 * DAY, "2027-01-06", Spending(turns=50)))
        self.report(SpendingReport(HOUR - 3600, "2027-01-15", Spending(turns=1)))
        self.report(SpendingReport(HOUR, "2027-01-15", Spending(turns=3, cost=1)))
        self.report(SpendingReport(HOUR, "2027-01-15", Spending(turns=2, cost=2)))
        [day] = self.agent()["days"]
        self.assertFields(day["spent"], turns=4, cost=2)
        [counts] = self.rows(self.ori, f"REQUESTCOUNTS since={HOUR + 60}")
        self.assertFields(counts["spent"], turns=3)

    def test_the_hours_are_bounded(self):
        self.patch(agents, "MAX_HOURS", 2)
        for back in range(4):
            self.report(SpendingReport(HOUR - back * 3600, "2027-01-15", Spending(turns=10**back)))
        self.assertEqual(self.agent()["days"][0]["spent"]["turns"], 11)

    def test_a_linked_servers_reports_fill_the_same_tables(self):
        msgid = self.say(self.bob, "#general")
        request = RequestReport(msgid, 4, Kind.MENTION, "#general", State.WORKING, serial=1)
        event = RequestReported("thor-lin!l@h", "account-1@thor", {}, report=request, origin="thor")
        work = self.network.server.work
        self.network.server.log.commit_all([event])
        self.assertFields(self.row(self.bob), agent="thor-lin", server="thor", text="please")
        self.assertEqual(work.requests.open_channels("account-1@thor"), {"#general": 1})
        work.roster.forget("account-1@thor")
        self.assertEqual(self.listed(self.bob), [])

    def test_closed_rows_are_pruned_with_history_and_open_ones_never(self):
        self.approval(self.request(state=State.DONE))
        self.approval(self.request())
        self.report(SpendingReport(HOUR, "2027-01-15", Spending(turns=1)))
        self.restart()
        self.clock.advance(self.network.machine.server.history.retention_days * DAY + 1)
        self.network.advance(1)
        self.ori = self.person("ori")
        self.assertFields(self.row(), number=2, readable=True, text=None)
        self.assertEqual(len(self.rows(self.ori, "APPROVALS state=all")), 1)
        self.assertEqual(self.rows(self.ori, "REQUESTCOUNTS")[0]["spent"]["turns"], 0)
