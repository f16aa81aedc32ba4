"""Whether the agent is on the network."""

from culture.client.errors import Disconnected
from culture.client.protocol import CultureClient


class ConnectionState:
    """The agent's client while it is online, or the reason why it is not."""

    def __init__(self) -> None:
        # Set only once the agent has joined its channels and read all that it missed.
        self.client: CultureClient | None = None
        self.problem: str | None = None

    def require(self) -> CultureClient:
        if self.client is None:
            raise Disconnected(self.problem or "still connecting")
        return self.client
