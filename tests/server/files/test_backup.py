"""A backup holds the files too."""

import shutil

from culture.server.store.backup import back_up, files_beside
from culture.server.store.database import FILE_NAME
from tests.server.files.case import PNG, FilesCase


class BackupTests(FilesCase):
    def test_a_restored_server_serves_the_same_bytes_to_the_same_people(self):
        info, data = self.upload(), self.network.server.data_dir
        self.say(self.ann, "spark-bob", info)
        self.begin({"Content-Length": 100}).send(b"a part")
        backup = data.parent / "backup.db"
        back_up(data, backup)
        self.assertEqual([each.name for each in files_beside(backup).iterdir()], [info.id])

        self.network.stop()
        shutil.rmtree(data)
        data.mkdir()
        backup.rename(data / FILE_NAME)
        files_beside(backup).rename(data / "files")
        self.network.start()
        self.assertEqual(self.readers(info), ["ann", "bob"])
        self.assertEqual(self.get(info, "bob").body, PNG)

    def test_a_file_that_is_not_on_the_disk_is_counted_and_its_reader_is_told(self):
        info, data = self.upload(), self.network.server.data_dir
        (data / "files" / info.id).unlink()
        self.assertEqual(back_up(data, data.parent / "backup.db"), 1)
        self.assertEqual(self.get(info, "ann").code, 410)
