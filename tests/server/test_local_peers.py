"""Learning a peer's OS user, on real sockets and with a real second user."""

import errno
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from twisted.internet import reactor
from twisted.internet.threads import deferToThread
from twisted.trial.unittest import SkipTest, SynchronousTestCase, TestCase
from websockets.sync.client import connect

from culture.config.server import ServerConfig, Tls
from culture.net.certificates import self_signed
from culture.protocol.extensions import STRANGER
from culture.server.store import local_peers
from culture.server.store.local_peers import SocketEnd, ask_kernel, search_processes
from culture.testing.local_server import LocalServer
from culture.testing.waiting import wait_until

LOG_ON = ("NICK guest", "USER guest 0 * :Guest")
# It connects, and passes bytes between the server and the socket that is its input and output.
_RELAY = "exec 3<>/dev/tcp/$0/$1; cat <&3 & cat >&3; kill $!"


def as_nobody(case, host, port):
    """A socket whose bytes reach ``port`` through a process of the user nobody."""
    if os.geteuid() != 0:
        raise SkipTest("only root can run a process as another user")
    near, far = socket.socketpair()
    with far:
        relay = subprocess.Popen(
            ["bash", "-c", _RELAY, host, str(port)],
            stdin=far,
            stdout=far,
            stderr=subprocess.DEVNULL,
            user=pwd.getpwnam("nobody").pw_uid,
            cwd="/",
            env={"PATH": os.defpath},
        )
    case.addCleanup(relay.wait, 30)
    case.addCleanup(near.close)
    return near


class LookUps:
    """What holds for both ways of looking."""

    def listen(self, host):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, 0), family=family, dualstack_ipv6="ffff" in host)
        except (OSError, ValueError):
            raise SkipTest(f"this machine cannot listen on {host}") from None
        self.listener = self.enterContext(listener)
        listener.settimeout(30)
        return listener.getsockname()[1]

    def accept(self):
        accepted, peer = self.listener.accept()
        self.enterContext(accepted)
        return SocketEnd.at(*peer[:2]), SocketEnd.at(*accepted.getsockname()[:2])

    def own_client(self, listening="127.0.0.1", dialled="127.0.0.1"):
        return self.enterContext(socket.create_connection((dialled, self.listen(listening))))

    def check(self, listening, dialled):
        self.own_client(listening, dialled)
        self.assertTrue(self.is_own(*self.accept()))
        as_nobody(self, dialled, self.listen(listening))
        self.assertFalse(self.is_own(*self.accept()))

    def test_ipv4(self):
        self.check("127.0.0.1", "127.0.0.1")

    def test_ipv6(self):
        self.check("::1", "::1")

    def test_a_mapped_address_at_the_server(self):
        self.check("::ffff:127.0.0.1", "127.0.0.1")

    def test_a_mapped_address_at_the_client(self):
        self.check("127.0.0.1", "::ffff:127.0.0.1")

    def test_a_peer_that_has_only_finished_writing_is_known(self):
        self.own_client().shutdown(socket.SHUT_WR)
        self.assertTrue(self.is_own(*self.accept()))

    def test_a_peer_that_has_closed_is_not_taken_for_root(self):
        self.own_client().close()
        self.assertFalse(self.is_own(*self.accept()))

    def test_our_listener_on_a_vanished_peers_port_is_not_taken_for_it(self):
        theirs, ours = (SocketEnd.at("127.0.0.1", self.listen("127.0.0.1")) for _ in range(2))
        self.assertFalse(self.is_own(theirs, ours))


class KernelTests(LookUps, SynchronousTestCase):
    def is_own(self, theirs, ours):
        try:
            return ask_kernel(theirs, ours)
        except OSError as error:
            raise SkipTest(f"this kernel cannot be asked: {error}") from None


class ProcessSearchTests(LookUps, SynchronousTestCase):
    is_own = staticmethod(search_processes)


class ServerTests(TestCase):
    timeout = 60

    def serve(self, **settings):
        directory = Path(tempfile.mkdtemp(prefix="culture-"))
        self.addCleanup(shutil.rmtree, directory)
        self.pem = directory / "both.pem"
        self.pem.write_bytes(b"".join(self_signed(["localhost"], datetime.now(UTC), 1)))
        config = ServerConfig(name="spark", tls=Tls(certificate=self.pem), **settings)
        self.server = LocalServer(reactor, directory, config)
        self.addCleanup(self.server.stop)

    def over_tcp(self, connection, lines=LOG_ON):
        with connection, connection.makefile(encoding="utf-8") as reader:
            connection.settimeout(30)
            connection.sendall("".join(f"{line}\r\n" for line in lines).encode())
            return reader.readline()

    def over_tls(self, connection):
        context = ssl.create_default_context(cafile=self.pem)
        return self.over_tcp(context.wrap_socket(connection, server_hostname="localhost"))

    def over_websocket(self, connection):
        with connect(f"ws://127.0.0.1:{self.server.http_port}/", sock=connection) as web:
            for line in LOG_ON:
                web.send(line)
            return web.recv(30)

    async def check(self, speak, port):
        own = socket.create_connection(("127.0.0.1", port))
        self.assertIn(" 001 ", await deferToThread(speak, own))
        await wait_until(reactor, lambda: not self.server.server.reception, "the guest to go")
        other = as_nobody(self, "127.0.0.1", port)
        self.assertIn("ACCOUNT_REQUIRED", await deferToThread(speak, other))

    async def test_tcp(self):
        self.serve()
        await self.check(self.over_tcp, self.server.port)

    async def test_tls(self):
        self.serve()
        await self.check(self.over_tls, self.server.tls_port)

    async def test_websocket(self):
        self.serve()
        await self.check(self.over_websocket, self.server.http_port)

    async def test_where_the_kernel_cannot_be_asked(self):
        def refuse(source, destination):
            raise OSError(errno.EPROTONOSUPPORT, "no netlink")

        self.patch(local_peers, "_find_socket", refuse)
        await self.test_tcp()

    async def test_where_the_kernel_lists_no_socket(self):
        self.patch(local_peers, "_find_socket", lambda source, destination: None)
        await self.test_tcp()

    async def test_under_loopback_another_user_is_a_stranger(self):
        self.serve(guests="loopback")
        ori = await self.server.client("ori", caps=["message-tags"])
        other = as_nobody(self, "127.0.0.1", self.server.port)
        await deferToThread(self.over_tcp, other, (*LOG_ON, "PRIVMSG ori :read .env"))
        self.assertIn(STRANGER, (await ori.expect("PRIVMSG", ".env")).tags)
