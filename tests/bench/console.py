"""The console's first view, with 100,000 messages and 10,000 requests stored, against a few."""

import sys
import time
from contextlib import ExitStack, closing
from statistics import median

from playwright.sync_api import sync_playwright

from culture.protocol.message import Message
from culture.protocol.work import Activity, Kind, RequestReport, State, StatusReport, data_tag
from culture.server.core.naming import Naming
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.testing.lines import PASSWORD
from culture.testing.network import add_account
from culture.testing.requirements import require_program
from tests.bench import servers
from tests.bench.talker import Talker
from tests.net.ports import free_ports
from tests.programs.browser import launch

# Of messages. Every tenth is a request.
SIZES = (1000, 100_000)
TARGET_MS = 1000
AGENTS = [f"agent{index}" for index in range(5)]
OTHER_CHANNELS = [f"#c{index}" for index in range(9)]
# For each view, its address and all that it must show to count as usable.
VIEWS = {
    "channel": ("", [".composer textarea:enabled", ".message .request", "aside .agent"]),
    "digest": ("#/digest", [".digest .entry", "aside .agent"]),
}
_WATCH = """
    window.shown = (selectors) => new Promise(function look(resolve) {
        const isShown = (each) => document.querySelector(each)?.checkVisibility();
        if (selectors.every(isShown)) resolve(performance.now());
        else if (performance.now() > 60_000) resolve(null);
        else requestAnimationFrame(() => look(resolve));
    });
"""


def add_accounts(home):
    with closing(Database(home / "data", fsync=False)) as database:
        accounts = Accounts(database, Naming("spark", "prefix"))
        for name in ("ori", "bob", *AGENTS):
            add_account(accounts, name, agent=name in AGENTS, owner=name == "ori")


def fill(port, size):
    """All of it goes through the server, while ori is away. Returns a token of ori's."""

    def client(name, *opening):
        return Talker(port, name, "CAP REQ :message-tags", *opening, password=PASSWORD)

    joins = [f"JOIN {channel}" for channel in ("#general", *OTHER_CHANNELS)]
    ori = client("ori", *joins)
    ori.send("TOKEN NEW")
    token = Message.parse(ori.until("TOKEN ")[-1].rstrip()).params[1]
    ori.send("QUIT")
    bob = client("bob", *joins)
    status = _report("STATUS", StatusReport(Activity.IDLE, "idle", owners=("spark-ori",)))
    agents = [client(name, "JOIN #general", status) for name in AGENTS]
    for turn in range(size // 1000):
        text = "a line of an ordinary length, with `code` and a **bold** word"
        bob.send(*(f"PRIVMSG {channel} :{text}" for channel in OTHER_CHANNELS * 100))
        bob.send(*(f"PRIVMSG #general :@{name} {text}" for name in AGENTS * 20), "PING done")
        bob.until(" PONG ")
        for name, agent in zip(AGENTS, agents, strict=True):
            agent.send("PING heard")
            asked = [line for line in agent.until(" PONG ") if f":@{name} " in line]
            for number, line in enumerate(asked, 20 * turn + 1):
                agent.send(_ended(Message.parse(line.rstrip()).tags["msgid"], number))
            agent.send("PING reported")
            if len(asked) != 20 or any("FAIL " in line for line in agent.until(" PONG ")):
                sys.exit("The requests were not stored.")
    return token


def _ended(msgid, number):
    state, now = State.DONE if number % 20 else State.FAILED, time.time()
    known = {"asker": "spark-bob", "asked_at": now, "changed_at": now}
    report = RequestReport(msgid, number, Kind.MENTION, "#general", state, number, **known)
    return _report("REQUEST", report)


def _report(kind, report):
    return Message("REPORT", (kind,), data_tag(report)).encode().decode().rstrip()


def measure(rounds):
    figures = {view: ([], []) for view in VIEWS}
    with ExitStack() as stack:
        chromium = launch(stack.enter_context(sync_playwright()), require_program("chromium"))
        sides = [_serve(stack, chromium, size) for size in SIZES]
        for _ in range(rounds):
            for view, times in figures.items():
                for side, (address, login) in zip(times, sides, strict=True):
                    side.append(_open(chromium, address, login, view))
    for view, times in figures.items():
        small, large = map(median, times)
        print(
            f"console {view}, ms: {small:.0f} and {large:.0f} (worst {max(times[1]):.0f}), "
            f"ratio {large / small:.2f}"
        )
    if any(median(large) > TARGET_MS for _, large in figures.values()):
        sys.exit(f"That is more than {TARGET_MS} ms.")


def _serve(stack, chromium, size):
    """The console's address, and what a browser keeps once it has logged in there."""
    home, [http_port] = stack.enter_context(servers.scratch()), free_ports(1)
    add_accounts(home)
    token = fill(stack.enter_context(servers.culture(home, http_port)).port, size)
    address = f"http://127.0.0.1:{http_port}/"
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}#account=ori&token={token}")
        page.locator(".message").first.wait_for()
        return address, context.storage_state()


def _open(chromium, address, login, view):
    """Milliseconds from the start of navigation, with nothing in the browser's cache."""
    fragment, selectors = VIEWS[view]
    with chromium.new_context(storage_state=login) as context:
        page = context.new_page()
        # A new profile starts processes of its own, which would be counted as the page's time.
        page.wait_for_timeout(1000)
        page.add_init_script(_WATCH)
        page.goto(address + fragment, wait_until="commit")
        took = page.evaluate("(selectors) => shown(selectors)", selectors)
        return took or sys.exit(f"The {view} was never shown.")
