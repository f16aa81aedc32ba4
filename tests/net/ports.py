import atexit
import random
import socket
from contextlib import suppress
from functools import cache
from itertools import cycle, islice

# Below the range from which the system picks, so no other connection takes one meanwhile.
_BLOCK = 500
_BLOCK_STARTS = range(12000, 32000, _BLOCK)


@cache
def _own_ports():
    """A block of ports that no other test process uses, since this one listens on its first."""
    for start in random.SystemRandom().sample(_BLOCK_STARTS, len(_BLOCK_STARTS)):
        with suppress(OSError):
            atexit.register(socket.create_server(("127.0.0.1", start)).close)
            return cycle(range(start + 1, start + _BLOCK))
    raise OSError("no free block of ports")


def free_ports(count):
    """Loopback ports, all different, that nothing listened on just now."""
    ports = []
    for port in islice(_own_ports(), _BLOCK - 1):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError("no free ports")
