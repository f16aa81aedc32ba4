"""Jobs whose cost must not grow with other people's data, at a usual size and at ten times it."""

import time
from contextlib import ExitStack, closing, contextmanager
from statistics import median

from twisted.internet.task import Clock

from culture.server.core.events import Privmsg, SeatChanged
from culture.server.core.naming import Naming
from culture.server.core.network import Network
from culture.server.store.accounts import Accounts
from culture.server.store.channels import StoredChannels
from culture.server.store.database import Database
from culture.server.store.log import EventLog
from culture.server.store.passwords import FEWEST_ITERATIONS, Verifier
from culture.server.store.search import SearchIndex
from tests.bench import servers
from tests.bench.history import REPEATS, milliseconds
from tests.bench.talker import Talker

SMALL_CHANNEL = 300
PASSWORD = "a password for the benchmark"


@contextmanager
def _log(home):
    clock = Clock()
    clock.advance(time.time() - 86400)
    with closing(Database(home / "data", fsync=False)) as database:
        log = EventLog(clock, database, Network(), "spark")
        log.project(SeatChanged, StoredChannels(database).project)
        with database.transaction():
            yield database, log


def _fill_with_matches(home, size):
    """The small channel's messages are spread among the others, and only its oldest matches."""
    with _log(home) as (database, log):
        for number in range(size):
            if number % (size // SMALL_CHANNEL) == 0:
                text = f"quiet talk {number}" if number else "the first deploy"
                log.post(Privmsg("spark-a!a@h", "a", {}, "#small", text=text))
            log.post(Privmsg("spark-a!a@h", "a", {}, "#big", text=f"deploy {number} is done"))
        log.flush()
        index = SearchIndex(database)
        while index.extend():
            pass


def _fill_with_seats(home, size):
    with _log(home) as (database, log):
        accounts = Accounts(database, Naming("spark", "prefix"))
        verifier = Verifier.of(PASSWORD, FEWEST_ITERATIONS)
        accounts.add("reader", verifier)
        for number in range(size):
            identity = accounts.add(f"away{number}", verifier).identity
            log.commit(SeatChanged("spark", identity, {}, "#big", status=""))


def measure_search(rounds):
    questions = {
        "a small channel": ("HISTORY SEARCH #small :deploy", "HISTORYEND", 1),
        "the big one, absent phrase": ("HISTORY SEARCH #big :rolled back", "HISTORYEND", 0),
    }
    _compare("search", _fill_with_matches, (15_000, 150_000), questions, rounds, "JOIN #small,#big")


def measure_seats(rounds):
    questions = {"JOIN and PART": ("JOIN #big\r\nPART #big", " PART ", 3)}
    _compare("seats", _fill_with_seats, (100, 1000), questions, rounds, password=PASSWORD)


def _compare(title, fill, sizes, questions, rounds, *opening, password=None):
    with ExitStack() as stack:
        talkers = []
        for size in sizes:
            home = stack.enter_context(servers.scratch())
            fill(home, size)
            server = stack.enter_context(servers.culture(home))
            talkers.append(Talker(server.port, "reader", *opening, password=password))
        for name, question in questions.items():
            pairs = [
                [milliseconds(talker, *question) for talker in talkers]
                for _ in range(rounds * REPEATS)
            ]
            small, large = map(median, zip(*pairs, strict=True))
            print(f"{title}, {name}, ms: {small:.2f} and {large:.2f}, ratio {large / small:.2f}")
