"""A person's client, written apart from Culture's own, that keeps all that it sees on the wire."""

import asyncio
import json
from base64 import b64encode
from contextlib import suppress
from itertools import count

from culture.protocol.message import Message
from culture.testing.lines import PASSWORD

CAPS = "sasl message-tags server-time echo-message batch labeled-response draft/chathistory"


class Person:
    """``heard`` holds, for each msgid, every time that it arrived live."""

    def __init__(self, nick, port, channels):
        self.nick = nick
        self.heard = {}
        self._port = port
        self._channels = channels
        self._labels = count()
        self._answers = {}
        self._batches = {}
        self._online = asyncio.Event()
        self._task = asyncio.create_task(self._stay_connected())

    async def stop(self):
        self._task.cancel()
        await asyncio.wait([self._task])

    async def ask(self, line, tags=""):
        """The lines that answer a command, which is sent again until some do."""
        while True:
            await self._online.wait()
            label = str(next(self._labels))
            self._answers[label] = answer = asyncio.get_running_loop().create_future()
            self._writer.write(f"@{tags}label={label} {line}\r\n".encode())
            if (lines := await answer) is not None:
                return lines

    async def say(self, target, text, key):
        """The echo. The key keeps a resend from being a second message."""
        while True:
            answer = await self.ask(f"PRIVMSG {target} :{text}", f"+culture.dev/key={key};")
            if echo := next((line for line in answer if line.command == "PRIVMSG"), None):
                return echo
            await asyncio.sleep(0.5)

    async def history(self, known=()):
        """All that this person may read, in the server's order, going on from ``known``."""
        lines = list(known)
        while True:
            last = next((m.tags["msgid"] for m in reversed(lines) if "msgid" in m.tags), None)
            after = f"msgid={last}" if last else "timestamp=2000-01-01T00:00:00.000Z"
            page = await self.ask(f"CHATHISTORY AFTER * {after} 1000")
            assert all(line.command != "FAIL" for line in page), page
            if not page:
                return lines
            lines += page

    async def rows(self, verb, filters):
        """All the pages of one of the server's tables."""
        rows, cursor = [], ""
        while True:
            *page, end = await self.ask(f"{verb} {filters} limit=500{cursor}")
            assert end.command == f"{verb}END", end
            rows += [json.loads(line.tags["culture.dev/data"]) for line in page]
            if end.params[0] == "*":
                return rows
            cursor = f" cursor={end.params[0]}"

    async def _stay_connected(self):
        while True:
            with suppress(OSError):
                await self._converse()
            await asyncio.sleep(0.1)

    async def _converse(self):
        reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        login = b64encode(f"\0{self.nick}\0{PASSWORD}".encode()).decode()
        opening = [f"CAP REQ :{CAPS}", "AUTHENTICATE PLAIN", f"AUTHENTICATE {login}"]
        opening += [f"NICK {self.nick}", "USER person 0 * :A person", "CAP END"]
        opening += [f"JOIN {','.join(self._channels)}", "PING ready"]
        self._writer.write("".join(f"{line}\r\n" for line in opening).encode())
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                self._read(Message.parse(line.decode().rstrip("\r\n")))
        finally:
            self._online.clear()
            self._writer.close()
            self._batches.clear()
            for label in list(self._answers):
                self._answered(label, None)

    def _read(self, line):
        if line.command == "PING":
            self._writer.write(b"PONG :here\r\n")
        elif line.command == "PONG" and line.params[-1] == "ready":
            self._online.set()
        elif line.command == "BATCH":
            self._read_batch(line)
        elif "batch" in line.tags:
            self._batches[line.tags["batch"]][1].append(line)
        elif "label" in line.tags:
            self._answered(line.tags["label"], [line])
        elif line.command in ("PRIVMSG", "NOTICE") and "msgid" in line.tags:
            self.heard.setdefault(line.tags["msgid"], []).append(line)

    def _read_batch(self, line):
        sign, reference = line.params[0][0], line.params[0][1:]
        if sign == "+":
            outer = self._batches.get(line.tags.get("batch"))
            self._batches[reference] = line.tags.get("label"), outer[1] if outer else []
        else:
            self._answered(*self._batches.pop(reference))

    def _answered(self, label, lines):
        answer = self._answers.pop(label, None)
        if answer is not None and not answer.done():
            answer.set_result(lines)
