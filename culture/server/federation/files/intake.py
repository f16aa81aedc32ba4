"""Which files a peer's message carries here. Its own list is only a claim."""

import re
from collections.abc import Callable, Container
from contextlib import AbstractContextManager
from dataclasses import replace

from culture.config.mesh import Trust
from culture.protocol.files import LINK, PATH, FileInfo, files_in, linked_ids
from culture.protocol.names import fold
from culture.server.core.addresses import WebAddresses
from culture.server.core.events import Event, TextMessage
from culture.server.federation.wire.checks import Malformed, require
from culture.server.federation.wire.names import home_of
from culture.server.federation.wire.parcels import are_sendable
from culture.server.files.attachments import Attachments
from culture.server.files.storage import FileStorage, OverLimit
from culture.server.store.files import BLOCK_BYTES


class FileIntake:
    def __init__(
        self, storage: FileStorage, attachments: Attachments, addresses: WebAddresses
    ) -> None:
        self._storage = storage
        self._attachments = attachments
        self._addresses = addresses

    def attach(
        self,
        message: TextMessage,
        claimed: list[FileInfo],
        trust: Trust,
        refusals: Callable[[], AbstractContextManager[None]],
    ) -> TextMessage:
        """
        The message as it is to be stored: with its files' tag, and links that lead to this server.

        A new id is reserved as its author's upload. From there on the rules are those for a local
        message, so an id that is in use gives the peer nothing that a local user could not have.
        """
        text = message.text
        # In its tasks channel, a partner may speak for an owner on another server.
        if PATH not in text or home_of(message.author) != fold(message.origin):
            return message
        linked = linked_ids(text)
        for info in (each for each in claimed if each.id in linked):
            with refusals():
                self._reserve(info, message, trust)
        tagged = message.with_tags(self._attachments.tag_for(message))
        message = tagged if are_sendable(tagged.tags) else message
        carried = {each.id for each in files_in(message.tags)}

        def lead_here(link: re.Match[str]) -> str:
            is_here = link["id"] in carried
            return f"{self._addresses.public}{PATH}/{link['id']}" if is_here else link[0]

        return replace(message, text=LINK.sub(lead_here, text))

    def forget_former_peers(self, peers: Container[str]) -> None:
        """Give up the files that can no longer arrive."""
        for file in self._storage.records.unfinished():
            if (server := home_of(file.owner)) and server not in peers:
                self._storage.discard(file.info.id)

    def _reserve(self, info: FileInfo, message: Event, trust: Trust) -> None:
        storage = self._storage
        if storage.records.is_taken(info.id):
            return
        require(info.size or not info.is_image, f"the picture {info.id} is empty")
        try:
            if trust == "restricted":  # It could make up any number of accounts.
                used = storage.records.used_by_server(message.origin)
                if used + max(info.size, BLOCK_BYTES) > storage.limits.account_bytes:
                    raise OverLimit("A restricted server has one account's room for files.")
            storage.reserve(info, message.author)
        except OverLimit as limit:
            raise Malformed(f"the file {info.id} is not fetched. {limit}") from None
