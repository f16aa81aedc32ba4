"""How fast a backlog crosses a direct link, and what that does to chat where it arrives."""

import asyncio
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.testing.network import add_account
from tests.chaos.person import Person
from tests.chaos.processes import Process
from tests.net.ports import free_ports

BACKLOG = 100_000
SECRET = "a secret for the benchmark"


def serve(root, name, port, link):
    home = root / name
    with open_accounts(home / "data", ServerConfig(name=name)) as accounts:
        if accounts.find("ori") is None:
            add_account(accounts, "ori", owner=True)
    flags = (f"--name={name}", "--host=127.0.0.1", f"--port={port}", "--http-port=0")
    return Process.twistd(home, "server", "culture-server", *flags, f"--link={link}:{SECRET}")


async def fill(port):
    """Returns the seconds that the server took to take the backlog from a client of its own."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"NICK flood\r\nUSER f 0 * :f\r\nJOIN #busy\r\n")
    began = time.monotonic()
    writer.write(b"PRIVMSG #busy :%b\r\n" % (b"x" * 80) * BACKLOG + b"PING done\r\n")
    while b"PONG" not in await reader.readline():
        pass
    writer.close()
    return time.monotonic() - began


async def echo_times(person, until):
    times = []
    while not until(times):
        began = time.monotonic()
        await person.ask("PRIVMSG #quiet :hello")
        times.append(time.monotonic() - began)
        await asyncio.sleep(0.02)
    return f"median {statistics.median(times) * 1000:.1f} ms, worst {max(times) * 1000:.0f} ms"


def stored(root):
    with closing(sqlite3.connect(root / "thor/data/culture.db")) as database:
        return database.execute("SELECT max(position) FROM events").fetchone()[0]


async def measure(root):
    here, there = free_ports(2)
    spark = serve(root, "spark", here, f"thor:127.0.0.1:{there}")
    people, servers = [Person("spark-ori", here, ["#quiet"])], [spark]
    try:
        await people[0].ask("PING up")
        filling = await fill(here)
        await spark.stop()
        servers = [serve(root, "thor", there, "spark::")]
        people.append(person := Person("thor-ori", there, ["#quiet"]))
        await person.ask("PING up")
        print(f"Echo at rest: {await echo_times(person, lambda times: len(times) == 100)}")
        before = stored(root)
        servers.append(serve(root, "spark", here, f"thor:127.0.0.1:{there}"))
        while stored(root) == before:
            await asyncio.sleep(0.01)
        began = time.monotonic()
        during = await echo_times(
            person, lambda times: stored(root) - before - len(times) > BACKLOG
        )
        crossing = time.monotonic() - began
        print(f"Echo during the catch-up: {during}")
        print(
            f"{BACKLOG} messages took {filling:.1f} s from a client and {crossing:.1f} s to cross."
        )
    finally:
        for each in (*people, *servers):
            await each.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="catch-up-") as directory:
        asyncio.run(measure(Path(directory)))
