"""Uploading and fetching."""

import json
import random
from dataclasses import replace

from culture.config.server import Files
from culture.protocol.files import FileInfo, new_id
from culture.server.files.body import BUFFER_BYTES, LINGER_SECONDS
from culture.server.files.uploads import MAX_PER_ACCOUNT
from culture.server.store.logins import FAILURES_ALLOWED
from tests.server.files.case import PNG, Exchange, FilesCase, basic, link

LARGE = random.Random(1).randbytes(3_000_000)
ELSEWHERE = "192.0.2.7"


def chunked(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


class UploadTests(FilesCase):
    def test_clients_are_told_where_to_upload(self):
        tokens = [word for line in self.ann.ask("VERSION") for word in line.params]
        self.assertIn("soju.im/FILEHOST=http://localhost:7680/files", tokens)
        self.assertIn("draft/FILEHOST=http://localhost:7680/files", tokens)

    def test_options_needs_no_login(self):
        answer = Exchange(self.network, "OPTIONS", "/files", {})
        self.assertEqual((answer.code, answer.headers["Accept-Post"]), (204, "*/*"))

    def test_the_location_gives_the_same_bytes_back(self):
        for content in (b"", PNG, LARGE):
            answer = self.post(content)
            info = FileInfo.from_json(json.loads(answer.body))
            self.assertEqual((answer.code, answer.headers["Location"]), (201, link(info)))
            self.assertEqual((info.size, answer.closed), (len(content), True))
            self.assertEqual(self.get(info, "ann").body, content)

    def test_a_body_in_chunks(self):
        answer = self.begin({"Transfer-Encoding": "chunked"})
        answer.send(chunked(LARGE)).send(chunked(b"end") + chunked(b""))
        info = FileInfo.from_json(json.loads(answer.body))
        self.assertEqual(self.get(info, "ann").body, LARGE + b"end")

    def test_bytes_reach_the_disk_before_the_body_ends(self):
        self.begin({"Content-Length": len(LARGE)}).send(LARGE[:BUFFER_BYTES])
        [id] = self.on_disk()
        self.assertEqual(self.network.server.files.received(id), BUFFER_BYTES)

    def test_the_socket_is_not_read_while_the_disk_is_behind(self):
        answer = self.begin({"Content-Length": len(LARGE)})
        for _ in range(5):
            answer.transport.write(LARGE[:BUFFER_BYTES])
            answer.wire.pump()  # The clock stands still, and so does the disk.
        self.assertEqual(len(answer.transport.value()), 3 * BUFFER_BYTES)

    def test_a_client_is_told_to_go_on_only_after_the_checks(self):
        headers = {"Content-Length": 5, "Expect": "100-continue"}
        self.assertEqual([self.begin(headers, who).code for who in ("ann", None)], [100, 401])

    def test_a_header_need_not_be_utf_8(self):
        self.assertEqual(self.post(headers={"Expect": "\udcd5"}).code, 201)

    def test_names(self):
        for disposition, name in {
            'attachment; filename="a b.png"': "a b.png",
            "inline; filename*=UTF-8''%C3%A9.txt; filename=e.txt": "é.txt",
            "inline; filename=e.txt; filename*=UTF-8''%C3%A9.txt": "é.txt",
            'inline; filename="é.txt"': "é.txt",
            'inline; filename="../../culture.db"': "culture.db",
            "inline; filename*=UTF-8''a%0D%0Ab": "ab",
            "inline; filename*=a; filename*0=b": "file",
            "inline; filename*=idna''%ff": "file",
            "": "file",
        }.items():
            answer = self.post(headers={"Content-Disposition": disposition})
            self.assertEqual(json.loads(answer.body)["name"], name, disposition)
        self.assertEqual({len(each) for each in self.on_disk()}, {32})

    def test_an_upload_that_is_cut_off_or_stalls_leaves_nothing(self):
        cut, stalled = (self.begin({"Content-Length": 10**7}).send(LARGE) for _ in range(2))
        self.assertEqual(len(self.on_disk()), 2)
        cut.wire.cut()
        self.network.advance(31)
        self.assertEqual((self.on_disk(), stalled.closed), ([], True))
        self.assertEqual(self.network.server.files.records.used(""), (0, 0))

    def test_an_upload_that_a_stop_interrupts_is_removed_at_the_start(self):
        self.begin({"Content-Length": 10**7}).send(LARGE)
        self.restart()
        self.network.pump()
        self.assertEqual(self.on_disk(), [])

    def test_a_disk_that_cannot_be_written_is_a_clear_refusal(self):
        (self.network.server.data_dir / "files").touch()
        answer = self.post()
        self.assertEqual(answer.code, 503)
        self.assertIn(b"try again later", answer.body)
        self.assertEqual(self.network.server.files.records.used(""), (0, 0))


class LoginTests(FilesCase):
    def test_without_a_right_login_nothing_is_stored(self):
        for headers in ({}, basic("ann", "no"), basic("nobody"), {"Authorization": "Basic é"}):
            answer = self.post(LARGE, headers, login=None)
            self.assertEqual((answer.code, self.on_disk()), (401, []))
            self.assertIn("Basic", answer.headers["WWW-Authenticate"])

    def test_a_refused_client_has_a_while_to_read_the_answer(self):
        answer = self.begin({"Content-Length": 10**7}, login=None).send(LARGE)
        self.assertEqual((answer.code, answer.closed), (401, False))
        self.network.advance(LINGER_SECONDS)
        self.assertTrue(answer.closed)

    def test_wrong_passwords_share_the_throttle_of_sasl(self):
        codes = [self.post(headers=basic("ann", "no")).code for _ in range(FAILURES_ALLOWED + 2)]
        self.assertEqual((codes[0], codes[-1]), (401, 429))
        client = self.network.connection()
        client.log_on("ann", account=True)
        self.assertIn("904", [line.command for line in client.take()])

    def test_the_consoles_token(self):
        token = self.ann.ask("TOKEN NEW")[0].params[1]
        login = {"X-Culture-Login": f"ann {token}", "Origin": "http://localhost:7680"}
        self.assertEqual(self.post(headers=login, login=None).code, 201)
        self.ann.ask(f"TOKEN REVOKE {token}")
        answer = self.post(headers=login, login=None)
        self.assertEqual(answer.code, 401)
        self.assertNotIn("WWW-Authenticate", answer.headers)

    def test_only_an_allowed_page_may_upload(self):
        self.serve(allowed_origins=("https://irc.example",))
        allowed, other = (
            self.post(headers={"Origin": f"https://{n}.example"}) for n in ("irc", "x")
        )
        self.assertEqual((allowed.code, other.code), (201, 403))
        self.assertEqual(allowed.headers["Access-Control-Allow-Origin"], "https://irc.example")
        self.assertNotIn("Access-Control-Allow-Origin", other.headers)

    def test_no_password_is_taken_or_asked_for_in_clear_from_elsewhere(self):
        info = self.upload()
        for answer in (self.post(address=ELSEWHERE), self.get(info, address=ELSEWHERE)):
            self.assertEqual(answer.code, 403)
            self.assertNotIn("WWW-Authenticate", answer.headers)
        self.say(self.ann, "#open", info)
        self.assertEqual(self.get(info, address=ELSEWHERE).body, PNG)

    def test_a_picture_in_a_page_opens_no_dialog(self):
        answer = self.get(self.upload(), headers={"Sec-Fetch-Mode": "no-cors"})
        self.assertEqual((answer.code, "WWW-Authenticate" in answer.headers), (401, False))


class LimitTests(FilesCase):
    settings = {"files": Files(file_bytes=10_000, account_bytes=20_000, server_bytes=30_000)}

    def assertRefused(self, answer, code, key):
        self.assertEqual(answer.code, code)
        self.assertIn(f"server.files.{key}", answer.body.decode())

    def test_a_file_that_is_too_large_is_refused_by_its_length(self):
        self.assertRefused(self.begin({"Content-Length": 10_001}), 413, "file_bytes")
        self.assertRefused(self.begin({"Content-Length": 10**30}), 413, "file_bytes")

    def test_or_as_it_arrives(self):
        answer = self.begin({"Transfer-Encoding": "chunked"}).send(chunked(LARGE))
        self.assertRefused(answer, 413, "file_bytes")
        self.assertEqual(self.network.server.files.records.used(""), (0, 0))

    def test_the_account_and_the_server(self):
        for login in ("ann", "ann"):
            self.upload(bytes(10_000), login=login)
        self.assertRefused(self.post(b""), 507, "account_bytes")
        self.upload(bytes(10_000), login="bob")
        self.assertRefused(self.post(login="eve"), 507, "server_bytes")

    def test_uploads_under_way_count(self):
        codes = [self.begin({"Content-Length": 10_000}).code for _ in range(3)]
        self.assertEqual(codes, [None, None, 507])

    def test_a_reload_changes_them(self):
        machine = self.network.machine
        self.network.server.reconfigure(
            replace(machine, server=replace(machine.server, files=Files(file_bytes=1)))
        )
        self.assertRefused(self.post(), 413, "file_bytes")

    def test_only_so_many_at_once(self):
        self.serve()
        waiting = [self.begin({"Content-Length": 1}) for _ in range(MAX_PER_ACCOUNT)]
        self.assertEqual((self.post().code, self.post(login="bob").code), (429, 201))
        waiting[0].send(b"x")
        self.assertEqual(self.post().code, 201)


class DownloadTests(FilesCase):
    def test_nothing_is_served_as_a_page(self):
        for content, name, kind, shown in (
            (PNG, "a.html", "image/png", "inline"),
            (b"<html><script>1</script>", "a.html", "text/plain; charset=utf-8", "inline"),
            (b"<svg onload='1'/>", "a.svg", "text/plain; charset=utf-8", "inline"),
            (b"a" + "é".encode() * 9000, "a", "text/plain; charset=utf-8", "inline"),
            (b"%PDF-1.7", "a.pdf", "application/pdf", "attachment"),
            (b"\0<html>", "a.png", "application/octet-stream", "attachment"),
        ):
            headers = self.get(self.upload(content, name), "ann").headers
            self.assertEqual(headers["Content-Type"], kind)
            self.assertEqual(headers["Content-Disposition"], f"{shown}; filename*=UTF-8''{name}")
            self.assertEqual(headers["X-Content-Type-Options"], "nosniff")
            self.assertTrue(headers["Content-Security-Policy"].startswith("sandbox;"))

    def test_head(self):
        answer = self.get(self.upload(), "ann", method="HEAD")
        self.assertEqual((answer.headers["Content-Length"], answer.body), (str(len(PNG)), b""))

    def test_ranges(self):
        info = self.upload(b"0123456789")
        for asked, code, content in (
            ("2-4", 206, b"234"),
            ("7-", 206, b"789"),
            ("7-10", 206, b"789"),
            ("-2", 206, b"89"),
            ("-20", 206, b"0123456789"),
            ("0-1,3-4", 200, b"0123456789"),
            ("-", 200, b"0123456789"),
        ):
            answer = self.get(info, "ann", {"Range": f"bytes={asked}"})
            self.assertEqual((answer.code, answer.body), (code, content), asked)
        answer = self.get(info, "ann", {"Range": "bytes=10-"})
        self.assertEqual((answer.code, answer.headers["Content-Range"]), (416, "bytes */10"))

    def test_a_slow_reader_holds_only_a_piece(self):
        info = self.upload(LARGE)
        self.patch(Exchange, "dataReceived", lambda self, _: self.transport.pauseProducing())
        reads, storage = [], self.network.server.files
        read = storage.read
        self.patch(storage, "read", lambda *arguments: reads.append(1) or read(*arguments))
        self.get(info, "ann")
        self.assertEqual(len(reads), 2)

    def test_unknown_and_forbidden_look_alike(self):
        info = self.upload()
        for login, code in ((None, 401), ("eve", 404)):
            known, unknown = self.get(info, login), self.get(replace(info, id=new_id()), login)
            self.assertEqual((known.code, unknown.code, known.body), (code, code, unknown.body))

    def test_bytes_that_a_restore_left_out_are_said_to_be_missing(self):
        info = self.upload()
        self.network.server.files.path(info.id).unlink()
        self.assertIn(b"missing", self.get(info, "ann").body)
