"""Which files a message carries, and so who may read them."""

from culture.protocol.extensions import FILES
from culture.protocol.files import PATH, files_in, files_tag, linked_ids
from culture.server.actions.speaking import Speech
from culture.server.core.events import Event, MessageRedacted, TextMessage
from culture.server.core.network import Network
from culture.server.files.storage import FileStorage
from culture.server.store import scopes
from culture.server.store.files import StoredFile
from culture.server.store.log import EventLog
from culture.server.store.scopes import ANYONE


class Attachments:
    def __init__(
        self, storage: FileStorage, network: Network, log: EventLog, speech: Speech
    ) -> None:
        """Make it after `Redaction`, whose projection must come first."""
        self._records = records = storage.records
        self._network = network
        speech.amend(self.tag_for)
        log.project(TextMessage, self._bind)
        log.project(MessageRedacted, lambda event: records.release_redacted(event.message))
        log.listen(MessageRedacted, lambda _: storage.sweep())

    def tag_for(self, message: TextMessage) -> dict[str, str]:
        """The tag that lists the files which an addressed message links to, and may carry."""
        if PATH in message.text:
            linked = filter(None, map(self._records.find, linked_ids(message.text)))
            if carried := [file.info for file in linked if self._may_carry(message, file)]:
                return {FILES: files_tag(carried)}
        return {}

    def may_read(self, reader: str, file: StoredFile) -> bool:
        """``reader`` is an identity, or `ANYONE`."""
        places = self._records.places(file.info.id)
        return reader == file.owner or any(self._reads_in(each, reader, file) for each in places)

    def _may_carry(self, message: Event, file: StoredFile) -> bool:
        # An agent fetches what the tag lists with its own rights. To know a link must not be
        # enough to have it read out a file from somewhere private.
        return (
            message.author == file.owner
            or self._reads_in(message.place, message.author, file)
            or self.may_read(ANYONE, file)
        )

    def _reads_in(self, place: str, reader: str, file: StoredFile) -> bool:
        scope = scopes.of_reader(reader, place, self._network.channels.get(place))
        return scope is not None and self._records.is_carried(file.info.id, place, scope)

    def _bind(self, message: Event) -> None:
        """Only its owner's messages keep a file, or show it to more people."""
        if FILES in message.tags:
            for info in files_in(message.tags):
                file = self._records.find(info.id)
                if file is not None and file.owner == message.author:
                    self._records.bind(info.id, message)
