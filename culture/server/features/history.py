"""HISTORY RECENT and HISTORY SEARCH, which any client can type."""

from culture.protocol import numerics as n
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.splitting import split_text
from culture.server.core.events import Event
from culture.server.core.features import Feature, verb, whole_number
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store import scopes
from culture.server.store.directory import Directory
from culture.server.store.history import MAX_PAGE, History

MAX_MATCHES = 100
_USAGE = "HISTORY RECENT <target> <count> | SEARCH <target> :<text>"


class PlainHistory(Feature):
    def __init__(self, history: History, directory: Directory) -> None:
        self._history = history
        self._directory = directory

    @verb(_USAGE, "Show the last messages, or those that hold some text.", needs=3)
    async def history(self, message: Message, reply: Reply) -> None:
        subcommand, target = message.params[0].upper(), message.params[1]
        argument = " ".join(message.params[2:])
        readable = scopes.named(reply.member, target, self._directory, message.tags.get(READER))
        if readable is None:
            raise Refusal(n.ERR_NOTONCHANNEL, target)
        if subcommand == "RECENT" and (count := whole_number(argument)) is not None:
            limit = min(count, MAX_PAGE)
            events = await self._history.read(lambda r: r.page(readable, limit, newest=True))
        elif subcommand == "SEARCH" and argument:
            events = await self._history.read(lambda r: r.search(readable, argument, MAX_MATCHES))
        else:
            raise Fail("HISTORY", "INVALID_PARAMS", text=f"Usage: {_USAGE}")
        for event in events:
            _show(reply, event)
        reply.line("HISTORYEND", target, text="End of history")


def _show(reply: Reply, event: Event) -> None:
    words = (event.other_party(reply.member.identity), event.nick, f"{event.time:.3f}")
    for piece in split_text(event.text or "", reply.room("HISTORY", *words)):
        reply.line("HISTORY", *words, text=piece.text)
