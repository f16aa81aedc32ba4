"""Who is told what a connection hears."""

from typing import TYPE_CHECKING

from culture.client.errors import Refused
from culture.protocol.chat import Chat
from culture.protocol.message import Message

if TYPE_CHECKING:
    from culture.client.protocol import CultureClient


class Observer:
    """Ignores everything: override what matters.

    An exception from `heard` or `received` is logged and ends the connection, so that whoever
    catches up on reconnecting gets the line again.
    """

    def connected(self, client: "CultureClient") -> None:
        """The server has welcomed us. Comes before anything is heard."""

    def disconnected(self, reason: str) -> None:
        """A connection ended, or an attempt failed."""

    def refused(self, refusal: Refused) -> None:
        """The server would not let us sign on. `disconnected` follows."""

    def heard(self, chat: Chat) -> None:
        """A live PRIVMSG or NOTICE, whole. Our own echoes count; history does not."""

    def received(self, message: Message) -> None:
        """Any other live line, replies to requests included."""
