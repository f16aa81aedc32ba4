"""Rooms, tags and threads, wired together."""

from typing import TYPE_CHECKING

from culture.server.actions.rooms import RoomActions
from culture.server.features.room_admission import RoomAdmission
from culture.server.features.rooms import Rooms
from culture.server.features.tags import Tags
from culture.server.features.thread_endings import ThreadEndings
from culture.server.features.threads import Threads
from culture.server.store.rooms import StoredRooms
from culture.server.store.threads import StoredThreads

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_rooms(chat: "ChatServer") -> None:
    database, network, log, admission = chat.database, chat.network, chat.log, chat.admission
    room_actions = RoomActions(network, log, admission, StoredRooms(database), chat.shares)
    threads, line_bytes = StoredThreads(database), chat.config.limits.line_bytes
    chat.table.add(
        Rooms(network, chat.directory, log, admission, room_actions),
        RoomAdmission(chat.config.name, network, log, room_actions),
        Tags(chat.name, database, network, chat.directory, log),
        Threads(network, log, chat.history, chat.speech, threads, line_bytes),
        ThreadEndings(network, log, chat.history, admission, room_actions, threads, line_bytes),
    )
