"""Mixed load on two linked servers, to show that nothing grows and nothing is lost."""

import asyncio
import json
import random
import socket
import sys
import time
import urllib.request
from argparse import ArgumentParser
from collections import Counter
from itertools import count

import psutil
import yaml

from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.bench.servers import scratch
from tests.chaos.overnight import agent_machine, declare_agent
from tests.chaos.processes import Process
from tests.net.ports import free_ports

NAMES = ("spark", "thor")
LINES_PER_SECOND = 100
VISITS_PER_SECOND = 5
SAMPLES = 40
# How far the last quarter's peak may be above the second's: a share, and an amount.
LEVEL = {"MiB": (1.05, 2), "descriptors": (1, 10), "WAL MiB": (1, 4)}
BOT = {
    "bot": {"name": "ci", "owner": "ori"},
    "trigger": {"type": "webhook"},
    "output": {"channels": ["#load"], "template": "{body.stream} {body.number} built"},
}


async def connect(port, nick, channels):
    # A second of live chat, arriving before an awaited reply, is more than the default limit.
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
    writer.write(f"NICK {nick}\r\nUSER u 0 * :u\r\nJOIN {channels}\r\nPING in\r\n".encode())
    await reader.readuntil(b" PONG ")
    return reader, writer


class Soak:
    """Each stream is numbered lines, which a reader on each server must get once and in order."""

    def __init__(self, root):
        self.root = root
        self.ports = dict(zip(NAMES, zip(*[iter(free_ports(4))] * 2, strict=True), strict=True))
        self.processes = {}
        self.sent, self.seen = Counter(), {name: Counter() for name in NAMES}
        self.tally, self.faults = Counter(), []

    def start(self):
        for name, (port, http_port) in self.ports.items():
            home = self.root / name
            (home / "bots/ci").mkdir(parents=True)
            (home / "bots/ci/bot.yaml").write_text(yaml.safe_dump(BOT))
            with open_accounts(home / "data", ServerConfig(name=name)) as accounts:
                add_account(accounts, "ori", owner=True)
            config = agent_machine(name, port, {"a": declare_agent(home, "a", ["#work"])})
            # Two minutes of history, so that pruning runs too.
            config["server"] |= {"http_port": http_port, "history": {"retention_days": 0.0014}}
            (home / "server.yaml").write_text(yaml.safe_dump(config))
            [peer] = set(NAMES) - {name}
            link = f"--link={peer}:127.0.0.1:{self.ports[peer][0]}:a-secret-for-the-soak"
            self.processes[name] = Process.twistd(home, "server", "culture-server", link)
            self.processes[f"{name}-a"] = Process.twistd(home, "a", "culture-agent", f"{name}-a")

    async def run(self, seconds):
        self.start()
        try:
            await asyncio.sleep(20)
            async with asyncio.TaskGroup() as group:
                readers = [group.create_task(self.read(name)) for name in NAMES]
                await asyncio.sleep(2)
                jobs = (self.chat, self.mention, self.post, self.churn, self.stall)
                load = [group.create_task(job(name)) for job in jobs for name in NAMES]
                samples = await self.sample(seconds)
                for tasks in (load, readers):
                    for task in tasks:
                        task.cancel()
                    await asyncio.sleep(10 * (tasks is load))
        finally:
            for process in self.processes.values():
                await process.stop()
        return samples

    async def read(self, name):
        reader, writer = await connect(self.ports[name][0], "reader", "#load,#work")
        seen = self.seen[name]
        while line := (await reader.readline()).decode():
            if line.startswith("PING"):
                writer.write(b"PONG here\r\n")
            self.tally["stalled readers dropped"] += "Send queue" in line and f":{name}-" in line
            if " PRIVMSG #load " in line or " PRIVMSG #work :echo:" in line:
                stream, number = line.partition(" :")[2].rpartition("-a ")[2].split()[:2]
                if int(number) != seen[stream]:
                    self.faults.append(f"{name} got {stream} {number}, not {seen[stream]}")
                seen[stream] = int(number) + 1
        self.faults.append(f"the reader on {name} was closed")

    async def speak(self, name, nick, channel, form, gap):
        reader, writer = await connect(self.ports[name][0], nick, channel)
        discarding = asyncio.create_task(self.discard(reader))
        stream, began = f"{name}.{nick}", time.monotonic()
        try:
            for number in count():
                writer.write(f"PRIVMSG {channel} :{form % f'{stream} {number}'}\r\n".encode())
                self.sent[stream] += 1
                await asyncio.sleep(began + (number + 1) * gap - time.monotonic())
        finally:
            discarding.cancel()

    async def discard(self, reader):
        while await reader.read(65536):
            pass

    def chat(self, name):
        return self.speak(name, "talker", "#load", "%s " + "word " * 60, 1 / LINES_PER_SECOND)

    def mention(self, name):
        [peer] = set(NAMES) - {name}
        return self.speak(name, "asker", "#work", f"@{peer}-a %s", 3)

    async def post(self, name):
        stream, url = f"{name}.bot", f"http://127.0.0.1:{self.ports[name][1]}/ci"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for number in count():
            body = json.dumps({"stream": stream, "number": number}).encode()
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            self.sent[stream] += 1
            (await asyncio.to_thread(opener.open, request)).close()
            await asyncio.sleep(2)

    async def churn(self, name):
        chance = random.Random(name)
        for number in count():
            reader, writer = await connect(self.ports[name][0], f"v{number}", f"#load,#v{number}")
            writer.write(b"HISTORY RECENT #load 50\r\nMONITOR + x\r\nMARKREAD #load\r\n")
            await reader.readuntil(b"HISTORYEND")
            if chance.random() < 0.5:
                writer.write(b"QUIT\r\n")
                await self.discard(reader)
            writer.transport.abort()
            self.tally["visits"] += 1
            await asyncio.sleep(1 / VISITS_PER_SECOND)

    async def stall(self, name):
        """It never reads, and writes only so as not to be timed out."""
        for number in count():
            with socket.create_connection(("127.0.0.1", self.ports[name][0])) as stalled:
                stalled.sendall(f"NICK s{number}\r\nUSER u 0 * :u\r\nJOIN #load\r\n".encode())
                try:
                    while True:
                        await asyncio.sleep(5)
                        stalled.sendall(b"PONG here\r\n")
                except OSError:
                    continue

    async def sample(self, seconds):
        samples = {}
        processes = {name: psutil.Process(each.pid) for name, each in self.processes.items()}
        for _ in range(SAMPLES):
            await asyncio.sleep(seconds / SAMPLES)
            for name, process in processes.items():
                pattern = "data/*-wal" if name in NAMES else "agents/*/*-wal"
                logs = (self.root / name.removesuffix("-a")).glob(pattern)
                wal = sum(path.stat().st_size for path in logs) / 2**20
                values = (process.memory_info().rss / 2**20, process.num_fds(), wal)
                for unit, value in zip(LEVEL, values, strict=True):
                    samples.setdefault((name, unit), []).append(value)
        return samples


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    with scratch() as root:
        soak = Soak(root)
        samples = asyncio.run(soak.run(parser.parse_args().minutes * 60))
    for (name, unit), values in samples.items():
        size = SAMPLES // 4
        peaks = [max(values[start : start + size]) for start in range(0, SAMPLES, size)]
        print(f"{name} {unit}, peak in each quarter:", *(f"{peak:.1f}" for peak in peaks))
        if peaks[3] > peaks[1] * LEVEL[unit][0] + LEVEL[unit][1]:
            soak.faults.append(f"{name} {unit} did not level off")
    print(f"Sent {dict(soak.sent)}; {dict(soak.tally)}")
    soak.faults += [f"{at} got only {seen}" for at, seen in soak.seen.items() if seen != soak.sent]
    print(*soak.faults[:20] or ["Passed."], sep="\n")
    return bool(soak.faults)


sys.exit(main())
