"""The server's memory, and its chat, while ten large files are uploaded at once."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from statistics import median

import psutil

from culture.server.core.naming import Naming
from culture.server.store.accounts import Accounts
from culture.server.store.database import Database
from culture.testing.lines import PASSWORD
from culture.testing.network import add_account
from tests.bench import servers
from tests.bench.steps import growth
from tests.bench.talker import Talker
from tests.net.ports import free_ports

UPLOADS, BYTES = 10, 50_000_000
MAX_GROWTH_MIB = 30


def measure(rounds):
    """It is one run, whatever ``rounds`` is: a second would reuse the memory of the first."""
    with ExitStack() as stack:
        home, [http_port] = stack.enter_context(servers.scratch()), free_ports(1)
        with closing(Database(home / "data", fsync=False)) as database:
            add_account(Accounts(database, Naming("spark", "prefix")), "ori")
        (home / "large").write_bytes(os.urandom(BYTES))
        server = stack.enter_context(servers.culture(home, http_port))
        pair = [Talker(server.port, nick, "JOIN #chat") for nick in ("one", "other")]
        before = [_delivery(*pair) for _ in range(100)]
        curl = ["curl", "-qfsS", "--noproxy", "*", "--user", f"ori:{PASSWORD}", "-X", "POST"]
        curl += ["--upload-file", home / "large", f"http://127.0.0.1:{http_port}/files"]
        began, during = time.monotonic(), []
        with growth(psutil.Process(server.pid)) as grown:
            uploads = [subprocess.Popen(curl, stdout=subprocess.DEVNULL) for _ in range(UPLOADS)]
            while any(each.poll() is None for each in uploads):
                during.append(_delivery(*pair))
        stored = [path.stat().st_size for path in home.glob("data/files/*")]
    print(
        f"{UPLOADS} uploads of {BYTES / 1e6:g} MB in {time.monotonic() - began:.1f} s: server "
        f"+{max(grown):.1f} MiB; a message took {median(during):.1f} ms (worst {max(during):.0f}) "
        f"against {median(before):.1f} before, ratio {median(during) / median(before):.1f}"
    )
    if stored != [BYTES] * UPLOADS:
        sys.exit(f"The server has files of these sizes: {stored}")
    if max(grown) > MAX_GROWTH_MIB:
        sys.exit(f"That is more than {MAX_GROWTH_MIB} MiB.")


def _delivery(sender, reader):
    time.sleep(0.01)
    began = time.perf_counter()
    sender.send("PRIVMSG #chat :hello")
    reader.until("hello")
    return (time.perf_counter() - began) * 1000
