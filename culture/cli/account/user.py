"""``culture user``: accounts. A running server sees each change at once."""

import getpass
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from culture.cli.daemons.selection import add_data_options, data_directory
from culture.cli.errors import CommandError
from culture.cli.settings import machine_config
from culture.cli.terminal import print_table
from culture.config.home import Home
from culture.config.saving import editing, save
from culture.server.core.identities import Account
from culture.server.store.accounts import AccountError, Accounts, open_accounts
from culture.server.store.passwords import MAX_PASSWORD_BYTES, UnusablePassword, Verifier
from culture.sqlite import StorageFault


def configure_add(parser: ArgumentParser) -> None:
    parser.epilog = "The server's first person is an owner.\n\nexample:\n  culture user add alice"
    _add_name(parser)
    _add_password_option(parser)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--agent", action="store_true", help="for an agent on another machine")
    kind.add_argument("--owner", action="store_true", help="one who may command the agents")
    parser.set_defaults(run=_add)


def configure_passwd(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture user passwd alice --password-stdin < secret.txt"
    _add_name(parser)
    _add_password_option(parser)
    parser.set_defaults(run=_passwd)


def configure_remove(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture user remove alice"
    _add_name(parser)
    parser.set_defaults(run=_remove)


def configure_grant(parser: ArgumentParser) -> None:
    parser.epilog = (
        "An owner approves what the agents ask to do, and so can run commands as their OS user.\n\n"
        "example:\n  culture user grant alice"
    )
    _add_name(parser)
    parser.set_defaults(run=_grant)


def configure_revoke(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture user revoke alice"
    _add_name(parser)
    parser.set_defaults(run=_revoke)


def configure_list(parser: ArgumentParser) -> None:
    parser.epilog = "example:\n  culture user list --json"
    add_data_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_list)


def _add_name(parser: ArgumentParser) -> None:
    parser.add_argument("account", metavar="NAME", help="with or without the server's prefix")
    add_data_options(parser)


def _add_password_option(parser: ArgumentParser) -> None:
    parser.add_argument("--password-stdin", action="store_true", help="read it, and do not ask")


def _add(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        accounts.check_free(arguments.account)
        verifier = Verifier.of(_password(arguments))
        # Once there has been an owner, nobody becomes one unasked, even if none is left.
        owner = arguments.owner or not (arguments.agent or accounts.has_had_owner())
        account = accounts.add(arguments.account, verifier, agent=arguments.agent, owner=owner)
    print(f"Made the account {account.name}.")
    if account.owner:
        print("It is an owner: it may command the agents, and approve what they ask to do.")
    elif not account.agent:
        print(f"It is not an owner; `culture user grant {account.name}` would make it one.")


def _grant(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        account = _existing(accounts, arguments.account)
        accounts.set_owner(account, True)
    print(f"{account.name} is {'already' if account.owner else 'now'} an owner.")


def _revoke(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        account = _existing(accounts, arguments.account)
        accounts.set_owner(account, False)
        print(f"{account.name} {'is no longer' if account.owner else 'was not'} an owner.")
        _warn_if_last_owner(accounts, account)


def _warn_if_last_owner(accounts: Accounts, account: Account) -> None:
    """It is not refused, as a stolen account must lose its rights at once."""
    if account.owner and not accounts.owners():
        print(
            "This server now has no owner to approve what its agents ask to do. "
            "`culture user grant NAME` makes one.",
            file=sys.stderr,
        )


def _passwd(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        account = _existing(accounts, arguments.account)
        enrolment = Home.locate().enrolment(account.name)
        if account.agent and enrolment.exists():
            raise CommandError(f"{account.name} chooses its own password, in {enrolment}")
        password = _password(arguments)
        accounts.set_verifier(account, Verifier.of(password))
        _update_stored_login(accounts, account, password)
    print(f"Changed the password of {account.name}; its clients must log in again.")


def _remove(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        account = _existing(accounts, arguments.account)
        accounts.remove(account)
        # Or the server would enrol it again at its next try.
        Home.locate().enrolment(account.name).unlink(missing_ok=True)
        print(f"Removed the account {account.name}.")
        _warn_if_last_owner(accounts, account)


def _list(arguments: Namespace) -> None:
    with _accounts(arguments) as accounts:
        found = accounts.all()
    if arguments.json:
        listed = [{"name": each.name, "agent": each.agent, "owner": each.owner} for each in found]
        print(json.dumps(listed, indent=2))
    elif not found:
        print("There are no accounts; make one with `culture user add NAME`.")
    else:
        rows = [
            (each.name, "agent" if each.agent else "person", "yes" if each.owner else "no")
            for each in found
        ]
        print_table(("ACCOUNT", "KIND", "OWNER"), rows)


@contextmanager
def _accounts(arguments: Namespace) -> Iterator[Accounts]:
    machine = machine_config(arguments)
    try:
        with open_accounts(data_directory(arguments, machine), machine.server) as accounts:
            yield accounts
    except (AccountError, StorageFault, UnusablePassword) as error:
        raise CommandError(str(error)) from None


def _existing(accounts: Accounts, name: str) -> Account:
    account = accounts.find(name)
    if account is None:
        raise CommandError(f"there is no account {name}; `culture user list` shows them")
    return account


def _password(arguments: Namespace) -> str:
    if arguments.password_stdin:
        try:
            return sys.stdin.buffer.read(2 * MAX_PASSWORD_BYTES).decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise CommandError("the password is not UTF-8") from None
    if not sys.stdin.isatty():
        raise CommandError("there is no terminal to ask for a password on; use --password-stdin")
    try:
        password, again = getpass.getpass("Password: "), getpass.getpass("Again: ")
    except EOFError:
        raise CommandError("no password was given") from None
    if password != again:
        raise CommandError("the two passwords differ; nothing was changed")
    return password


def _update_stored_login(accounts: Accounts, account: Account, password: str) -> None:
    """So that commands which speak as the user keep working."""
    from culture.cli.account.login import stored_login

    path = Home.locate().login
    with editing():
        login = stored_login(path)
        if login is not None and accounts.find(login["account"]) == account:
            save(path, json.dumps({**login, "password": password}) + "\n")
