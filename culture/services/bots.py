"""The server's bots, wired together."""

from functools import partial
from typing import TYPE_CHECKING

from twisted.logger import Logger

from culture.config.home import Home
from culture.config.machine import SYSTEM_BOTS
from culture.net.interfaces import IReactor
from culture.server.bots.defining.catalogue import Catalogue
from culture.server.bots.running.members import BotMembers
from culture.server.bots.running.triggers import Bots
from culture.server.bots.system.channel import SystemChannel
from culture.server.bots.system.welcome import WelcomeBot
from culture.server.bots.webhooks.outbound import Outbound
from culture.server.bots.webhooks.resource import Webhooks, WebRoot
from culture.server.listeners.callers import caller_of

if TYPE_CHECKING:
    from culture.services.chat import ChatServer

_log = Logger()


def add_bots(chat: "ChatServer", reactor: IReactor, home: Home) -> WebRoot:
    """Returns the root of the HTTP listener, which has their webhooks."""
    machine, server, network, log = chat.machine, chat.config.name, chat.network, chat.log
    for name in machine.system_bots.keys() - SYSTEM_BOTS:
        _log.warn("No system bot is called {name}; there are {all}", name=name, all=SYSTEM_BOTS)
    chat.table.add(
        SystemChannel(machine.runs_system_bot("events"), server, log, chat.system_events),
        WelcomeBot(machine.runs_system_bot("welcome"), server, network, chat.database, log),
    )
    bot_members = BotMembers(
        chat.naming, network, chat.directory, chat.database, log, chat.admission, chat.speech
    )
    outbound = Outbound(reactor, chat.data_dir / "bot-posts")
    add_task = chat.tasks.scheduled.add
    bots = Bots(reactor, Catalogue(home.bots), bot_members, chat.system_events, outbound, add_task)
    chat.table.add(bots)
    return WebRoot(Webhooks(bots, chat.origins, partial(caller_of, proxies=chat.proxies)))
