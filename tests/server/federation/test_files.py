"""Files cross a link with their messages."""

import random
from dataclasses import replace

from twisted.internet import reactor
from twisted.internet.defer import Deferred

from culture.client.files import FileHost
from culture.client.registration import Login
from culture.config.connection import Connect
from culture.config.server import Files
from culture.protocol.files import LINK, files_in
from culture.server.federation.files.offers import FileOffers
from culture.server.federation.wire.frames import MAX_CHUNK_BYTES, Want
from culture.testing.lines import PASSWORD
from culture.testing.pictures import png
from tests.server.federation.case import DirectCase, NatsCase
from tests.server.federation.memory import MemoryCase
from tests.server.files.case import Exchange, basic, link, upload

LARGE = random.Random(1).randbytes(5 * MAX_CHUNK_BYTES + 1)


class Crossing:
    def host(self, server, account):
        url = f"http://127.0.0.1:{self.servers[server].http_port}/files"
        return FileHost(reactor, url, Login(f"{server}-{account}", PASSWORD), Connect())

    async def test_the_same_bytes_come_from_the_readers_own_server(self):
        alice, bob = await self.pair()
        for content in (png(8, 8), LARGE):
            (self.root / "sent").write_bytes(content)
            info, url = await self.host("spark", "alice").upload(self.root / "sent")
            await self.do(alice, f"PRIVMSG #ops :see {url}")
            [heard] = await bob.ask()
            self.assertEqual(files_in(heard.tags), [info])
            self.assertIn(f":{self.servers['thor'].http_port}{info.path}", heard.params[1])
            await self.host("thor", "bob").download(info, self.root / "got")
            self.assertEqual((self.root / "got").read_bytes(), content)


class DirectCrossingTests(Crossing, DirectCase):
    pass


class NatsCrossingTests(Crossing, NatsCase):
    pass


class RuleTests(MemoryCase):
    def send(self, target="#ops", content=LARGE):
        info = upload(self.spark, content, login="alice")
        [self.echo] = self.alice.ask(f"PRIVMSG {target} :see {link(info)}")
        return info

    def on_thor(self, info, login=None):
        return Exchange(self.thor, "GET", info.path, basic(login) if login else {})

    def kept_by_thor(self):
        return [path.name for path in self.thor.server.data_dir.glob("files/*")]

    def test_a_file_of_a_direct_message_is_served_to_its_recipient_alone(self):
        self.pair()
        self.person(self.thor, "eve")
        info = self.send("thor-bob")
        self.assertEqual(self.on_thor(info, "bob").body, LARGE)
        self.assertEqual([self.on_thor(info, each).code for each in (None, "eve")], [401, 404])

    def test_a_transfer_goes_on_after_a_split_and_chat_does_not_wait_for_it(self):
        self.pair()
        offsets, take = [], FileOffers.take

        def take_until_the_split(offers, want):
            offsets.append(want.offset)
            if len(offsets) != 8:
                take(offers, want)

        self.patch(FileOffers, "take", take_until_the_split)
        info = self.send()
        self.alice.ask("PRIVMSG #ops :behind it")
        self.assertEqual(self.bob.take()[-1].params[1], "behind it")
        self.assertFalse(self.thor.server.files.find(info.id).whole)
        with self.split():
            pass
        self.assertEqual(self.on_thor(info).body, LARGE)
        self.assertEqual(offsets.count(0), 1)

    def test_deleting_the_message_deletes_the_copy(self):
        self.pair()
        info = self.send()
        self.assertEqual(self.kept_by_thor(), [info.id])
        self.alice.ask(f"REDACT #ops {self.echo.tags['msgid']}")
        self.assertEqual(self.kept_by_thor(), [])

    def test_a_server_is_not_given_the_file_of_a_message_that_was_not_for_it(self):
        self.pair()
        self.person(self.spark, "carol")
        [public] = self.alice.ask("PRIVMSG #ops :hello")[-1:]
        info = self.send("spark-carol")
        offers = self.peer(self.spark, "thor")._files
        for said in (self.echo, public):
            answer = Deferred.fromCoroutine(offers._answer(Want(said.tags["msgid"], info.id, 0, 9)))
            self.spark.pump()
            chunk = self.successResultOf(answer)
            self.assertEqual((chunk.refused, chunk.data), (True, b""))
        self.assertEqual(self.kept_by_thor(), [])

    def test_a_file_past_the_receivers_limit_leaves_the_message_with_the_senders_link(self):
        self.pair()
        machine = self.thor.machine
        server = replace(machine.server, files=Files(file_bytes=1000))
        self.thor.server.reconfigure(replace(machine, server=server))
        info = self.send()
        heard = self.bob.take()[-1]
        self.assertEqual((files_in(heard.tags), LINK.search(heard.params[1])["id"]), ([], info.id))
        self.assertEqual(self.kept_by_thor(), [])
