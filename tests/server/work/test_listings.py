"""Filters, pages, subscriptions, and who sees what."""

from contextlib import contextmanager

from twisted.internet.defer import Deferred

from culture.protocol.tags import format_tags
from culture.protocol.work import Kind, RequestReport, Spending, SpendingReport, State
from culture.server.store import history
from culture.sqlite import snapshot
from tests.server.case import commands
from tests.server.work.case import CAPS, STATUS, WorkCase, rows_in

HIDDEN = dict.fromkeys(("msgid", "target", "detail", "text", "answer", "answer_text"))


class FilterTests(WorkCase):
    def test_filters(self):
        first = self.request(state=State.DONE, denied=2)
        self.network.advance(100)
        self.request(state=State.FAILED)
        self.request()
        self.poll(state=State.FAILED)
        self.poll(state=State.WAITING)
        self.request(state=State.DONE, changed_at=5)
        since = f"since={self.clock.seconds() - 50}"
        for options, numbers in {
            "": [6, 5, 3, 2, 1],
            "state=open": [5, 3],
            "state=closed polls=yes": [6, 4, 2, 1],
            "state=failed,queued": [3, 2],
            "denied=yes": [1],
            since: [5, 3, 2],
            f"msgid={first.msgid}": [1],
            "number=4 agent=SPARK-ADA": [4],
            "number=1 state=open": [],
            "agent=nobody": [],
        }.items():
            self.assertEqual(self.listed(self.ori, options), numbers, options)
        self.network.advance(100)
        [counts] = self.rows(self.ori, "REQUESTCOUNTS")
        self.assertFields(counts, denied=2, polls=2, failed_polls=1)
        self.assertEqual(counts["states"], {"done": 2, "failed": 1, "queued": 1, "waiting": 1})
        [counts] = self.rows(self.ori, f"REQUESTCOUNTS since={self.clock.seconds()}")
        self.assertEqual(counts["states"], {"queued": 1, "waiting": 1})

    def test_bad_options_are_refused(self):
        for word in "x=1", "limit=0", "state=nice", "since=nan", "cursor=x", "agent", "polls=1":
            self.assertAnswer(self.ori, f"REQUESTS {word}", "FAIL", "REQUESTS", "INVALID_PARAMS")

    def test_pages(self):
        made = [self.request(target=target) for target in ("#general", "ada") * 3]
        self.report(made[0], state=State.DONE)
        for request in made[1:4]:
            self.approval(request)
        self.network.add_account("eve", agent=True)
        for client, command, key, expected in [
            (self.ori, "REQUESTS limit=3", "number", [[1, 6, 5], [4, 3, 2]]),
            (self.bob, "REQUESTS limit=4", "number", [[1, 6, 5, 4], [3, 2]]),
            (self.ada, "REQUESTS after_serial=3 limit=3", "number", [[4, 5, 6], [1]]),
            (self.ori, "APPROVALS limit=2", "number", [[4, 3], [2]]),
            (self.ori, "AGENTS limit=1", "agent", [["spark-ada"], ["spark-eve"]]),
        ]:
            pages = self.pages(client, command)
            self.assertEqual([[row[key] for row in page] for page in pages], expected)

    def test_long_rows_fit_their_tag_and_the_send_queue(self):
        self.network.server.history.page_bytes = 10_000
        for _ in range(3):
            self.request(text="\x02" * 300, detail="\x02" * 490)
        request = self.request(text="\x02" * 300, detail="\x02" * 490)
        self.report(request, answer_key="k")
        self.say(self.ada, "#general", "\x02" * 300, tags={"+culture.dev/key": "k"})
        self.report(request, answer_key="k")
        row, _ = self.ori.ask("REQUESTS")
        self.assertLess(len(format_tags(row.tags)), 8100)
        self.assertEqual(list(map(len, self.pages(self.ori, "REQUESTS"))), [1] * 4)

    def test_the_work_of_a_page_does_not_follow_the_table(self):
        """Counted in SQLite's own steps, which do not depend on the machine."""
        steps = []

        @contextmanager
        def counted(path):
            with snapshot(path) as connection:
                connection.set_progress_handler(lambda: steps.append(1), 10)
                yield connection

        def cost():
            steps.clear()
            for client in self.ori, carol:
                for options in "state=open", "state=closed", "denied=yes", "number=1":
                    self.rows(client, f"REQUESTS limit=2 {options}")
            return len(steps)

        def add(count):
            for target in ("#general", "ada") * count:
                self.request(target=target, state=State.DONE)

        self.patch(history, "snapshot", counted)
        carol = self.person("carol")
        self.request()
        add(5)
        small = cost()
        add(100)
        self.assertLess(cost(), small * 1.2)


