import json
import os
import socket
import stat

from twisted.internet import reactor
from twisted.internet.threads import deferToThread

from culture.harness.control import socket as control
from culture.ipc import ControlError, NotRunning, lines
from culture.ipc.client import call
from culture.ipc.paths import socket_path
from culture.testing.waiting import wait_until
from tests.ipc.daemon import DaemonCase


class ControlTests(DaemonCase):
    def call(self, *arguments, **options):
        return deferToThread(call, "Spark-A", *arguments, **options)

    async def error(self, calling, kind=ControlError):
        return str(await self.assertFailure(calling, kind))

    def exchange(self, data):
        def exchange():
            with socket.socket(socket.AF_UNIX) as raw:
                raw.connect(str(self.path))
                raw.sendall(data)
                return json.loads(raw.makefile("rb").readline())

        return deferToThread(exchange)

    async def test_the_largest_message_goes_there_and_back_on_a_private_socket(self):
        self.listen()
        text = "\x1b" * 512 * 1024
        self.assertEqual((await self.call("say", {"body": text}))["data"], {"body": text})
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o600)

    async def test_a_refusal_reaches_the_caller(self):
        self.listen()
        self.assertEqual(await self.error(self.call("irc_part")), "you are not in that channel")

    async def test_a_crash_goes_to_the_log_and_not_to_the_caller(self):
        self.listen()
        self.assertNotIn("secret", await self.error(self.call("crash")))
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 1)

    async def test_bad_requests_get_a_reason(self):
        self.listen()
        for data, reason in [
            (b"\xff\n", "JSON object"),
            (b"[" * 100_000 + b"\n", "JSON object"),
            (b'{"command": 1}\n', "a string"),
            (b"x" * (lines.MAX_LINE_BYTES + 1), "too large"),
        ]:
            self.assertIn(reason, (await self.exchange(data))["error"])
        self.assertEqual(self.calls, [])

    async def test_a_caller_that_gives_up_cancels_its_command(self):
        self.listen()
        self.assertIn("did not answer", await self.error(self.call("irc_ask", timeout=0.05)))
        self.assertIs(await self.cancellations.get(), await self.waits.get())

    async def test_a_waiting_command_holds_up_no_other(self):
        self.listen()
        asking = self.call("irc_ask")
        answer = await self.waits.get()
        await self.call("status")
        answer.callback("yes")
        self.assertEqual(await asking, "yes")

    async def test_stopping_tells_those_who_wait_and_removes_the_socket(self):
        service = self.listen()
        asking = self.call("irc_ask")
        await self.waits.get()
        await service.stopService()
        self.assertEqual(await self.error(asking), "spark-a is stopping")
        self.assertFalse(self.path.exists())
        self.assertIn("not running", await self.error(self.call("status"), NotRunning))

    async def test_a_stale_socket_is_replaced_and_a_live_one_is_not(self):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(self.path))
        await self.error(self.call("status"), NotRunning)
        self.listen()
        self.assertIn("already running", str(self.assertRaises(ControlError, self.listen)))
        self.assertEqual((await self.call("status"))["text"], "done")

    async def test_a_socket_that_is_removed_comes_back(self):
        self.patch(control, "WATCH_INTERVAL", 0.01)
        service = self.listen()
        self.path.unlink()
        await wait_until(reactor, self.path.exists, "the socket")
        self.assertEqual((await self.call("status"))["text"], "done")
        self.path.unlink()
        await service.stopService()

    def test_both_ends_refuse_another_users_socket(self):
        self.listen()
        self.patch(os, "geteuid", lambda: self.path.stat().st_uid + 1)
        for attempt in (self.listen, lambda: call("spark-a", "status")):
            self.assertIn("another user", str(self.assertRaises(ControlError, attempt)))

    def test_a_file_in_the_way_is_left_alone(self):
        self.path.write_text("mine")
        self.assertIn("not a socket", str(self.assertRaises(ControlError, self.listen)))
        self.assertEqual(self.path.read_text(), "mine")

    def test_the_path_falls_back_to_tmp(self):
        for directory in ("", "relative", str(self.root / "gone")):
            os.environ["XDG_RUNTIME_DIR"] = directory
            self.assertEqual(socket_path("spark-a"), "/tmp/culture-spark-a.sock")

    def test_a_bad_nick_or_too_long_a_path_is_explained(self):
        self.assertRaises(ControlError, socket_path, "../a")
        (self.root / ("d" * 100)).mkdir()
        os.environ["XDG_RUNTIME_DIR"] = str(self.root / ("d" * 100))
        self.assertIn("shorter", str(self.assertRaises(ControlError, self.listen)))
