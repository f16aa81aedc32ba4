"""Which private channels a turn may look into. The agent itself is in more of them."""

from collections.abc import Mapping
from dataclasses import dataclass

from culture.client.actions import params_of
from culture.client.protocol import CultureClient
from culture.protocol.message import Message
from culture.protocol.names import fold


@dataclass(frozen=True)
class Access:
    """The server's word on one reader, for each private channel that the agent is in."""

    reader: str
    periods: Mapping[str, str]
    shut_out_of: frozenset[str]

    @classmethod
    async def of(cls, client: CultureClient, reader: str) -> "Access":
        rows = params_of(await client.request(Message("ACCESS", (reader,))), "ACCESS", 3)
        return cls(
            reader,
            {fold(channel): period for channel, period, *_ in rows},
            frozenset(fold(channel) for channel, _, seat, *_ in rows if seat != "in"),
        )

    def allows(self, channel: str) -> bool:
        return fold(channel) not in self.shut_out_of

    def period(self, channel: str) -> str:
        """The channel's present period of privacy; empty while it is open."""
        return self.periods.get(fold(channel), "")
