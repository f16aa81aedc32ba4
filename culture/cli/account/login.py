"""The user's own account, whose password is kept in the home."""

import getpass
import json
import re
import secrets
from pathlib import Path

from culture.cli.errors import CommandError
from culture.client.registration import Login
from culture.config.home import Home
from culture.config.loading import find_suffix
from culture.config.machine import MachineConfig
from culture.config.saving import editing, save
from culture.config.server import ServerConfig
from culture.protocol.names import full_nick, is_nick

_FORM = '{"account": "NAME", "password": "..."}'


def ensure_account(machine: MachineConfig, data_dir: Path) -> dict[str, str]:
    """The user's account and password. An account that is someone's already is never taken over."""
    from culture.server.store.accounts import open_accounts
    from culture.server.store.passwords import Verifier

    path = Home.locate().login
    with editing(), open_accounts(data_dir, machine.server) as accounts:
        login = stored_login(path)
        if login is None:
            names = (f"{_user_name()}{number if number > 1 else ''}" for number in range(1, 100))
            name = next(
                each for each in names if not accounts.find(each) and not find_suffix(machine, each)
            )
            login = {"account": name, "password": secrets.token_hex(12)}
            save(path, json.dumps(login) + "\n")
        if not accounts.find(login["account"]):
            accounts.add(login["account"], Verifier.of(login["password"]), owner=True)
            print(f"Made your account. Its password is kept in {path}.", flush=True)
    return login


def stored_login(path: Path) -> dict[str, str] | None:
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        stored = None
    match stored:
        case {"account": str(account), "password": str(password)} if is_nick(account):
            return {"account": account, "password": password}
    raise CommandError(f"{path} should hold {_FORM}; correct it, or remove it")


def read_login(path: Path, server: ServerConfig) -> Login:
    stored = stored_login(path)
    if stored is None:
        raise CommandError(
            f"you have no login: run `culture up`, or save {_FORM} as {path} with mode 600"
        )
    account = stored["account"]
    nick = account if server.nick_policy == "open" else full_nick(server.name, account)
    return Login(nick, stored["password"])


def _user_name() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # A container's uid may have no name.
        name = ""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:20].strip("-") or "me"
