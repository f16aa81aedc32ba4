"""Tasks across links."""

from dataclasses import replace

from twisted.internet import reactor

from culture.config.mesh import Link
from culture.protocol.extensions import JOB
from culture.protocol.work import Spending, State, data_tag
from culture.server.federation import peer
from culture.server.federation.wire.frames import Batch, Work, encode
from culture.testing.waiting import wait_until
from tests.server.bots.test_tasks import NIGHTLY
from tests.server.case import texts
from tests.server.federation.case import SECRET, DirectCase, NatsCase
from tests.server.federation.test_work import _PulseWithoutWork
from tests.server.federation.work_case import LinkedWorkCase
from tests.server.tasks.case import CHANNEL, REPOSITORY, TasksCase
from tests.server.work.case import STATUS, line, rows_in
from tests.server.work.test_records import Recording


class Case(Recording, LinkedWorkCase, TasksCase):
    """``kim`` is an owner on thor and of ``ada``, and ``lee`` is neither."""

    spark_gives = thor_gives = "own"

    def setUp(self):
        super().setUp()
        self.set_owner_on_thor("kim", True)
        self.make_owner("thor-kim")
        self.frames = self.record_frames()

    def set_owner_on_thor(self, name, owner):
        accounts = self.thor.server.accounts
        accounts.set_owner(accounts.find(name), owner)
        self.spark.advance(4)

    def seen(self, client=None):
        self.spark.advance(0.1)
        rows = rows_in((client or self.kim).ask("TASKS server=spark"), "TASK")
        return [(row["server"], row["number"], row["state"]) for row in rows]

    def thread(self, client):
        client.take()
        return texts(client.ask(f"CHATHISTORY LATEST {CHANNEL} * 100"))

    def inject(self, **fields):
        """As if from thor. Returns how much was refused."""
        thor = self.peer(self.spark, "thor")
        before, have = thor.intake.refused, thor.intake.have
        thor.received(encode(Batch(have, have, thor.intake.ticket, **fields)))
        return thor.intake.refused - before


