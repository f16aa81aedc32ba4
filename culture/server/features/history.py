"""HISTORY RECENT and HISTORY SEARCH, which any client can type, and FIND, which is for programs."""

import re

from culture.protocol import numerics as n
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.splitting import split_text
from culture.server.core.events import TextMessage
from culture.server.core.features import Feature, verb, whole_number
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store import scopes
from culture.server.store.directory import Directory
from culture.server.store.history import END, MAX_PAGE, History, Reader

MAX_MATCHES = 100
MAX_WORDS = 16
_FIND = "FIND <target> <*|msgid=<id>> :<words>"
_WORDS = re.compile(r'"([^"]+)"|(\S+)')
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
            events = await self._history.read(lambda r: r.search(readable, [argument], MAX_MATCHES))
        else:
            raise Fail("HISTORY", "INVALID_PARAMS", text=f"Usage: {_USAGE}")
        for event in events:
            _show(reply, event)
        reply.line("HISTORYEND", target, text="End of history")

    @verb(_FIND, "Show the messages that hold all the words, a page at a time.", needs=3)
    async def find(self, message: Message, reply: Reply) -> None:
        target, reference = message.params[:2]
        words = [quoted or bare for quoted, bare in _WORDS.findall(" ".join(message.params[2:]))]
        readable = scopes.named(reply.member, target, self._directory, message.tags.get(READER))
        if readable is None:
            raise Refusal(n.ERR_NOTONCHANNEL, target)
        if not (reference == "*" or reference.startswith("msgid=")):
            raise Fail("FIND", "INVALID_PARAMS", text=f"Usage: {_FIND}")
        if not 0 < len(words) <= MAX_WORDS:
            raise Fail("FIND", "INVALID_PARAMS", text=f"Give 1 to {MAX_WORDS} words")

        def page(reader: Reader) -> tuple[list[TextMessage], bool]:
            before = END
            if reference != "*":
                if (span := reader.at_msgid(reference.removeprefix("msgid="))) is None:
                    why = "That message is unknown, or has been pruned"
                    raise Fail("FIND", n.UNKNOWN_MSGID, target, text=why)
                before = span.first
            found = reader.search(readable, words, MAX_MATCHES, before)
            return found, bool(found and reader.search(readable, words, 1, found[0].position))

        events, more = await self._history.read(page)
        reply.replay(target, events)
        reply.line("FINDEND", target, f"msgid={events[0].msgid}" if more else "*", text="End")


def _show(reply: Reply, event: TextMessage) -> None:
    words = (event.other_party(reply.member.identity), event.nick, f"{event.time:.3f}")
    for piece in split_text(event.text, reply.room("HISTORY", *words)):
        reply.line("HISTORY", *words, text=piece.text)
