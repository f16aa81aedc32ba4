"""docs/server.md, docs/rooms.md and docs/console.md"""

from culture.console.worker import render_in_time
from culture.server.store.passwords import FEWEST_ITERATIONS, UnusablePassword, Verifier
from tests.fuzz.limits.trying import MIB, limit
from tests.server.case import HISTORY, ServerCase, batch, texts

_SINCE = "timestamp=2020-01-01T00:00:00.000Z"
_CAPS = (*HISTORY, "draft/metadata-3", "draft/read-marker")


def _first_refusal(lines):
    refusals = (line for line in lines if line.command.startswith(("FAIL", "ERROR", "734", "4")))
    return next((line.encode().decode() for line in refusals), None)


def _cut_to(size, found):
    return f"cut to {found}" if found != size else None


class Server(ServerCase):
    def setUp(self):
        super().setUp()
        self.alice = self.client("alice", account=True, caps=_CAPS, join="#ops")

    def refusal(self, *lines):
        return _first_refusal(self.alice.ask(*lines))

    def say(self, lines):
        answer = self.alice.ask(*batch("#ops", lines))
        return _first_refusal(answer) or _cut_to(len(lines), len(texts(answer)))

    def talk(self, count):
        self.alice.ask(*(f"PRIVMSG #ops :[thread:t] word {n}" for n in range(count)))

    @limit(512, "417", far=10_000)
    def line(self, size):
        return self.refusal("PING ".ljust(size - 2, "x"))

    @limit(4094, "417", far=1000)
    def tags(self, size):
        return self.refusal(f"@+a={'x' * (size - 3)} TAGMSG #ops")

    @limit(2**19, "MULTILINE_MAX_BYTES")
    def message_bytes(self, size):
        return self.say(["x" * 255] * (size // 256))

    @limit(32_768, "MULTILINE_MAX_LINES", far=4)
    def message_lines(self, size):
        return self.say(["x"] * size)

    @limit(8 * MIB, "dropped", far=3)
    def send_queue(self, size):
        bob = self.client("bob", join="#ops")
        bob.wire.stalled = True
        self.alice.ask(*[f"PRIVMSG #ops :{'x' * 440}"] * (size // 500))
        return None if self.network.server.network.member_named("spark-bob") else "dropped"

    @limit(64, "ERROR")
    def connections_per_address(self, size):
        clients = [self.network.connection("192.0.2.1") for _ in range(size)]
        return _first_refusal(clients[-1].take())

    @limit(10_000, "405", far=2)
    def channels(self, size):
        for first in range(1, size, 250):
            joins = (f"JOIN #c{n}" for n in range(first, min(first + 250, size)))
            answer = self.client(f"c{first}", account=True).ask(*joins)
        return _first_refusal(answer)

    @limit(250, "405")
    def channels_per_member(self, size):
        return self.refusal(*(f"JOIN #c{n}" for n in range(size - 1)))

    @limit(48, "432")
    def nick(self, size):
        return _first_refusal(self.client("bob").ask(f"NICK {'spark-'.ljust(size, 'x')}"))

    @limit(64, "476", far=7)
    def channel_name(self, size):
        return self.refusal(f"JOIN {'#'.ljust(size, 'x')}")

    @limit(1024, "1 to 1024 bytes", far=10_000)
    def password(self, size):
        try:
            Verifier.of("é" * (size // 2), FEWEST_ITERATIONS)
        except UnusablePassword as error:
            return str(error)
        return None

    @limit(100, "478")
    def bans(self, size):
        return self.refusal(*(f"MODE #ops +b {'*a' * 30}{n}" for n in range(size)))

    @limit(100, "734")
    def monitor(self, size):
        return self.refusal(*(f"MONITOR + n{n}" for n in range(size)))

    @limit(50, "LIMIT_REACHED")
    def metadata_keys(self, size):
        return self.refusal(*(f"METADATA * SET k{n} :{'x' * 300}" for n in range(size)))

    @limit(2000, "cut to 2000", far=2)
    def read_markers(self, size):
        self.alice.ask(*(f"MARKREAD #c{n} {_SINCE}" for n in range(size)))
        answer = self.alice.ask(*(f"MARKREAD #c{n}" for n in range(size)))
        return _cut_to(size, sum(line.params[1] == _SINCE for line in answer))

    @limit(1000, "cut to 1000", far=3)
    def history_page(self, size):
        self.talk(size)
        return _cut_to(size, len(texts(self.alice.ask(f"CHATHISTORY LATEST #ops * {size}"))))

    @limit(1000, "cut to 1000", far=3)
    def thread_page(self, size):
        self.talk(size)
        return _cut_to(size, len(texts(self.alice.ask(f"THREAD READ #ops t {size}"))))

    @limit(100, "cut to 100")
    def search_results(self, size):
        self.talk(size)
        answer = self.alice.ask("HISTORY SEARCH #ops :word")
        return _cut_to(size, sum("word" in line.params[-1] for line in answer))

    @limit(500, "cut to 500", far=3)
    def threads_listed(self, size):
        self.alice.ask(*(f"THREAD CREATE #ops topic{n} :x" for n in range(size)))
        answer = self.alice.ask("THREADS #ops")
        return _cut_to(size, sum(b"topic" in line.encode() for line in answer))

    @limit(1000, "too many rooms", far=2)
    def rooms(self, size):
        for first in range(0, size, 50):
            founder = self.client(f"c{first}", account=True)
            answer = founder.ask(*(f"ROOMCREATE #r{first + n} :tags=a" for n in range(50)))
        return _first_refusal(answer)

    @limit(100, "your share", far=2)
    def rooms_of_one_maker(self, size):
        founder = self.client("founder", account=True)
        return _first_refusal(founder.ask(*(f"ROOMCREATE #r{n} :tags=a" for n in range(size))))

    @limit(4000, "4000", far=100)
    def instructions(self, size):
        lines = [f"ROOMMETA #r instructions+ :{'x' * 199}"] * (size // 200)
        return self.refusal("ROOMCREATE #r", *lines)

    @limit(140, "140", far=3)
    def member_tags(self, size):
        return self.refusal(f"TAGS spark-alice {','.join(f'{n:03}' for n in range(size // 4))}")

    @limit(32, "32")
    def icon(self, size):
        return self.refusal(f"ICON {'x' * size}")

    @limit(40, "plain text", far=1000)
    def markdown_depth(self, size):
        # The paragraph, its content and the text are levels too.
        return None if render_in_time(f"{'>' * (size - 3)} x") else "plain text"
