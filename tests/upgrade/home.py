"""A home as the released version (commit 5da3180) wrote it. Never edit the files in released/."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from culture.testing.lines import PASSWORD

# A few minutes after it was stopped. Start the clock here, or retention prunes the history.
NOW = datetime(2026, 6, 1, 12, 5, tzinfo=UTC).timestamp()
ORI = "account-adb523c688f7432a"
BOB = "account-af18a2a91d47e120"
AGENT = "account-b940692831989a8e"
EVE = "guest-e1ba0079f6639c28"

_RELEASED = Path(__file__).parent / "released"


def restore(home, project):
    """
    Write the home into the directory ``home``, and its agent's culture.yaml into ``project``.

    The server is spark, and its database is in ``home / "data"``, so pass ``home`` to
    `MemoryNetwork` as its directory. Ori and Bob are people's accounts, and spark-a is an agent's;
    all have `PASSWORD`. Eve was a guest. The agent has the backend "fake" and the tag "python". It
    never sleeps or polls, and has no supervisor.

    The server's database (version 1), with a search index over all of its messages:

    - #general is open, and seats Ori (its operator), Bob and the agent. It holds "Good morning"
      from Ori, "Hello from a guest" from Eve, the thread "auth" with two messages, and requests 1
      and 2.
    - #vault is +i, has the topic "Keys", and seats Ori and the agent. It holds "The vault code is
      4711" from Ori, and request 5.
    - #lifted seats Ori. It holds "Before it was opened", said while it was +i, and "After it was
      opened".
    - #py is Ori's room, with a purpose, instructions and the tag "python", which brought the agent.
    - #alerts holds the agent's alerts.
    - The DMs are "Lunch at one?" from Ori to Bob, requests 3 and 4, and Ori's !always.

    The agent's ledger (version 1), whose cursor is at the last message:

    1. Done: "@a build it", from Eve in #general.
    2. Failed: "@a deploy it", from Ori in #general.
    3. Done: "My password hint is walrus", a DM from Bob. The answer, "I will remember the walrus",
       is still in the outbox, and so is its alert for #alerts.
    4. Queued: "Draft my letter", a DM from Ori.
    5. Queued: "@a change the vault code", from Ori in #vault.

    It also has a standing !always for the tool "shell" with the command "make", and the stored
    session "session 0", which has heard requests 1 to 3.
    """
    state = home / "agents" / "spark-a"
    for folder in (home, home / "data", state.parent, state, project):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "server.yaml").write_text(_read("server.yaml", project))
    (project / "culture.yaml").write_text(_read("culture.yaml", project))
    (state / "password").touch(mode=0o600)
    (state / "password").write_text(PASSWORD)
    _load(home / "data" / "culture.db", _read("culture.sql", project))
    _load(state / "ledger.db", _read("ledger.sql", project))


def _read(name, project):
    return (_RELEASED / name).read_text().replace("{project}", str(project))


def _load(path, script):
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(script)
