"""Steps and diffs across links."""

from culture.client.work import joined
from culture.protocol.work import State
from culture.sqlite import StorageFault
from tests.server.federation.work_case import LinkedWorkCase
from tests.server.work.test_records import DIFFS, PATCH, RUNNING, STEPS, Recording


class Case(Recording, LinkedWorkCase):
    def setUp(self):
        super().setUp()
        self.make_owner("thor-kim")
        self.asked = self.request(self.lee, state=State.WORKING)
        self.frames = self.record_frames()

    def tearDown(self):
        self.assertEqual(self.peer(self.thor, "spark").intake.refused, 0)

    def times_sent(self, text):
        return "".join(self.frames).count(text)


class OwnLinkTests(Case):
    spark_gives = thor_gives = "own"

    def test_they_cross_at_once_for_the_asker_and_an_owner(self):
        self.kim.ask(f"SUBSCRIBE {STEPS}")
        self.step(1, RUNNING)
        self.step(1)
        self.send_diff()
        self.assertEqual(self.pushed(self.kim), [(1, "running"), (1, "done")])
        self.assertEqual(joined(self.rows(self.lee, DIFFS)).patch, PATCH)
        self.assertEqual(self.refusal(self.visitor("eve"))[0], "NO_RECORD")
        self.assertEqual(self.ada.ask(self.as_reader("thor-kim"))[-1].command, "STEPSEND")

    def test_after_a_split_only_what_was_missed_is_sent(self):
        self.step(1, text="before")
        self.spark.advance(15)
        with self.split():
            self.step(2, text="meanwhile")
        self.assertEqual(self.states(self.kim), [(1, "done"), (2, "done")])
        self.assertEqual(self.times_sent('"before"'), 1)

    def test_a_step_that_the_peer_could_not_store_is_sent_again(self):
        def fail(*arguments):
            raise StorageFault("full")

        patch = self.patch(self.thor.server.work.records, "commit", fail)
        self.step(1)
        patch.restore()
        self.spark.advance(30)
        self.assertEqual(self.states(self.kim), [(1, "done")])

    def test_the_record_of_a_dm_or_a_withheld_channel_stays_at_home(self):
        for client in self.bob, self.ada:
            client.ask("JOIN #home")
        self.bob.ask("MODE #home +R")
        for target in "spark-ada", "#home":
            self.asked = self.request(target=target)
            self.step(1, text="needle")
            self.send_diff()
        self.assertEqual((self.times_sent("needle"), self.stored(self.thor)), (0, [0, 0]))

    def test_a_request_from_a_third_server_needs_an_owner_who_may_read_it(self):
        database = self.spark.server.database
        database.write("UPDATE events SET origin = 'odin' WHERE msgid = ?", (self.asked.msgid,))
        self.step(1)
        self.make_owner()
        self.step(2)
        self.assertEqual(self.states(self.lee), [(1, "done")])

    def test_redaction_erases_the_copy(self):
        self.step(1)
        self.assertEqual(self.stored(self.thor), [1, 0])
        self.lee.ask(f"REDACT #general {self.asked.msgid}")
        self.assertEqual((self.stored(), self.stored(self.thor)), ([0, 0], [0, 0]))


class FullLinkTests(Case):
    def test_the_peer_has_none_and_says_why(self):
        self.step(1, text="needle")
        self.send_diff()
        self.assertEqual(self.stored(self.thor), [0, 0])
        for command in STEPS, DIFFS:
            code, why = self.refusal(self.kim, command)
            self.assertEqual(code, "OWN_LINKS_ONLY")
            self.assertIn("cross only `own` links", why)
        if self.spark_gives != "own":
            self.assertEqual(self.times_sent("needle"), 0)
            self.assertEqual(self.refusal(self.ada, self.as_reader("thor-kim"))[0], code)


class OwnOnlyAtThePeerTests(FullLinkTests):
    thor_gives = "own"


class OwnOnlyAtHomeTests(FullLinkTests):
    spark_gives = "own"
