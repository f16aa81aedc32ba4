"""An agent's long answer, as clients of each kind get it."""

from urllib.parse import urlsplit

from culture.protocol.files import LINK
from culture.server.files.long_answers import MAX_WHOLE_LINES, SHOWN_LINES
from tests.server.case import batch, texts
from tests.server.files.case import CAPS, Exchange, FilesCase, basic

LINES = [f"line {number}" for number in range(400)]


class LongAnswerTests(FilesCase):
    def setUp(self):
        super().setUp()
        self.network.add_account("ada", agent=True)
        self.ada = self.client("ada", account=True, caps=CAPS, join="#open")
        self.plain = self.client("pat", account=True, join="#open")

    def heard(self, author, lines, target="#open"):
        self.plain.take()
        self.echo = author.ask(*batch(target, lines))
        return texts(self.plain.take())

    def fetch(self, line, login=None):
        path = urlsplit(LINK.search(line)[0]).path
        return Exchange(self.network, "GET", path, basic(login) if login else {})

    def test_a_plain_client_gets_the_first_lines_and_a_link_to_every_byte(self):
        self.bob.take()
        *shown, last = self.heard(self.ada, LINES)
        self.assertEqual(shown, LINES[:SHOWN_LINES])
        self.assertIn("385 more lines", last)
        self.assertEqual(self.fetch(last).body.decode(), "\n".join(LINES))
        self.assertEqual(texts(self.bob.take()), LINES)
        self.assertEqual(texts(self.bob.ask("CHATHISTORY LATEST #open * 1")), LINES)

    def test_a_shorter_answer_and_a_persons_paste_arrive_whole(self):
        self.assertEqual(self.heard(self.ada, LINES[:MAX_WHOLE_LINES]), LINES[:MAX_WHOLE_LINES])
        self.assertEqual(self.heard(self.ann, LINES), LINES)

    def test_the_link_has_the_messages_readers_and_ends_with_it(self):
        last = self.heard(self.ada, LINES, "spark-pat")[-1]
        codes = [self.fetch(last, login).code for login in (None, "eve", "pat")]
        self.assertEqual(codes, [401, 404, 200])
        self.ada.ask(f"REDACT spark-pat {self.echo[0].tags['msgid']}")
        self.assertEqual(self.fetch(last, "pat").code, 404)
