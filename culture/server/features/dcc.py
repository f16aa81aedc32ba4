"""Answering a DCC offer of a file that its recipient cannot take."""

import re

from culture.protocol.files import PATH
from culture.server.actions.remarks import remark
from culture.server.core.addresses import WebAddresses
from culture.server.core.events import Event, Privmsg
from culture.server.core.features import Feature
from culture.server.core.network import Network
from culture.server.store.log import EventLog

# With the kinds that some clients add: turbo, and over TLS.
_OFFER = re.compile(r"\x01DCC [TS]{0,2}SEND ", re.IGNORECASE)


class DccOffers(Feature):
    """The offer is still passed on. Between two people's IRC clients, it may well work."""

    def __init__(self, source: str, network: Network, log: EventLog, web: WebAddresses) -> None:
        self._source = source
        self._network = network
        self._web = web
        log.listen(Privmsg, self._said)

    def _said(self, event: Privmsg) -> None:
        if not _OFFER.match(event.text) or self._may_work(event):
            return
        if (author := self._network.members.get(event.author)) and author.sessions:
            web = self._web.for_client(author.sessions[0])
            how = "Ask whoever runs this server to turn on HTTPS, for uploads."
            if web is not None:
                how = (
                    f"Upload it and send its link: use the console at {web}, your client's upload, "
                    "`culture channel message --file`, or "
                    f"`curl -u ACCOUNT --data-binary @FILE {web}{PATH}`."
                )
            remark(self._source, author, event, f"{event.target} cannot take a file by DCC. {how}")

    def _may_work(self, offer: Event) -> bool:
        member = self._network.members.get(offer.recipient or "")
        if member is None or member.agent or "B" in member.modes:
            return False
        # Someone on a linked server has no session here, and their client is not known.
        return not member.sessions or not all(session.websocket for session in member.sessions)
