from dataclasses import replace

from culture.config.agent import AgentConfig
from culture.config.home import Home
from culture.services.credentials import agent_password
from tests.config.files import FilesCase


class AgentPasswordTests(FilesCase):
    def setUp(self):
        super().setUp()
        self.config = AgentConfig("a", "spark-a", self.project)
        self.path = self.root / "secret"

    def read(self, content, mode=0o600):
        if content is not None:
            self.write(self.path, content).chmod(mode)
        return agent_password(Home(self.home), replace(self.config, password_file=self.path))

    def test_an_agent_makes_a_private_password_once(self):
        home = Home(self.home)
        password = agent_password(home, self.config)
        path = home.enrolment("spark-a")
        self.assertEqual(path.read_text(), password)
        self.assertGreater(len(password), 40)
        self.assertEqual(agent_password(home, self.config), password)
        self.assertNotEqual(agent_password(home, replace(self.config, nick="spark-b")), password)
        modes = [each.stat().st_mode & 0o777 for each in (path, path.parent, self.home)]
        self.assertEqual(modes, [0o600, 0o700, 0o700])

    def test_a_file_is_read_however_an_editor_saved_it(self):
        for content in (b"s3 cret", b"s3 cret\n", b"s3 cret\r\n\r\n", b"\xef\xbb\xbfs3 cret\n"):
            self.assertEqual(self.read(content), "s3 cret")
        self.assertFalse(self.home.exists())

    def test_a_file_that_cannot_serve_names_the_cause(self):
        for content, mode, cause in [
            (None, 0, "cannot read the password"),
            (b"secret", 0o644, "chmod 600"),
            (b"\n", 0o600, "on one line"),
            (b"one\ntwo\n", 0o600, "on one line"),
            ("secret".encode("utf-16"), 0o600, "cannot read the password"),
        ]:
            [(_, message)] = self.problems(self.read, content, mode)
            self.assertIn(cause, message)
