"""The THREAD verbs. Any message that starts with a thread's mark is in that thread too."""

from culture.protocol import numerics as n
from culture.protocol.extensions import READER
from culture.protocol.message import Message
from culture.protocol.threads import NAME_RULE, THREAD, in_thread, is_thread_name, thread_of
from culture.server.actions.speaking import Speech, fitted_to_lines
from culture.server.core.events import Chat, Privmsg, TextMessage
from culture.server.core.features import Feature, param, verb, whole_number
from culture.server.core.members import Channel
from culture.server.core.network import Network
from culture.server.core.replies import Fail, Refusal, Reply
from culture.server.store import threads
from culture.server.store.history import MAX_PAGE, History
from culture.server.store.log import EventLog
from culture.server.store.threads import StoredThreads

MAX_LISTED = 500
_USAGE = "THREAD CREATE|REPLY <channel> <name> :<text> | READ <channel> <name> [<count>]"


class Threads(Feature):
    def __init__(
        self,
        network: Network,
        log: EventLog,
        history: History,
        speech: Speech,
        stored: StoredThreads,
        line_bytes: int,
    ) -> None:
        self._network = network
        self._log = log
        self._history = history
        self._speech = speech
        self._stored = stored
        self._line_bytes = line_bytes
        speech.amend(self._tag)

    @verb(_USAGE, "Start a thread, answer in one, or read one.", needs=3)
    async def thread(self, message: Message, reply: Reply) -> None:
        subcommand, name = message.params[0].upper(), message.params[2]
        if subcommand not in ("CREATE", "REPLY", "READ"):
            raise Fail("THREAD", "INVALID_PARAMS", text=f"Usage: {_USAGE}")
        channel = self._network.channel_joined_by(reply.member, message.params[1])
        if subcommand == "READ":
            await self._read(message, reply, channel)
            return
        if subcommand == "REPLY":
            name = self._stored.require_open(channel, name)
        elif not is_thread_name(name):
            raise Refusal(n.ERR_BADTHREAD, name, text=f"Bad name: {NAME_RULE}")
        elif self._stored.spelling(channel, name):
            raise Refusal(n.ERR_BADTHREAD, name, text="There is such a thread already")
        if not (text := " ".join(message.params[3:])):
            raise Refusal(n.ERR_NOTEXTTOSEND)
        tags = self._speech.passed_on(message.tags)
        event = self._speech.compose(
            reply.member, Privmsg, channel.name, in_thread(name, text), tags
        )

        def echo(stored: Chat | None) -> None:
            # Such a client shows what it sends as PRIVMSG, and this was not sent so.
            if stored is not None and "echo-message" not in reply.session.caps:
                reply.show(stored)

        self._speech.send(fitted_to_lines(event, self._line_bytes), reply, echo)

    @verb("THREADS <channel>", "List a channel's open threads.", needs=1)
    async def list_threads(self, message: Message, reply: Reply) -> None:
        channel = self._network.channel_joined_by(reply.member, message.params[0])
        place = channel.key
        scope = threads.readable(reply.member, channel, message.tags.get(READER))
        found = await self._history.read(
            lambda r: threads.open_threads(r, place, scope, MAX_LISTED)
        )
        for name, creator, messages, created in found:
            reply.line("THREADS", channel.name, name, text=f"{creator} {messages} {int(created)}")
        reply.line("THREADSEND", channel.name, text="End of thread list")

    async def _read(self, message: Message, reply: Reply, channel: Channel) -> None:
        if (limit := whole_number(param(message, 3, str(MAX_PAGE)))) is None:
            raise Fail("THREAD", "INVALID_PARAMS", text=f"Usage: {_USAGE}")
        name = message.params[2]
        scope = threads.scope_of(reply.member, channel, name, message.tags.get(READER))
        self._stored.require(channel, name)
        page = await self._history.read(
            lambda r: r.page([scope], min(limit, MAX_PAGE), newest=True)
        )
        reply.replay(channel.name, page)

    def _tag(self, message: TextMessage) -> dict[str, str]:
        name = thread_of(message.text)
        if name and message.in_channel and not self._stored.is_closed(message.place, name):
            return {THREAD: name}
        return {}
