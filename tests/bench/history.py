"""Reading history, starting up and memory, with 1,000,000 messages against 100,000."""

import random
import time
from contextlib import ExitStack, closing
from statistics import median

import psutil
from twisted.internet.task import Clock

from culture.server.core.events import Privmsg
from culture.server.core.network import Network
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.search import SearchIndex
from tests.bench import servers
from tests.bench.talker import Talker

SIZES = (100_000, 1_000_000)
CHANNELS = 10
REPEATS = 40


def vocabulary():
    chance = random.Random(1)
    letters = "eeeettaaooiinnsshrdlucmfwypvbgk"
    return ["".join(chance.choices(letters, k=chance.randint(3, 10))) for _ in range(20_000)]


def fill(home, size):
    """Messages of 12 words with Zipf's frequencies, in ten channels, indexed. Returns a msgid."""
    chance, words = random.Random(size), vocabulary()
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    clock = Clock()
    clock.advance(time.time() - 86400)
    with closing(Database(home / "data", fsync=False)) as database:
        log = EventLog(clock, database, Network(), "spark")
        for start in range(0, size, 1000):
            drawn = chance.choices(words, weights, k=12_000)
            for offset in range(1000):
                text = " ".join(drawn[offset * 12 : offset * 12 + 12])
                text += " ticket-4711" * (start == 0 and offset < 100)
                log.post(Privmsg("spark-a!a@h", "a", {}, f"#c{offset % CHANNELS}", text=text))
        log.flush()
        index = SearchIndex(database)
        with database.transaction():
            while index.extend():
                pass
        return database.query("SELECT msgid FROM events WHERE position = ?", size // 2)[0][0]


def questions(middle):
    """Each with the end of its answer, and the fewest lines that it must have."""
    words = vocabulary()
    return {
        "latest page": ("CHATHISTORY LATEST #c0 * 100", "BATCH -", 100),
        "page from the middle": (f"CHATHISTORY BEFORE #c0 msgid={middle} 100", "BATCH -", 100),
        "search, common word": (f"HISTORY SEARCH #c0 :{words[20]}", "HISTORYEND", 100),
        "search, old and rare": ("HISTORY SEARCH #c0 :ticket-4711", "HISTORYEND", 10),
        "search, absent phrase": (f"HISTORY SEARCH #c0 :{words[9000]} {words[9001]}", "YEND", 0),
    }


def milliseconds(talker, line, end, fewest):
    began = time.perf_counter()
    talker.send(line)
    if len(talker.until(end)) <= fewest:
        raise SystemExit(f"too short an answer to {line}")
    return (time.perf_counter() - began) * 1000


def measure(rounds):
    figures = {}
    with ExitStack() as stack:
        homes = [stack.enter_context(servers.scratch()) for _ in SIZES]
        middles = [fill(home, size) for home, size in zip(homes, SIZES, strict=True)]
        for _ in range(rounds):
            for side, (home, middle) in enumerate(zip(homes, middles, strict=True)):
                for name, value in _one_run(home, middle).items():
                    figures.setdefault(name, ([], []))[side].append(value)
    for name, sides in figures.items():
        small, large = map(median, sides)
        print(f"history {name}: {small:.2f} and {large:.2f}, ratio {large / small:.2f}", flush=True)


def _one_run(home, middle):
    with servers.culture(home) as server:
        talker = Talker(server.port, "reader", "CAP REQ :batch server-time", "JOIN #c0")
        figures = {
            f"{name}, ms": median(milliseconds(talker, *question) for _ in range(REPEATS))
            for name, question in questions(middle).items()
        }
        memory = psutil.Process(server.pid).memory_info().rss / 2**20
        return figures | {"start-up, s": server.start_seconds, "memory, MiB": memory}
