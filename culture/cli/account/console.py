"""``culture console``: a link that logs a browser in, once."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from io import StringIO
from pathlib import Path
from time import time
from typing import Any
from urllib.parse import urlencode, urlsplit

from culture.cli.account.login import stored_login
from culture.cli.daemons.selection import chosen_server
from culture.cli.errors import CommandError
from culture.cli.settings import add_config_option, machine_config
from culture.config.home import Home
from culture.config.server import ServerConfig
from culture.server.core.addresses import is_local
from culture.server.store.accounts import open_accounts
from culture.server.store.database import Database
from culture.server.store.tokens import LINK_SECONDS, Tokens
from culture.sqlite import StorageFault

LINK_TERMS = f"works once, within {LINK_SECONDS // 60} minutes"
_WHITE_ON_BLACK, _PLAIN = "\x1b[97;40m", "\x1b[0m"


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture console\n  culture console alice"
    parser.add_argument("account", nargs="?", help="whom it logs in; by default, you")
    parser.add_argument(
        "--local", action="store_true", help="for a browser on this machine, or through a tunnel"
    )
    add_config_option(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    server = chosen_server(arguments).facts()
    if server is None:
        raise CommandError("no server is running on this machine; `culture up` starts one")
    name = arguments.account or (stored_login(Home.locate().login) or {}).get("account")
    if not name:
        raise CommandError("you have no login: run `culture up`, or name an account")
    link = login_link(machine_config(arguments).server, server, name, local=arguments.local)
    if sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8":
        print(_qr_code(link))
    print(link, flush=True)
    print(f"Open it in a browser. It {LINK_TERMS}.", file=sys.stderr)
    if is_local(urlsplit(link).hostname or "") and not arguments.local:
        cure = "change server.tls.host" if link.startswith("https:") else "run `culture tls`"
        print(f"Only this machine reaches that address. For another, {cure}.", file=sys.stderr)


def _qr_code(link: str) -> str:
    """The blocks are the light squares, so the colours cannot be left to the terminal's theme."""
    import segno

    drawing = StringIO()
    segno.make_qr(link, error="L").terminal(drawing, compact=True)
    return "\n".join(f"{_WHITE_ON_BLACK}{row}{_PLAIN}" for row in drawing.getvalue().splitlines())


def login_link(config: ServerConfig, server: dict[str, Any], name: str, *, local: bool) -> str:
    """``server`` is what the running one published. A browser never sends what follows ``#``."""
    if "public_url" not in server:
        raise CommandError("the running server is of an earlier version; restart it")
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
    # The plain listener takes a token only over loopback.
    local = local and is_local(urlsplit(server["local_url"]).hostname or "")
    login = urlencode({"account": account.name, "token": token})
    return f"{server['local_url' if local else 'public_url']}/#{login}"
