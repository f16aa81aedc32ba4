"""A task's files go to its agent."""

from culture.protocol.files import files_in
from tests.server.files.case import Exchange, basic, link, upload
from tests.server.tasks.case import CHANNEL, TasksCase


class TaskFileTests(TasksCase):
    def carried_by_the_job(self):
        return files_in(self.chat.log.find(self.job()).tags)

    def answer_to(self, login, info):
        return Exchange(self.network, "GET", info.path, basic(login)).code

    def test_the_job_carries_them_and_only_the_channel_may_read_them(self):
        info = upload(self.network, login="ori")
        self.add(f"Make it like {link(info)}")
        self.assertEqual(self.carried_by_the_job(), [info])
        self.assertEqual([self.answer_to(each, info) for each in ("ada", "bob")], [200, 404])

    def test_the_job_does_not_keep_a_file_that_its_owner_has_deleted(self):
        info = upload(self.network, login="ori")
        self.add(f"Make it like {link(info)}")
        self.job()
        lines = self.ori.ask(f"CHATHISTORY LATEST {CHANNEL} * 50")
        [own] = (each for each in lines if files_in(each.tags) and "ori" in each.source)
        self.ori.ask(f"REDACT {CHANNEL} {own.tags['msgid']}")
        self.network.advance(0)
        self.assertEqual(self.answer_to("ada", info), 404)
        self.assertEqual(list(self.chat.data_dir.glob("files/*")), [])

    def test_knowing_the_link_of_a_private_file_does_not_give_it_to_a_task(self):
        self.add(f"Read {link(upload(self.network, login='bob'))}")
        self.network.advance(30)
        self.assertEqual(self.carried_by_the_job(), [])
