"""Files and their messages: the tag, who may read them, and how long they last."""

from dataclasses import replace

from twisted.internet.defer import Deferred

from culture.config.server import History
from culture.protocol.extensions import FILES
from culture.protocol.files import FileInfo, files_in, new_id
from culture.server.files.resource import ARRIVAL_SECONDS
from culture.sqlite import StorageFault
from tests.server.case import DAY, batch
from tests.server.files.case import PNG, FilesCase, link

EVERYONE = [None, "ann", "bob", "eve"]


class AccessTests(FilesCase):
    def private_channel(self):
        self.ann.ask("JOIN #private", "MODE #private +k key")
        self.bob.ask("JOIN #private key")

    def test_an_unposted_file_is_its_uploaders_alone(self):
        self.assertEqual(self.readers(self.upload()), ["ann"])

    def test_in_an_open_channel_the_link_is_enough(self):
        info = self.upload()
        self.assertEqual(self.carried(self.ann, "#open", info), [info])
        self.assertEqual(self.readers(info), EVERYONE)

    def test_history_has_the_tag_and_a_restart_keeps_the_file(self):
        info = self.upload()
        self.ann.ask(*batch("#open", ["see", link(info)]))
        self.restart()
        history = self.person("bob").ask("CHATHISTORY LATEST #open * 5")
        self.assertEqual([each for line in history for each in files_in(line.tags)], [info])
        self.assertEqual(self.get(info).body, PNG)

    def test_a_direct_message(self):
        info = self.upload()
        self.assertEqual(self.carried(self.ann, "bob", info), [info])
        self.assertEqual(self.readers(info), ["ann", "bob"])

    def test_a_private_channel_is_for_those_who_had_a_seat_and_still_do(self):
        self.private_channel()
        self.say(self.ann, "#private", info := self.upload())
        self.eve.ask("JOIN #private key")
        self.bob.ask("QUIT")
        self.assertEqual(self.readers(info), ["ann", "bob"])
        self.person("bob").ask("PART #private")
        self.assertEqual(self.readers(info), ["ann"])

    def test_opening_a_channel_does_not_open_its_files(self):
        self.private_channel()
        self.say(self.ann, "#private", info := self.upload())
        self.ann.ask("MODE #private -k key")
        self.assertEqual(self.readers(info), ["ann", "bob"])

    def test_closing_a_channel_closes_them(self):
        self.say(self.ann, "#open", info := self.upload())
        self.eve.ask("PART #open")
        self.ann.ask("MODE #open +i")
        self.assertEqual(self.readers(info), ["ann", "bob"])

    def test_a_reader_cannot_pass_a_private_file_on(self):
        self.private_channel()
        self.say(self.ann, "#private", info := self.upload())
        self.assertEqual(self.carried(self.bob, "#private", info), [info])
        self.assertEqual(self.carried(self.bob, "#open", info), [])
        self.assertEqual(self.carried(self.bob, "eve", info), [])
        self.eve.ask("JOIN #private key")
        self.assertEqual(self.carried(self.eve, "#private", info), [])
        self.assertEqual(self.readers(info), ["ann", "bob"])

    def test_anyone_can_pass_an_open_one_on(self):
        self.say(self.ann, "#open", info := self.upload())
        self.assertEqual(self.carried(self.bob, "eve", info), [info])

    def test_a_client_cannot_set_the_tag_and_an_unknown_link_gets_none(self):
        unknown = replace(self.upload(), id=new_id())
        [echo] = self.ann.ask(f"@{FILES}=[] PRIVMSG #open :{link(unknown)}")
        self.assertNotIn(FILES, echo.tags)


class LifetimeTests(FilesCase):
    settings = {"history": History(retention_days=0.01)}

    def redact(self, message):
        self.ann.ask(f"REDACT {message.params[0]} {message.tags['msgid']}")

    def test_a_file_goes_with_its_last_message(self):
        info = self.upload()
        in_the_open, direct = (self.say(self.ann, each, info) for each in ("#open", "bob"))
        self.say(self.eve, "#open", info)
        self.redact(in_the_open)
        self.assertEqual(self.readers(info), ["ann", "bob"])
        self.redact(direct)
        self.assertEqual((self.readers(info), self.on_disk()), ([], []))
        self.assertEqual(self.network.server.files.records.used(""), (0, 0))

    def test_pruning_takes_it(self):
        self.say(self.ann, "#open", self.upload())
        self.network.advance(0.006 * DAY)
        self.say(self.person("ann"), "#open", later := self.upload())
        self.network.advance(0.006 * DAY)
        self.assertEqual(self.on_disk(), [later.id])

    def test_one_that_is_never_posted_goes_after_a_day(self):
        self.serve()
        posted, _ = self.upload(), self.upload()
        self.say(self.ann, "#open", posted)
        self.clock.advance(DAY - 100)
        self.network.pump()
        self.assertEqual(len(self.on_disk()), 2)
        self.network.advance(200)
        self.assertEqual(self.on_disk(), [posted.id])


class ArrivalTests(FilesCase):
    """A file that is announced before it is here, as one from a linked server is."""

    def setUp(self):
        super().setUp()
        self.info = FileInfo(new_id(), "shot.png", len(PNG), "text/html")
        self.storage.reserve(self.info, self.network.server.accounts.find("ann").identity)
        self.say(self.ann, "#open", self.info)

    @property
    def storage(self):
        return self.network.server.files

    def run_to_end(self, coroutine):
        result = Deferred.fromCoroutine(coroutine)
        self.network.pump()
        return result

    def test_a_request_waits_for_it_and_a_restart_loses_no_piece(self):
        self.run_to_end(self.storage.append(self.info.id, PNG[:10]))
        self.restart()
        answer = self.get(self.info)
        self.assertEqual((answer.code, self.storage.received(self.info.id)), (None, 10))
        self.run_to_end(self.storage.append(self.info.id, PNG[10:]))
        self.run_to_end(self.storage.finish(self.info.id))
        self.assertEqual((answer.body, answer.headers["Content-Type"]), (PNG, "image/png"))

    def test_but_not_for_ever(self):
        answer = self.get(self.info)
        self.network.advance(ARRIVAL_SECONDS)
        self.assertEqual(answer.code, 503)

    def test_nor_for_one_that_is_given_up(self):
        answer = self.get(self.info)
        self.storage.discard(self.info.id)
        self.network.pump()
        self.assertEqual(answer.code, 404)

    def test_it_must_have_the_size_that_was_said(self):
        too_long = self.storage.append(self.info.id, PNG + b"x")
        self.failureResultOf(self.run_to_end(too_long), StorageFault)
        self.failureResultOf(self.run_to_end(self.storage.finish(self.info.id)), StorageFault)

    def test_its_id_cannot_be_taken_by_another(self):
        self.assertFalse(self.storage.reserve(replace(self.info, size=1), "someone"))
        self.assertEqual(self.storage.find(self.info.id).info, self.info)