class OwnLinkTests(Case):
    def tearDown(self):
        for server, name in (self.thor, "spark"), (self.spark, "thor"):
            self.assertEqual(self.peer(server, name).intake.refused, 0)

    def test_rows_are_listed_and_pushed_for_owners_alone(self):
        for client in self.kim, self.lee:
            client.ask("SUBSCRIBE WORK")
        self.add()
        msgid = self.land()
        self.progress(msgid, State.DONE, spent=Spending(cost=2.0))
        self.spark.advance(0.1)
        pushed = rows_in(self.kim.take(), "TASK")
        self.assertEqual((pushed[0]["state"], pushed[-1]), ("working", self.task()))
        self.assertEqual(self.rows(self.kim, "TASKS server=spark number=1"), [self.task()])
        self.assertEqual(self.rows(self.kim, "TASKS"), [])
        self.assertEqual(rows_in(self.lee.take(), "TASK"), [])
        for options in "", "server=spark":
            self.assertEqual(self.lee.ask(f"TASKS {options}")[0].params[1], "NOT_ALLOWED")
        self.assertNotIn(JOB, "".join(self.frames))

    def test_the_copies_are_filtered_and_paged(self):
        for _ in range(3):
            self.add()
        self.spark.advance(0.1)
        pages = self.pages(self.kim, "TASKS server=spark state=queued limit=1")
        self.assertEqual([[row["number"] for row in page] for page in pages], [[2], [3]])

    def test_a_row_says_that_its_agent_has_gone(self):
        self.add()
        self.ada.ask("QUIT")
        self.spark.advance(3)
        self.assertFields(
            self.rows(self.kim, "TASKS server=spark")[0], detail="spark-ada is offline."
        )

    def test_commands_are_carried_out_in_the_name_of_the_caller(self):
        [row] = self.ask("ADD", self.kim, text="From afar", to="spark-ada")
        self.assertFields(row, server="spark", number=1, owner="thor-kim")
        self.assertEqual(len(self.rows(self.kim, "TASKS server=spark")), 1)
        self.job(owner="thor-kim")
        self.assertEqual(self.ask("ANSWER", self.kim, text="In red", number=1, server="spark"), [])
        notes = self.ask("NOTES", self.kim, number=1, server="spark")
        self.assertEqual(
            [(note["by"], note["text"]) for note in notes],
            [("thor-kim", "From afar"), ("thor-kim", "In red")],
        )
        self.assertIn("[thread:task-1] In red", self.thread(self.kim))
        [row] = self.ask("ACT", self.kim, action="stop", numbers=[1], server="spark")
        self.assertEqual((row["state"], self.task()["state"]), ("failed", "failed"))
        self.assertIn("for owners", self.ask("ADD", self.lee, text="Mine", to="spark-ada"))
        self.assertIn("no task 9", self.ask("NOTES", self.kim, number=9, server="spark"))

    def test_an_agent_adds_a_task_elsewhere_for_its_owner(self):
        self.thor.add_account("eve", agent=True)
        self.network = self.thor
        eve = self.daemon("first", "eve")
        self.network = self.spark
        self.report(replace(STATUS, owners=("thor-kim",)), eve)
        for asker, owners in (self.lee, []), (self.kim, ["thor-kim"]):
            msgid = self.say(asker, "thor-eve", "!task Mend it")
            self.ask("ADD", eve, text="Mend it", to="spark-ada", on_behalf=msgid)
            self.assertEqual([row["owner"] for row in self.rows(self.ori, "TASKS")], owners)

    def test_a_bot_adds_its_task_elsewhere_once(self):
        folder = self.thor.home.bots / "lint"
        folder.mkdir(parents=True)
        (folder / "bot.yaml").write_text(NIGHTLY.replace("ori", "kim"))
        self.spark.advance(40)
        self.assertEqual([row["owner"] for row in self.rows(self.ori, "TASKS")], ["thor-kim"])

    def test_notes_that_are_too_long_for_one_answer_arrive_whole(self):
        self.add("Go")
        backlog, text = self.chat.backlog, "\N{TURTLE}" * 19_000
        for _ in range(5):
            backlog.answer(self.chat.accounts.find("ori").identity, 1, text)
            self.spark.advance(1)
        parts = self.ask("NOTES", self.kim, number=1, server="spark")
        self.assertEqual("".join(part["text"] for part in parts), "Go" + text * 5)

    def test_in_a_split_a_command_is_refused_and_a_note_waits(self):
        self.add()
        self.spark.advance(1)
        with self.split():
            self.assertIn(
                "is down, so nothing", self.ask("ADD", self.kim, text="x", to="spark-ada")
            )
            self.say(self.kim, CHANNEL, "[thread:task-1] Keep the tests")
            self.add("Meanwhile")
            self.assertEqual(self.seen(), [("spark", 1, "working")])
        self.assertEqual([number for _, number, _ in self.seen()], [1, 2])
        self.assertEqual(self.ask("NOTES", number=1)[-1]["text"], "Keep the tests")
        self.assertIn("Meanwhile", " ".join(self.thread(self.kim)))

    def test_a_note_that_comes_too_late_is_answered_in_the_thread(self):
        self.add()
        self.spark.advance(1)
        with self.split():
            self.say(self.kim, CHANNEL, "[thread:task-1] In red")
            self.act("drop", 1)
        self.assertIn("what thor-kim has just said. Task 1 is dropped", str(self.thread(self.kim)))

    def test_an_owner_who_was_offline_reads_the_thread_the_steps_and_the_diff(self):
        self.kim.ask("QUIT")
        with self.split():
            self.add("In the night")
            self.progress(self.job())
            self.asked = self.asked_for(self.job())
            self.step(1)
            self.send_diff()
            self.land(has_diff=True)
        self.thor.stop()
        self.thor.start()
        self.kim = self.visitor("kim", join="")
        self.assertEqual(self.seen(), [("spark", 1, "ready")])
        self.assertIn("In the night", self.thread(self.kim)[0])
        self.assertEqual(self.states(self.kim), [(1, "done")])
        self.assertTrue(self.rows(self.kim, "DIFFS agent=spark-ada number=1"))
        self.assertEqual(self.refusal(self.visitor("lee"))[0], "NO_RECORD")

    def asked_for(self, msgid):
        return self.chat.work.requests.find(self.chat.accounts.find("ada").identity, msgid).report

    def test_the_copies_follow_a_backlog_that_was_restored(self):
        self.add()
        self.add()
        self.assertEqual(len(self.seen()), 2)
        self.chat.database.write("DELETE FROM tasks WHERE number = 2", ())
        self.spark.stop()
        self.spark.start()
        self.relink()
        self.assertEqual([number for _, number, _ in self.seen(self.visitor("kim"))], [1])

    def test_only_owners_are_in_the_channel_and_nobody_can_open_it(self):
        self.assertEqual(self.lee.ask(f"JOIN {CHANNEL}")[0].command, "473")
        self.add()
        self.spark.advance(1)
        self.kim.ask(f"MODE {CHANNEL} -is", f"INVITE thor-lee {CHANNEL}")
        self.assertEqual(self.lee.ask(f"JOIN {CHANNEL}")[0].command, "473")
        self.assertTrue(self.thread(self.kim))
        self.make_owner()
        self.set_owner_on_thor("kim", False)
        self.assertEqual(self.thread(self.kim), [])
        self.assertEqual(self.kim.ask("TASKS server=spark")[0].command, "FAIL")
        self.assertNotIn("thor-kim", str(self.ori.ask(f"NAMES {CHANNEL}")[-2]))

    def test_someone_whom_only_the_agent_names_is_an_owner_of_its_tasks(self):
        self.make_owner("thor-lee")
        self.add()
        self.spark.advance(3)
        self.assertEqual(self.seen(self.lee), [("spark", 1, "working")])
        self.assertTrue(self.thread(self.lee))


