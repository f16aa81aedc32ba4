"""Wiring the verbs of the tables of work."""

from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorTime

from culture.server.store.work.access import RecordAccess
from culture.server.work.daemons import Daemons
from culture.server.work.listings import Listings
from culture.server.work.subscriptions import Subscriptions

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_work(chat: "ChatServer", clock: IReactorTime) -> Subscriptions:
    database, network, log = chat.database, chat.network, chat.log
    access = RecordAccess(
        chat.naming,
        network,
        log,
        chat.directory,
        chat.work,
        lambda: chat.mesh,
        lambda agent, msgid: chat.tasks.jobs.shares_task(agent, msgid),
    )
    subscriptions = Subscriptions(clock, chat.name, database, network, log, chat.work, access)
    chat.table.add(
        Daemons(
            clock, network, log, chat.work, chat.pings, chat.disk.synced, lambda: chat.tasks.jobs
        ),
        Listings(clock, chat.naming, network, log, chat.history, subscriptions, access),
        subscriptions,
    )
    return subscriptions
