"""``culture console``: a link that logs a browser in, once."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from time import time
from typing import Any
from urllib.parse import urlencode

from culture.cli.choosing import chosen_server
from culture.cli.errors import CommandError
from culture.cli.login import stored_login
from culture.cli.ports import reachable
from culture.cli.settings import add_config_option, machine_config
from culture.config.home import Home
from culture.config.server import ServerConfig
from culture.server.store.accounts import open_accounts
from culture.server.store.database import Database, StorageFault
from culture.server.store.tokens import LINK_SECONDS, Tokens

LINK_TERMS = f"works once, within {LINK_SECONDS // 60} minutes"


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture console\n  culture console alice"
    parser.add_argument("account", nargs="?", help="whom it logs in; by default, you")
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    server = chosen_server(arguments).facts()
    if server is None:
        raise CommandError("no server is running on this machine; `culture up` starts one")
    name = arguments.account or (stored_login(Home.locate().login) or {}).get("account")
    if not name:
        raise CommandError("you have no login: run `culture up`, or name an account")
    print(login_link(machine_config(arguments).server, server, name))
    print(f"Open it in a browser. It {LINK_TERMS}.", file=sys.stderr)


def login_link(config: ServerConfig, server: dict[str, Any], name: str) -> str:
    """``server`` is what the running one published. A browser never sends what follows ``#``."""
    data_dir = Path(server["data_dir"])
    try:
        with open_accounts(data_dir, config) as accounts:
            account = accounts.find(name)
            if account is None or account.agent:
                raise CommandError(f"{name} is no person's account; `culture user list` shows them")
            with closing(Database(data_dir)) as database:
                token = Tokens(time, database, accounts).issue(account, once=True)
    except StorageFault as fault:
        raise CommandError(str(fault)) from None
    host = reachable(config.http_host or server["host"])
    address = f"[{host}]" if ":" in host else host
    login = urlencode({"account": account.name, "token": token})
    return f"http://{address}:{server['http_port']}/#{login}"