class LoweredLinkTests(Case):
    def test_the_channel_and_its_rows_go_when_the_link_is_lowered(self):
        self.add()
        self.assertTrue(self.seen())
        self.thor.stop()
        self.thor.machine = replace(self.thor.machine, links={"spark": Link(secret=SECRET)})
        self.thor.start()
        self.relink()
        kim = self.visitor("kim")
        self.assertEqual((self.seen(kim), self.thread(kim)), ([], []))
        self.assertEqual(self.thor.server.database.query("SELECT * FROM task_copies"), [])
        frames, self.ori = self.record_frames(), self.person("ori")
        self.add("needle")
        self.spark.advance(3)
        self.assertNotIn("needle", "".join(frames))


class ThirdServerTests(Case):
    """odin is thor's own, and a `full` peer of spark."""

    def serve(self):
        self.wires = []
        trusts = {
            "spark": {"thor": "own", "odin": "full"},
            "thor": {"spark": "own", "odin": "own"},
            "odin": {"spark": "full", "thor": "own"},
        }
        for name, given in trusts.items():
            network = self.another(name)
            network.stop()
            links = {other: Link(trust=trust, secret=SECRET) for other, trust in given.items()}
            network.machine = replace(network.machine, links=links)
            network.start()
            setattr(self, name, network)
        self.network, self.client = self.spark, self.spark.client
        self.dial(self.thor, self.spark)
        self.dial(self.odin, self.spark)
        self.dial(self.odin, self.thor)

    def test_trust_is_not_passed_on(self):
        heard = [self.record_frames(self.odin, sender) for sender in ("spark", "thor")]
        self.ask("ADD", self.kim, text="needle", to="spark-ada")
        self.say(self.kim, CHANNEL, "[thread:task-1] needle")
        self.land()
        self.peer(self.thor, "odin").resynchronise()
        self.peer(self.spark, "odin").resynchronise()
        self.spark.advance(3)
        self.assertEqual(len(self.ask("NOTES", number=1)), 2)
        for frames in heard:
            self.assertIn('"whole":true', "".join(frames))
            self.assertNotRegex("".join(frames), f"needle|{CHANNEL}")


