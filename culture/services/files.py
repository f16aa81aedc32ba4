"""The file host, wired together."""

from functools import partial
from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorTime

from culture.net.clock import wall_time
from culture.protocol.files import PATH
from culture.server.files.attachments import Attachments
from culture.server.files.logins import WebLogins
from culture.server.files.long_answers import LongAnswers
from culture.server.files.resource import FileHostAddress, FileResource
from culture.server.files.storage import FileStorage
from culture.server.listeners.callers import caller_of
from culture.server.store.files import FOLDER, StoredFiles
from culture.server.store.workers import Workers

if TYPE_CHECKING:
    from culture.services.chat import ChatServer


def add_files(
    chat: "ChatServer", clock: IReactorTime, workers: Workers
) -> tuple[FileStorage, Attachments]:
    records = StoredFiles(partial(wall_time, clock), chat.database)
    folder = chat.data_dir / FOLDER
    storage = FileStorage(clock, folder, records, chat.disk, workers, chat.config.files)
    chat.table.add(storage, FileHostAddress(chat.web_addresses))
    return storage, Attachments(storage, chat.network, chat.log, chat.speech)


def serve_files(chat: "ChatServer", clock: IReactorTime) -> None:
    callers = partial(caller_of, proxies=chat.proxies)
    logins = WebLogins(chat.logins, chat.accounts, chat.tokens, callers)
    answers = LongAnswers(chat.database, chat.network, chat.web_addresses)
    chat.log.shortened = answers.shortened
    resource = FileResource(
        clock, chat.files, chat.attachments, answers, logins, chat.web_addresses, chat.origins
    )
    chat.web_root.putChild(PATH[1:].encode(), resource)
