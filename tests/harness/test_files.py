"""The files of requests, and those that the model sends."""

import re
from pathlib import Path

from twisted.internet.defer import succeed
from zope.interface import implementer

from culture.client.files import FileHost
from culture.contracts.optional import IImageRunner
from culture.protocol.files import files_in
from culture.protocol.message import Message
from culture.testing.pictures import png
from tests.harness import backend
from tests.harness.case import PrivateCase
from tests.harness.work.repository import Repository
from tests.server.files.case import Exchange, basic, link, upload

PICTURE = png(4, 4)


@implementer(IImageRunner)
class SeeingRunner(backend.FakeRunner):
    def prompt_with_images(self, text, images):
        self.backend.images = [(image.type, image.path.read_bytes()) for image in images]
        return self.prompt(text)


class HostedCase(PrivateCase):
    def setUp(self):
        super().setUp()
        self.patch(FileHost, "_endpoint", lambda host: self)

    def connect(self, factory):
        protocol = factory.buildProtocol(None)
        self.network.connect_web(protocol)
        return succeed(protocol)

    def link(self, content=PICTURE, name="shot.png", login="ori"):
        return link(upload(self.network, content, name, login))

    def saved(self, agent):
        return [Path(each) for each in re.findall(r"(?m)^- (/.*) \(", agent.prompts[-1])]


class ReceivingTests(HostedCase):
    def test_files_are_saved_outside_the_project_and_pictures_are_shown_once(self):
        self.patch(backend, "FakeRunner", SeeingRunner)
        agent = self.start_agent(lambda prompt: "Seen.")
        self.ori.say(f"@a look {self.link()} {self.link(b'a log', 'build log.txt')}")
        saved = {path.name: path for path in self.saved(agent)}
        contents = {name: path.read_bytes() for name, path in saved.items()}
        self.assertEqual(contents, {"shot.png": PICTURE, "build log.txt": b"a log"})
        self.assertFalse(saved["shot.png"].is_relative_to(self.project))
        self.assertTrue(saved["shot.png"].is_relative_to(agent.runner.settings.files_directory))
        self.assertEqual(agent.backend.images, [("image/png", PICTURE)])
        self.ori.say("@a thanks")
        self.assertEqual(self.saved(agent), [])

    def test_a_file_that_was_sent_just_before_belongs_to_the_request(self):
        agent = self.start_agent()
        self.ori.say(self.link(), wait=60)
        self.ori.say("@a what is that?")
        self.assertEqual([path.read_bytes() for path in self.saved(agent)], [PICTURE])

    def test_one_that_was_shown_to_another_agent_does_not(self):
        agent = self.start_agent()
        self.ori.say(f"@b look {self.link()}")
        self.ori.say("@a run the tests")
        self.assertEqual(self.saved(agent), [])

    def test_a_link_in_place_of_a_copy_does_not_lead_the_daemon_elsewhere(self):
        agent, picture = self.start_agent(lambda prompt: "ok"), self.link()
        self.ori.say(f"@a look {picture}")
        [path], elsewhere = self.saved(agent), self.root / "elsewhere"
        path.unlink()
        path.parent.rename(elsewhere)
        path.parent.symlink_to(elsewhere)
        self.ori.say(f"@a again {picture}")
        self.assertEqual((path.read_bytes(), list(elsewhere.iterdir())), (PICTURE, []))

    def test_no_other_address_is_fetched_nor_a_file_that_the_asker_may_not_read(self):
        agent = self.start_agent(lambda prompt: "ok")
        private = self.link()
        self.ori.dm(f"keep {private}")
        self.assertEqual(len(self.saved(agent)), 1)
        self.patch(FileHost, "_endpoint", lambda host: self.fail("nothing is to be fetched"))
        self.bob.say(f"@a read {private} http://example.com/files/{'0' * 32}/x.png")
        self.assertNotIn("saved for you", agent.prompts[-1])
        self.assertEqual(self.bob.answers(), ["ok"])

    def test_a_request_runs_without_a_file_that_is_gone_and_is_told_so(self):
        agent = self.start_agent()
        self.ori.say("@a first")
        self.ori.say(f"@a then {self.link()}")
        [stored] = self.network.server.data_dir.glob("files/*")
        stored.unlink()
        agent.finish("done")
        self.advance(130)
        self.assertIn("shot.png could not be fetched", agent.prompts[-1])

    def test_the_copy_goes_with_its_message(self):
        agent = self.start_agent(lambda prompt: "ok")
        said = self.ori.say(f"@a look {self.link()}")
        [path] = self.saved(agent)
        self.result(self.ori.client.request(Message("REDACT", ("#general", said.msgid))))
        self.advance(1)
        self.assertFalse(path.exists())


class SendingTests(HostedCase):
    def setUp(self):
        super().setUp()
        self.directory = self.project / "a"
        self.directory.mkdir(parents=True, exist_ok=True)
        Repository(self.directory).commit({".gitignore": "*.log\n", "report.md": "# Fine\n"})
        self.agent = self.start_agent()
        self.bob.say("@a send it")

    def sent(self):
        infos = [info for chat in self.bob.stored() for info in files_in(chat.tags)]
        return [
            (info.name, Exchange(self.network, "GET", info.path, basic("bob")).body)
            for info in infos
        ]

    def test_a_file_of_the_project_goes_at_once(self):
        self.agent.use("irc_send_file", path="report.md", text="Here.")
        self.assertEqual(self.sent(), [("report.md", b"# Fine\n")])

    def test_others_wait_for_an_owner(self):
        self.write(self.root / "outside.txt", "outside")
        (self.directory / "link.txt").symlink_to(self.root / "outside.txt")
        for name in ("run.log", ".env"):
            self.write(self.directory / name, "inside")
        for path, reason in (
            (self.root / "outside.txt", "outside the working directory"),
            ("link.txt", "outside the working directory"),
            ("run.log", "git ignores it"),
            (".env", "hidden file"),
        ):
            calling = self.agent.call("irc_send_file", path=str(path))
            self.assertIn(reason, self.bob.stored()[-1].text)
            self.ori.say("@a !deny")
            self.assertTrue(self.successResultOf(calling).failed)
        self.assertEqual(self.sent(), [])
        self.agent.call("irc_send_file", path="run.log")
        self.ori.say("@a !approve")
        self.assertEqual(self.sent(), [("run.log", b"inside")])

    def test_cultures_own_files_and_what_is_no_file_are_refused(self):
        for path, cause in (
            (next(self.agent.state.glob("*.db")), "never sent"),
            (self.directory, "not a regular file"),
            ("missing", "No such file"),
            ("a\0b", "cannot read"),
        ):
            self.assertIn(cause, self.agent.use("irc_send_file", failed=True, path=str(path)))
        self.assertEqual(self.sent(), [])
