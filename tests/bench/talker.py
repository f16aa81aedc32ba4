"""A blocking client, for timing one exchange at a time."""

import socket


class Talker:
    def __init__(self, port, nick, *opening, password=None):
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lines = self._socket.makefile("rb")
        if password:
            self.send(f"PASS :{nick}:{password}")
        self.send(f"NICK {nick}", "USER u 0 * :u")
        self.until(" 376 ")
        self.send(*opening, "PING ready")
        self.until(" PONG ")

    def send(self, *lines):
        self._socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def until(self, text):
        """The lines up to and with the first that holds ``text``."""
        lines = []
        while not lines or text not in lines[-1]:
            lines.append(self._lines.readline().decode())
            if not lines[-1]:
                raise ConnectionError(f"closed while waiting for {text!r}")
            if lines[-1].startswith("PING"):
                self.send("PONG here")
        return lines
