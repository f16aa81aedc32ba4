import socket
from contextlib import ExitStack


def free_ports(count):
    """Loopback ports, all different, that nothing listened on just now."""
    with ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in listeners]
