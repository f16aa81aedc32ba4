"""Wiring the verbs of the tables of work."""

from functools import partial
from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorTime

from culture.server.store.database import wait_for_disk
from culture.server.store.workers import Workers
from culture.server.work.daemons import Daemons
from culture.server.work.listings import Listings
from culture.server.work.subscriptions import Subscriptions

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_work(chat: "ChatServer", clock: IReactorTime, workers: Workers) -> Subscriptions:
    database, network, log = chat.database, chat.network, chat.log
    on_disk = partial(workers.run, wait_for_disk, database.path)
    subscriptions = Subscriptions(clock, chat.name, database, network, log, chat.work)
    chat.table.add(
        Daemons(clock, network, log, chat.work, chat.pings, on_disk),
        Listings(clock, chat.naming, network, log, chat.history, subscriptions),
        subscriptions,
    )
    return subscriptions
