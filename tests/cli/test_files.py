"""``--file``, ``culture file get`` and curl, with a real server."""

import json
import re
import subprocess

from culture.testing.pictures import png
from culture.testing.requirements import require_program
from tests.cli.daemons import ProcessCase


class FileTests(ProcessCase):
    def setUp(self):
        super().setUp()
        self.configure(f"a: {self.project}")
        self.declare_echo()
        self.run_culture("up")
        self.picture = self.root / "Größe 100%.png"
        self.picture.write_bytes(png(300, 300))

    def test_a_file_is_sent_and_fetched_and_nothing_is_replaced_or_half_said(self):
        say = ("channel", "message", "#general")
        said = self.run_culture(*say, "look", "--file", self.picture, "--json")
        [link], copy = json.loads(said)["links"], self.root / "copy"
        self.run_culture("file", "get", link, "--output", copy)
        self.assertEqual(copy.read_bytes(), self.picture.read_bytes())
        self.assertIn("--force", self.run_culture("file", "get", link, "--output", copy, status=1))

        files = ("--file", self.picture, "--file", self.root / "missing")
        self.assertIn("missing", self.run_culture(*say, "halfway", *files, status=1))
        self.assertNotIn("halfway", self.run_culture("channel", "read", "#general"))

        self.run_culture("channel", "message", "#genral", "--file", self.picture, status=1)
        self.assertEqual(len(list(self.home.glob("data/files/*"))), 1)

        self.run_culture("agent", "message", "a", "see", "--file", self.picture)
        self.wait_for(lambda: list(self.home.glob(f"received/*/*/{self.picture.name}")))

    def test_curl_uploads_as_the_draft_says(self):
        login = json.loads((self.home / "login.json").read_text())
        curl = [require_program("curl"), "-qsS", "--noproxy", "*", "--user"]
        curl.append(f"{login['account']}:{login['password']}")
        upload = ["--include", "--data-binary", f"@{self.picture}", "-H", "Content-Type: image/png"]
        upload += ["-H", 'Content-Disposition: attachment; filename="shot.png"']
        url = f"http://127.0.0.1:{self.http_port}/files"
        answer = subprocess.check_output([*curl, *upload, url], text=True, timeout=60)
        self.assertIn("HTTP/1.1 201", answer)
        for wrong in (["-F", f"f=@{self.picture}"], ["-T", self.home / "server.yaml"]):
            refusal = subprocess.check_output([*curl, *wrong, url], text=True, timeout=60)
            self.assertIn("--data-binary", refusal)
        link = re.search(r"(?m)^Location: (\S+/shot\.png)$", answer)[1]
        fetched = subprocess.check_output([*curl, link], timeout=60)
        self.assertEqual(fetched, self.picture.read_bytes())
