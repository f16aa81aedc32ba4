"""Rooms, tags and threads, wired together."""

from typing import TYPE_CHECKING

from culture.server.actions.rooms import Caretaker
from culture.server.features.room_doors import RoomDoors
from culture.server.features.rooms import Rooms
from culture.server.features.tags import Tags
from culture.server.features.thread_endings import ThreadEndings
from culture.server.features.threads import Threads
from culture.server.store.rooms import StoredRooms
from culture.server.store.threads import StoredThreads

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_rooms(chat: "ChatServer") -> None:
    database, network, log, usher = chat.database, chat.network, chat.log, chat.usher
    caretaker = Caretaker(network, log, usher, StoredRooms(database), chat.shares)
    threads, line_bytes = StoredThreads(database), chat.config.limits.line_bytes
    chat.table.add(
        Rooms(network, chat.directory, log, usher, caretaker),
        RoomDoors(chat.config.name, network, log, caretaker),
        Tags(chat.name, database, network, chat.directory, log),
        Threads(network, log, chat.history, chat.speech, threads, line_bytes),
        ThreadEndings(network, log, chat.history, usher, caretaker, threads, line_bytes),
    )