class PrivacyTests(WorkCase):
    def vault(self):
        self.bob.send("JOIN #vault", "MODE #vault +s")
        self.ada.send("JOIN #vault")

    def test_a_dm_is_for_its_asker_and_an_owner_sees_that_it_exists(self):
        request = self.request(target="ada", text="secret", detail="secret", private=False)
        self.approval(request)
        self.assertFields(self.row(self.bob), readable=True, text="secret", may=["stop", "show"])
        self.assertFields(self.row(self.ada), readable=True, text="secret")
        self.assertFields(self.row(), readable=False, state="queued", may=["stop"], **HIDDEN)
        self.assertEqual(self.listed(self.ori, f"msgid={request.msgid}"), [])
        [approval] = self.rows(self.ori, "APPROVALS")
        self.assertFields(approval, target=None, may=["approve", "always", "deny"])
        self.assertEqual(self.rows(self.bob, "APPROVALS")[0]["may"], [])
        carol = self.person("carol", "#general")
        self.assertEqual(self.listed(carol) + self.rows(carol, "APPROVALS state=all"), [])
        self.assertEqual(self.rows(carol, "REQUESTCOUNTS")[0]["states"], {})

    def test_a_private_channel_hides_what_came_before_a_seat_even_once_opened(self):
        self.vault()
        early = self.request(target="#vault")
        carol = self.person("carol", "#vault")
        self.request(target="#vault")
        self.report(early, state=State.DONE)
        self.assertEqual(self.listed(carol), [2])
        self.bob.send("MODE #vault -s")
        self.request(target="#vault")
        self.assertEqual(self.listed(carol), [3, 2])
        self.assertEqual(self.listed(self.person("dave")), [3])
        self.assertEqual(self.listed(self.bob), [3, 1, 2])

    def test_an_open_channel_needs_no_join_unless_one_is_banned_or_it_closes(self):
        self.bob.send("JOIN #b", "MODE #b +b spark-dave!*@*")
        self.request(target="#b")
        carol = self.person("carol")
        self.assertFields(self.row(carol), text="please", may=[])
        self.assertEqual(self.listed(self.person("dave")), [])
        self.bob.send("MODE #b +i")
        self.assertEqual(self.listed(carol), [])

    def test_an_agent_cannot_read_a_message_by_naming_it(self):
        self.bob.send("JOIN #vault", "MODE #vault +s")
        for number, target in enumerate(("ori", "#vault")):
            msgid = self.say(self.bob, target, "secret")
            self.report(RequestReport(msgid, number, Kind.MENTION, "#general", State.QUEUED))
        self.assertEqual([row["text"] for row in self.rows(self.ada, "REQUESTS")], [None, None])
        self.assertEqual(self.listed(self.person("carol")), [])

    def test_an_answer_given_in_private_stays_there(self):
        self.end(self.request(), target="bob")
        self.assertEqual(self.row(self.bob)["answer_text"], "It is over")
        self.assertFields(self.row(), text="please", answer_text=None)

    def test_a_redacted_message_is_not_quoted(self):
        request = self.request(text="oops", detail="oops")
        self.bob.send(f"REDACT #general {request.msgid}")
        self.assertFields(self.row(), text=None, detail="")

    def test_a_poll_is_for_owners(self):
        self.vault()
        self.poll()
        self.poll("#vault")
        self.poll(private=True)
        rows = self.rows(self.ori, "REQUESTS polls=yes")
        self.assertEqual([row["target"] for row in rows], [None, None, "#general"])
        self.assertEqual(self.listed(self.bob, "polls=yes"), [])

    def test_a_stranger_learns_no_owners_or_spending(self):
        self.serve(guests="always")
        self.network.add_account("ada", agent=True)
        self.ada = self.daemon("first")
        self.report(STATUS)
        self.report(SpendingReport(1_800_000_000, "2027-01-15", Spending(turns=1)))
        stranger = self.client("who", caps=CAPS, stranger=True)
        [row] = self.rows(stranger, "AGENTS")
        self.assertFields(row, days=[], may=[])
        self.assertFields(row["status"], activity="idle", owners=[], pid=0)
        self.assertEqual(self.rows(stranger, "REQUESTCOUNTS")[0]["spent"]["turns"], 0)


class SubscriptionTests(WorkCase):
    def test_each_hears_what_it_may_see(self):
        carol = self.person("carol")
        for client in self.ori, carol:
            client.ask("SUBSCRIBE WORK")
        request = self.request(target="ada")
        self.approval(request)
        self.end(request, target="bob")
        lines = self.ori.take()
        self.assertEqual([row["state"] for row in rows_in(lines, "REQUEST")], ["queued", "done"])
        self.assertFields(rows_in(lines, "REQUEST")[-1], **HIDDEN)
        verdicts = [row["verdict"] for row in rows_in(lines, "APPROVAL")]
        self.assertEqual(verdicts, ["open", "withdrawn"])
        self.assertEqual(set(commands(carol.take())), {"AGENT"})
        carol.ask("UNSUBSCRIBE WORK")
        self.ada.send("QUIT")
        self.assertFields(rows_in(self.ori.take(), "AGENT")[-1], online=False)
        self.assertEqual(carol.take(), [])

    def test_a_change_follows_the_page_that_was_read_before_it(self):
        request = self.request()
        self.ori.ask("SUBSCRIBE WORK")
        reading, slow = self.network.server.history.read, Deferred()
        self.network.server.history.read = lambda question: reading(question).addCallback(
            lambda page: slow.addCallback(lambda _: page)
        )
        self.ori.send("@label=x REQUESTS")
        self.report(request, state=State.DONE)
        slow.callback(None)
        self.network.pump()
        states = [row["state"] for row in rows_in(self.ori.take(), "REQUEST")]
        self.assertEqual(states, ["queued", "done"])
