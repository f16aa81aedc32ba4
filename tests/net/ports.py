import random
import socket
from contextlib import suppress

# Below the range from which the system picks, so no other connection takes one meanwhile.
_RANGE = range(12000, 32000)
_chance = random.SystemRandom()


def free_ports(count):
    """Loopback ports, all different, that nothing listened on just now."""
    ports = []
    for port in _chance.sample(_RANGE, 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise OSError("no free ports")
