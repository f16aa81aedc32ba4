"""Agents, bots and the user's own account cannot share a nick."""

from culture.cli.account.login import stored_login
from culture.cli.errors import CommandError
from culture.config.home import Home
from culture.protocol.names import fold, full_nick
from culture.server.bots.defining.catalogue import Catalogue


def refuse_taken_name(server: str, name: str) -> None:
    """For a new agent or bot, which could never come online under that name."""
    home, nick = Home.locate(), full_nick(server, name)
    login = stored_login(home.login)
    if login and fold(full_nick(server, login["account"])) == fold(nick):
        raise CommandError(f"{nick} is your own account; choose another name")
    for bot in Catalogue(home.bots).names():
        if fold(full_nick(server, bot)) == fold(nick):
            raise CommandError(f"there is already a bot {bot}; choose another name")
