"""Whether the other end of a loopback connection belongs to this process's OS user."""

import errno
import os
import socket
import struct
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address
from typing import Any, NamedTuple

from twisted.internet.defer import DeferredLock

from culture.server.core.origins import peer_address
from culture.server.store.workers import Workers

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_NLMSG_ERROR = 2
_ALL_BITS = 0xFFFFFFFF  # As a set of states it is every state, and as a cookie it is no cookie.
_HEADER = struct.Struct("=IHHII")  # nlmsghdr: length, type, flags, sequence and port id.
_ANSWER = struct.Struct("=xB62xII")  # Of inet_diag_msg: the state, the uid and the inode.
# ESTABLISHED, and FIN_WAIT1 and FIN_WAIT2 for a client that has only finished writing.
_CONNECTED = (1, 4, 5)


class SocketEnd(NamedTuple):
    """One end of a TCP connection."""

    address: IPv4Address | IPv6Address
    port: int

    @classmethod
    def at(cls, host: str, port: int) -> "SocketEnd":
        return cls(peer_address(host), port)


class _Socket(NamedTuple):
    state: int
    uid: int
    inode: int


class LocalPeers:
    """Asks Linux who owns a peer's socket. Elsewhere, it searches this user's processes."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        # A search is slow, and a crowd of them must not take every thread.
        self._searching = DeferredLock()

    async def is_own_user(self, peer: Any, host: Any) -> bool:
        """For a transport's two addresses. Whenever the user cannot be learnt, it is False."""
        theirs, ours = SocketEnd.at(peer.host, peer.port), SocketEnd.at(host.host, host.port)
        if not theirs.address.is_loopback:
            return False
        with suppress(OSError):
            return ask_kernel(theirs, ours)
        async with self._searching:
            return await self._workers.run(search_processes, theirs, ours)


def ask_kernel(theirs: SocketEnd, ours: SocketEnd) -> bool:
    """Raises `OSError` if this system does not answer such questions."""
    found = _find_socket(theirs, ours)
    # A kernel with no tcp_diag also says "no such socket", but then it says so of ours too.
    if found is None and _find_socket(ours, theirs) is None:
        raise OSError(errno.EOPNOTSUPP, "the kernel does not list TCP sockets")
    # A closed socket is reported as root's, with no inode. For one that is gone altogether, the
    # kernel reports whatever listens on its port.
    if found is None or found.state not in _CONNECTED or not found.inode:
        return False
    return found.uid == os.geteuid()


def search_processes(theirs: SocketEnd, ours: SocketEnd) -> bool:
    """It blocks, so run it in a thread."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.uids().effective == os.geteuid() and any(
                each.raddr
                and (SocketEnd.at(*each.laddr), SocketEnd.at(*each.raddr)) == (theirs, ours)
                for each in process.net_connections("tcp")
            ):
                return True
    return False


def _find_socket(source: SocketEnd, destination: SocketEnd) -> _Socket | None:
    if not hasattr(socket, "AF_NETLINK"):
        raise OSError(errno.EAFNOSUPPORT, "this system has no netlink")
    family = socket.AF_INET if source.address.version == 4 else socket.AF_INET6
    request = (  # inet_diag_req_v2
        struct.pack("=BBxxI", family, socket.IPPROTO_TCP, _ALL_BITS)
        + struct.pack("!HH", source.port, destination.port)
        + struct.pack("16s16s", source.address.packed, destination.address.packed)
        + struct.pack("=III", 0, _ALL_BITS, _ALL_BITS)
    )
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as netlink:
        netlink.setblocking(False)  # The kernel has answered by the time that `send` returns.
        netlink.send(header + request)
        answer = netlink.recv(8192)
    kind = _HEADER.unpack_from(answer)[1]
    if kind == _SOCK_DIAG_BY_FAMILY:
        return _Socket(*_ANSWER.unpack_from(answer, _HEADER.size))
    if kind == _NLMSG_ERROR and struct.unpack_from("=i", answer, _HEADER.size) == (-errno.ENOENT,):
        return None
    raise OSError(errno.EOPNOTSUPP, "the kernel refused the question")