class ForgeryTests(Case):
    def test_a_peer_cannot_give_a_job_or_a_row_of_another_server(self):
        self.add()
        self.spark.advance(1)
        self.ada.take()
        forged = {
            "kind": "PRIVMSG",
            "source": "thor-kim!kim@host",
            "author": "account-1@thor",
            "target": CHANNEL,
            "text": "forged",
            "tags": {JOB: "{}"},
            "msgid": "1.thor",
            "position": 10**6,
            "terms": {"kin": ["1"]},
        }
        voiced = {**forged, "source": "system-spark!system@spark", "msgid": "2.thor"}
        rows = [{"row": row, "steered_by": []} for row in (self.task(), {"number": "x"})]
        self.assertEqual(self.inject(events=[forged, voiced], work=Work(tasks=rows)), 3)
        self.spark.pump()
        [heard] = self.ada.take("PRIVMSG")
        self.assertNotIn(JOB, heard.tags)


class LesserLink:
    """Even though ``kim`` is an owner of the agent."""

    def test_it_learns_nothing_of_tasks(self):
        self.add("needle")
        msgid = self.job()
        self.progress(msgid)
        self.approval(self.chat.work.requests.find(self.ada_identity, msgid).report)
        self.land()
        with self.split():
            self.add("needle")
        sent = "".join(self.frames)
        self.assertNotRegex(sent, f'needle|{CHANNEL}|{REPOSITORY}|"task"|rm -r|{msgid}')
        self.assertEqual(self.seen(), [])
        self.assertIn("`own` on both", self.ask("ADD", self.kim, text="x", to="spark-ada"))

    def test_its_channel_of_that_name_is_another(self):
        self.lee.ask(f"JOIN {CHANNEL}")
        self.add("needle")
        self.lee.ask(f"MODE {CHANNEL} -is+S spark", f"PRIVMSG {CHANNEL} :[thread:task-1] Mine")
        with self.split():
            pass
        self.assertEqual(len(self.ask("NOTES", number=1)), 1)
        self.assertNotIn("Mine", " ".join(self.thread(self.ori)))
        self.assertEqual(self.thread(self.lee), ["[thread:task-1] Mine"])
        self.assertEqual(self.bob.ask(f"JOIN {CHANNEL}")[-1].command, "473")

    @property
    def ada_identity(self):
        return self.chat.accounts.find("ada").identity


class FullLinkTests(LesserLink, Case):
    spark_gives = thor_gives = "full"


class RestrictedLinkTests(LesserLink, Case):
    spark_gives = "restricted"


class OneSidedLinkTests(LesserLink, Case):
    thor_gives = "full"


class OlderPeerTests(LesserLink, Case):
    def setUp(self):
        self.patch(peer, "Heartbeat", _PulseWithoutWork)
        super().setUp()


class CarrierTests:
    async def test_a_task_is_added_listed_and_dropped_from_the_other_machine(self):
        spark, thor = await self.link()
        kim = await self.person(thor, "kim")
        accounts = thor.server.accounts
        accounts.set_owner(accounts.find("kim"), True)
        theirs = spark.server.mesh.replica.owners.theirs
        await wait_until(reactor, theirs, "the owners to cross")

        async def ask(operation, **fields):
            tags = data_tag({"server": "spark", **fields})
            return await kim.ask(line("BACKLOG", operation, tags=tags))

        await ask("ADD", text="From afar", repository=REPOSITORY)
        [row] = rows_in(await kim.ask("TASKS server=spark"), "TASK")
        self.assertEqual((row["server"], row["owner"]), ("spark", "thor-kim"))
        self.cut()
        self.assertEqual((await ask("ACT", action="drop", numbers=[1]))[-1].params[1], "LINK_DOWN")
        await self.heal()
        await ask("ACT", action="drop", numbers=[1])
        self.assertEqual(
            [r["state"] for r in rows_in(await kim.ask("TASKS server=spark"), "TASK")], ["dropped"]
        )
        self.assertIn("From afar", (await self.history(kim, CHANNEL))[0])


class DirectTests(CarrierTests, DirectCase):
    def machine(self, *arguments):
        machine = super().machine(*arguments)
        links = {name: replace(link, trust="own") for name, link in machine.links.items()}
        return replace(machine, links=links)


class NatsTests(CarrierTests, NatsCase):
    def machine(self, name, names, *arguments):
        return super().machine(name, names, *arguments, own=tuple(set(names) - {name}))
